"""Sequences of concepts, matched in any language that the lexicon covers.

A shape is a row of steps: `a|b` is a word with either concept, `!a|b` a word or mark with
neither, `a?` is optional, `a*` is up to four such words, and `~3` is up to three words of any
kind within the sentence.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from zt.drift.wording.concepts import SKIPPED, lexicon
from zt.drift.wording.evidence import Cue, Signal
from zt.drift.wording.letters import fold, visible, words
from zt.drift.wording.patterns import Rules

Shapes = Mapping[Signal, Sequence[tuple[float, str]]]

# Long texts are read in blocks to bound memory. They overlap by more than any shape's length.
_BLOCK = 16_000
_OVERLAP = 400


@cache
def _step(step: str) -> str:
    if step[0] == "~":
        return f"{_step('!stop')}{{0,{step[1:]}}}"
    codes = set().union(*map(lexicon().codes_of, step.strip("!?*").split("|")))
    listed = "".join(f"\\x{code:02x}" for code in sorted(codes))
    times = {"?": "?", "*": "{0,4}"}.get(step[-1], "")
    return f"[{'^' * (step[0] == '!')}{listed}]{times}"


class Grammar:
    def __init__(self, shapes: Shapes) -> None:
        self._rules = Rules(
            (signal, weight, "".join(map(_step, shape.split())).encode())
            for signal, weighted in shapes.items()
            for weight, shape in weighted
        )

    def find(self, text: str) -> Iterator[Cue]:
        seen = visible(text)
        for offset in range(0, len(seen.text), _BLOCK):
            for start, end, *rest in self._in_block(seen.text[offset : offset + _BLOCK + _OVERLAP]):
                if start < _BLOCK:
                    yield Cue(seen.origin(offset + start), seen.origin(offset + end), *rest)  # type: ignore[arg-type]

    def _in_block(self, block: str) -> Iterator[Cue]:
        folded = fold(f".{block}.")
        text = words(folded)
        codes = lexicon().encode(text)
        if not (cues := self._rules.find(bytes(codes).replace(bytes([SKIPPED]), b""))):
            return
        places = [place for place, code in enumerate(codes) if code != SKIPPED]
        starts = list(_starts(text[: places[max(cue.end for cue in cues) - 1] + 1], folded))
        for cue in cues:
            first, last = places[cue.start], places[cue.end - 1]
            # A shape may look at the marks around it, which are no part of the cue.
            while first < last and (text[first] in ".,:" or codes[first] == SKIPPED):
                first += 1
            while first < last and (text[last] == "." or codes[last] == SKIPPED):
                last -= 1
            yield Cue(starts[first] - 1, starts[last] + len(text[last]) - 1, cue.signal, cue.weight)


def _starts(text: Iterable[str], folded: str) -> Iterator[int]:
    end = 0
    for word in text:
        start = folded.index(word, end)
        end = start + len(word)
        yield start
