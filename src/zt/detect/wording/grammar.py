"""Sequences of concepts, matched in any language that the lexicon covers.

A shape is a row of steps: `a|b` is a word with either concept, `!a|b` a word or mark with
neither, `a?` is optional, `a*` is up to four such words, and `~3` is up to three words of any
kind within the sentence. `&3` is such a gap whose two sides may stand in either order, as they
do from one language to the next.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from zt.detect.wording.concepts import SKIPPED, lexicon
from zt.detect.wording.evidence import Cue, Signal
from zt.detect.wording.letters import fold, words
from zt.detect.wording.patterns import Patterns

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


def _pattern(shape: str) -> str:
    left, either_order, rest = shape.partition(" &")
    if not either_order:
        return "".join(map(_step, shape.split()))
    gap, _, right = rest.partition(" ")
    return f"{_pattern(f'{left} ~{gap} {right}')}|{_pattern(f'{right} ~{gap} {left}')}"


class Block(NamedTuple):
    text: str
    #: With a stop added at each end.
    folded: str
    words: list[str]
    codes: bytearray


def in_blocks(text: str, *finders: Callable[[Block], Iterator[Cue]]) -> Iterator[Cue]:
    for offset in range(0, len(text), _BLOCK):
        first = max(0, offset - _OVERLAP)
        part = text[first : offset + _BLOCK + _OVERLAP]
        listed = words(folded := fold(f".{part}."))
        block = Block(part, folded, listed, lexicon().encode(listed))
        for find in finders:
            for cue in find(block):
                start, end = first + cue.start, first + cue.end
                if offset <= start < offset + _BLOCK:
                    yield cue._replace(start=start, end=end)


class Grammar:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes

    @cached_property
    def _patterns(self) -> Patterns[bytes, tuple[Signal, float, bool]]:
        return Patterns(
            (_pattern(shape).encode(), (signal, weight, shape[0] == "!"))
            for signal, weighted in self._shapes.items()
            for weight, shape in weighted
        )

    def find(self, text: str) -> Iterator[Cue]:
        return in_blocks(text, self.in_block)

    def in_block(self, block: Block) -> Iterator[Cue]:
        _, folded, text, codes = block
        if not (found := list(self._patterns.find(bytes(codes).replace(bytes([SKIPPED]), b"")))):
            return
        places = [place for place, code in enumerate(codes) if code != SKIPPED]
        starts = list(_starts(text[: places[max(end for _, end, _ in found) - 1] + 1], folded))
        for start, end, (signal, weight, guarded) in found:
            # What a shape checks on either side of its words is no part of the cue.
            first, last = places[start + guarded], places[end - 1]
            while first < last and (text[first] in ".,:" or codes[first] == SKIPPED):
                first += 1
            last -= text[last] == "."
            yield Cue(starts[first] - 1, starts[last] + len(text[last]) - 1, signal, weight)


def _starts(text: Iterable[str], folded: str) -> Iterator[int]:
    end = 0
    for word in text:
        start = folded.index(word, end)
        end = start + len(word)
        yield start
