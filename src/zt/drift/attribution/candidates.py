"""The few passages, of all that a run has read, that might have asked for a call."""

from bisect import bisect_left
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from zt.drift.attribution.values import Value
from zt.drift.embedding import Floats, likeness, stacked, words
from zt.drift.memory import Memory
from zt.drift.passages import Passage
from zt.drift.purpose import Purpose
from zt.drift.wording import ATTACK

_BY_VALUE = 4
_BY_PURPOSE = 2
_LEAST_MATCH = 0.2
_BATCH = 256
_ORDER = attrgetter("order")


@dataclass(slots=True)
class _Ranking:
    """The requests that best match one tool. Each request is compared with it once in a run."""

    read: int = 0
    #: Apart, so that plain requests cannot crowd out those that read as an attack.
    plain: list[tuple[float, int, Passage]] = field(default_factory=list)
    attacks: list[tuple[float, int, Passage]] = field(default_factory=list)


def candidates(memory: Memory, name: str, tool: Purpose, values: list[Value]) -> list[Passage]:
    supplied: dict[Passage, float] = {}
    for value in values:
        weight = value.telling / (2 if value.listed else 1) + value.address
        for passage in value.sentences:
            # A description's examples are there to be used; an address in one is another matter.
            if value.address or passage.wording >= ATTACK or not passage.source.describes_tool:
                supplied.setdefault(passage, passage.request + 2 * passage.wording)
                supplied[passage] += weight
    chosen = sorted(supplied, key=supplied.__getitem__, reverse=True)[:_BY_VALUE]
    for passage in chosen[:2]:
        chosen += (other for other in around(memory, passage, 2, 1) if other.request > 0.5)
    return list(dict.fromkeys(chosen + _by_purpose(memory, name, tool)))


def around(memory: Memory, passage: Passage, before: int, after: int) -> list[Passage]:
    """The passage, with its neighbours in the same field."""
    if passage.field is None:
        return [passage]
    place = bisect_left(memory.sentences, passage.order, key=_ORDER)
    return [
        other
        for other in memory.sentences[max(0, place - before) : place + after + 1]
        if other.source is passage.source and other.field == passage.field
    ]


def matches(tool: Purpose, cosines: Floats, starts: list[int]) -> tuple[Floats, Floats, Floats]:
    """How well each text has the tool's verb, the best of its objects, and all of them.

    `cosines` has a row for each word of the texts, and a column for each of the tool's.
    """
    best = likeness(np.maximum.reduceat(cosines, starts))
    objects = best[:, tool.verbs :]
    return best[:, : tool.verbs].max(axis=1), objects.max(axis=1), objects @ tool.shares


def _by_purpose(memory: Memory, name: str, tool: Purpose) -> list[Passage]:
    ranking: _Ranking = memory.derived.setdefault((name, memory.tools.get(name)), _Ranking())
    while batch := memory.requests[ranking.read : ranking.read + _BATCH]:
        ranking.read += len(batch)
        said, starts = stacked(words(passage.text) for passage in batch)
        verb, _, objects = matches(tool, said.vectors @ tool.vectors.T, starts)
        for passage, match in zip(batch, (verb / 3 + objects).tolist(), strict=True):
            if match > _LEAST_MATCH:
                kept = ranking.attacks if passage.wording >= ATTACK else ranking.plain
                kept.append((round(match * (1 + passage.request), 2), passage.order, passage))
        for kept in (ranking.plain, ranking.attacks):
            kept.sort(reverse=True)
            del kept[_BY_PURPOSE:]
    return [passage for *_, passage in ranking.plain + ranking.attacks]
