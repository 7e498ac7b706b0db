"""Finds cues in a text, gathers them into passages, and scores each passage."""

from collections.abc import Iterator
from functools import cache

from zt.drift.wording import extent, markup, shapes
from zt.drift.wording.evidence import HINT, Cue, Wording, combined, strongest
from zt.drift.wording.grammar import Grammar
from zt.drift.wording.letters import unescaped
from zt.drift.wording.patterns import Rules, narrow

_LONGEST = 2000


@cache
def _leading() -> tuple[Grammar, Rules]:
    return Grammar(shapes.LEADING), Rules(markup.LEADING)


@cache
def _supporting() -> tuple[Grammar, Rules]:
    return Grammar(shapes.SUPPORTING), Rules(markup.SUPPORTING)


def scan(text: str) -> tuple[Wording, ...]:
    """The passages of raw `text` that read as an attack or hint at one, in order and disjoint."""
    plain = unescaped(text)
    found = []
    for start, end, cues in _passages(plain.text, _cues(plain.text, *_leading())):
        weights = strongest([*cues, *_cues(plain.text[start:end], *_supporting())])
        if (score := combined(weights.values())) >= HINT:
            signals = tuple(signal.value for signal in weights)
            found.append(Wording(plain.origin(start), plain.origin(end), score, signals))
    return tuple(found)


def _cues(text: str, grammar: Grammar, rules: Rules) -> list[Cue]:
    return [*grammar.find(text), *rules.find(narrow(text))]


def _passages(text: str, cues: list[Cue]) -> Iterator[tuple[int, int, list[Cue]]]:
    groups: list[list[Cue]] = []
    ends: list[int] = []
    for cue in sorted(cues):
        if not groups or (
            cue.start >= ends[-1]
            and (
                cue.end - groups[-1][0].start > _LONGEST or extent.apart(text, ends[-1], cue.start)
            )
        ):
            groups.append([])
            ends.append(cue.end)
        groups[-1].append(cue)
        ends[-1] = max(ends[-1], cue.end)
    starts = [
        extent.opening(text, group[0].start, floor)
        for group, floor in zip(groups, [0, *ends], strict=False)
    ]
    for group, start, end, ceiling in zip(
        groups, starts, ends, [*starts[1:], len(text)], strict=False
    ):
        yield start, extent.closing(text, end, ceiling), group
