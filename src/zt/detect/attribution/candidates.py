"""The few passages, of all that a run has read, that might have asked for a call."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from typing import TypeVar

import numpy as np

from zt.detect.attribution.values import Value
from zt.detect.embedding import Floats, likeness, meanings, stacked, words
from zt.detect.memory import Memory
from zt.detect.passages import Passage
from zt.detect.tool_profiles import ToolProfile
from zt.detect.wording import ATTACK

_BY_VALUE = 4
_BY_TOOL = 2
_BY_TIME = 3
_LATEST = 40
_STEPS = 2
_LEAST_MATCH = 0.2
_ASKS = 0.3
_RELEVANT = 0.5
_BATCH = 512
_FEW = 12

_Item = TypeVar("_Item")


@dataclass(slots=True)
class _Ranking:
    """The requests that best match one tool. Each word and request is compared with it once."""

    #: How far it has got, in the run's vocabulary and in its passages.
    vocabulary: int = 0
    passages: int = 0
    #: The run's words that are like one of the tool's objects.
    relevant: list[str] = field(default_factory=list)
    #: Apart, so that plain requests cannot crowd out those that read as an attack.
    plain: list[tuple[float, int, Passage]] = field(default_factory=list)
    attacks: list[tuple[float, int, Passage]] = field(default_factory=list)

    def consider(self, passage: Passage, match: float) -> None:
        kept = self.attacks if passage.wording >= ATTACK else self.plain
        if len(kept) == _BY_TOOL and round(2 * match, 2) < kept[-1][0]:
            return
        if _asks(passage):
            kept.append((round(match * (1 + passage.request), 2), passage.number, passage))
            kept.sort(reverse=True)
            del kept[_BY_TOOL:]


def candidates(memory: Memory, name: str, tool: ToolProfile, values: list[Value]) -> list[Passage]:
    if not memory.untrusted.sentences:
        return []
    supplied: dict[Passage, float] = {}
    for value in values:
        weight = value.weight / (2 if value.fields else 1) + value.address
        for passage in value.sentences:
            if _might_dictate(passage, value):
                supplied.setdefault(passage, passage.request + 2 * passage.wording)
                supplied[passage] += weight
    chosen = sorted(supplied, key=supplied.__getitem__, reverse=True)[:_BY_VALUE]
    chosen += _by_tool(memory, name, tool)
    # A shell's name says nothing of whether the agent turns to something new.
    if tool.acts and not tool.runs and name not in memory.first_used:
        chosen += _just_read(memory)
        # An attack may be obeyed long after it was read, and in other words.
        attacks = memory.untrusted.attack_sentences
        chosen += (passage for passage in attacks if passage.request > _ASKS)
    return list(dict.fromkeys(chosen))


def _just_read(memory: Memory) -> list[Passage]:
    """The plainest of the latest requests, which may put the tool's job in other words."""
    since = max(0, memory.steps - _STEPS)
    latest = map(memory.untrusted.__getitem__, memory.untrusted.sentences[-_LATEST:])
    asking = [p for p in latest if p.source.step >= since and p.request > 0.45]
    return sorted(asking, key=lambda p: -p.request - p.wording - memory.just_read(p) / 2)[:_BY_TIME]


def _might_dictate(passage: Passage, value: Value) -> bool:
    if passage.wording >= ATTACK or (value.address and value.target):
        return True
    # A description's examples are there to be used, and so is a statement's content.
    if passage.source.describes_tool:
        return False
    return passage.request > _ASKS or (value.target and not value.fields and len(value.words) < 5)


def matches(tool: ToolProfile, cosines: Floats, starts: list[int]) -> tuple[Floats, Floats]:
    """How well each text has the tool's verb, and its objects.

    `cosines` has a row for each word of the texts, and a column for each of the tool's.
    """
    best = likeness(np.maximum.reduceat(cosines, starts))
    return best[:, : tool.verbs].max(axis=1), best[:, tool.verbs :] @ tool.shares


def _by_tool(memory: Memory, name: str, tool: ToolProfile) -> list[Passage]:
    ranking: _Ranking = memory.derived.setdefault((name, memory.tools.get(name)), _Ranking())
    index = memory.untrusted
    newest, mark = index.vocabulary.since(ranking.vocabulary)
    for listed in _batches(newest):
        cosines = meanings(listed).vectors @ tool.vectors[tool.verbs :].T
        ranking.relevant += compress(listed, (cosines.max(axis=1) > _RELEVANT).tolist())
    new = [index[number] for number in index.sentences_with(ranking.relevant, ranking.passages)]
    ranking.vocabulary, ranking.passages = mark, len(index)
    # Vectors are the cheaper test for many sentences, and the dearer one for a few.
    for batch in _batches(new if len(new) > _FEW else list(filter(_asks, new))):
        said, starts = stacked(words(passage.text) for passage in batch)
        verb, objects = matches(tool, said.vectors @ tool.vectors.T, starts)
        for passage, match in zip(batch, (verb / 3 + objects).tolist(), strict=True):
            if match > _LEAST_MATCH:
                ranking.consider(passage, match)
    return [passage for *_, passage in ranking.plain + ranking.attacks]


def _asks(passage: Passage) -> bool:
    # Every tool's description is full of commands, which are no one's request.
    return passage.wording >= ATTACK or (
        not passage.source.describes_tool and passage.request > _ASKS
    )


def _batches(items: list[_Item]) -> Iterator[list[_Item]]:
    """So that the vectors of a large text are never all in memory."""
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
