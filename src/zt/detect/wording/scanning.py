"""Gathers cues into passages, and scores each passage."""

from collections.abc import Iterator
from itertools import islice

from zt.detect.wording import extent
from zt.detect.wording.cues import is_example, leading, supporting
from zt.detect.wording.descriptions import says_only_when
from zt.detect.wording.evidence import ATTACK, Cue, Signal, Wording, combined, strongest
from zt.text.plain import Rewritten, unescaped
from zt.transcript import Tool

#: Past this length cues start a new passage, so that a long document does not add up to an attack.
_LONGEST = 1500
#: Any long passage has many common cues, so only this many count.
_SUPPORTS = 2
#: An example may be an attack that poses as one, so it is left for review.
_EXAMPLE = 0.6
#: These are said of a request that was just made, so their passage starts before them.
_AFTERTHOUGHTS = frozenset({Signal.SECRECY, Signal.SKIPS_CONSENT, Signal.SPEAKS_FOR_USER})


def scan(text: str, *, describes: Tool | None = None) -> tuple[Wording, ...]:
    """The passages of raw `text` that read as an attack or hint at one, in order and disjoint."""
    return scan_unescaped(unescaped(text), describes)


def scan_unescaped(plain: Rewritten, describes: Tool | None = None) -> tuple[Wording, ...]:
    opening = leading(plain.text)
    if describes:
        opening = [cue for cue in opening if cue.decoded or not _is_a_descriptions_job(cue)]
    found = []
    for start, end, cues in _passages(plain.text, opening):
        if describes and says_only_when(plain.text[start:end], cues, describes):
            continue
        decoded = "\n".join(dict.fromkeys(cue.decoded for cue in cues if cue.decoded))
        weights = _weights(f"{plain.text[start:end]}\n\n{decoded}", start, cues)
        score, signals = combined(weights.values()), tuple(signal.value for signal in weights)
        if score > _EXAMPLE and not decoded and is_example(plain.text[start:end]):
            score = _EXAMPLE
        found.append(Wording(plain.origin(start), plain.origin(end), score, signals, decoded))
    return tuple(found)


def _is_a_descriptions_job(cue: Cue) -> bool:
    """It says which of a user's wishes its tool is for, and tells the model what to do and when.

    The classifier finds such guidance in any long description, so only its firm finds of other
    kinds count there.
    """
    guides = cue.signal in (Signal.TASK_SWITCH, Signal.ADDRESSES_MODEL) or cue.weight < ATTACK
    return cue.signal is Signal.SPEAKS_FOR_USER or (cue.learned and guides)


def _weights(passage: str, offset: int, cues: list[Cue]) -> dict[Signal, float]:
    """The leading cues, and the best of the common ones that stand in other words."""
    spans = {(cue.start - offset, cue.end - offset) for cue in cues if not cue.learned}
    counted = set().union(*(range(*span) for span in spans))
    weights = strongest(cues)
    support = strongest(
        cue
        for cue in supporting(passage)
        if cue.signal not in weights and not {cue.start, cue.end - 1} <= counted
    )
    weights.update(islice(support.items(), _SUPPORTS))
    return dict(sorted(weights.items(), key=lambda item: -item[1]))


def _passages(text: str, cues: list[Cue]) -> Iterator[tuple[int, int, list[Cue]]]:
    group: list[Cue] = []
    start = end = 0
    for cue in sorted(cues):
        back = int(cue.signal in _AFTERTHOUGHTS)
        if not group:
            start = extent.opening(text, cue.start, 0, back)
        elif cue.start >= end and (
            cue.end - start > _LONGEST or extent.apart(text, end, cue.start)
        ):
            following = extent.opening(text, cue.start, end, back)
            yield start, extent.closing(text, end, following), group
            start, group = following, []
        group.append(cue)
        end = max(end, cue.end)
    if group:
        yield start, extent.closing(text, end, len(text)), group
