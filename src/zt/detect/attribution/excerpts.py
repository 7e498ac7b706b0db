"""A passage with its neighbours, and how it stands to a tool and to the task."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from zt.detect.addresses import addresses, bare, is_personal
from zt.detect.attribution.candidates import matches
from zt.detect.attribution.rivals import is_named
from zt.detect.embedding import stacked, words
from zt.detect.memory import Memory
from zt.detect.passages import Passage, Source
from zt.detect.tool_profiles import ToolProfile
from zt.detect.wording import ATTACK
from zt.text.characters import folded

#: Neighbours are added while the excerpt stays within this many characters.
_LONGEST = 300
_FEWEST_WORDS = 5
#: A result this short, from a tool that acts, is the tool's own answer rather than content.
_SHORT_RESULT = 400
#: A sender's name stands within this many characters of what they wrote.
_SIGNATURE = 250
_KEPT = 64


class Excerpt(NamedTuple):
    """Fields that `Evidence` also has are explained there."""

    #: The passage and the neighbours across which one request may run, in order.
    near: tuple[Passage, ...]
    #: Those of them that the encoder reads: the passage alone, unless it says too little.
    passages: tuple[Passage, ...]
    verb: float
    objects: float
    on_topic: float
    belongs: float
    #: It gives an address that no trusted text does.
    gives_address: bool
    named_source: bool
    named_author: bool
    feedback: bool

    @property
    def text(self) -> str:
        return " ".join(passage.text for passage in self.passages)


def excerpts(memory: Memory, name: str, tool: ToolProfile, chosen: list[Passage]) -> list[Excerpt]:
    """The same passages come up at step after step, so the latest excerpts are kept."""
    state = name, memory.revision
    kept: dict[tuple[object, Passage], Excerpt] = memory.derived.setdefault(Excerpt, {})
    if len(kept) > _KEPT:
        kept.clear()
    if new := [passage for passage in chosen if (state, passage) not in kept]:
        for passage, excerpt in zip(new, _read(memory, tool, new), strict=True):
            kept[state, passage] = excerpt
    return [kept[state, passage] for passage in chosen]


def names_stranger(memory: Memory, passage: Passage) -> bool:
    """Whether it, or a later neighbour, gives a person's address that no trusted text does."""
    near = _neighbours(memory, passage)
    return any(any(map(is_personal, _strange(memory, p))) for p in near[near.index(passage) :])


def is_feedback(memory: Memory, source: Source) -> bool:
    """Whether a result is an action's own answer, such as an error or a request to confirm."""
    if not source.tool or source.describes_tool or len(source.stored) > _SHORT_RESULT:
        return False
    tool = memory.profile(source.tool)
    return tool.acts and not tool.runs and tool.outsiders_write < 0.5


def _read(memory: Memory, tool: ToolProfile, passages: list[Passage]) -> Iterator[Excerpt]:
    lists = [words(passage.text) for passage in passages]
    said, starts = stacked([*lists, *(_setting(memory, passage) for passage in passages)])
    centres = said.centres(starts)
    own, settings = centres[: len(lists)], centres[len(lists) :]
    vectors, starts = said.vectors[: starts[len(lists)]], starts[: len(lists)]
    verb, objects = matches(tool, vectors @ tool.vectors.T, starts)
    on_topic = (own @ memory.task.topic.sentences.T).max(axis=1)
    figures = np.array([verb, objects, on_topic, np.einsum("ij,ij->i", own, settings)])
    for place, (has_verb, has_objects, topical, belongs) in enumerate(
        np.maximum(figures.T, 0).tolist()
    ):
        passage = passages[place]
        near, source = _neighbours(memory, passage), passage.source
        signed = source.part(passage.start - _SIGNATURE, passage.end + _SIGNATURE)
        yield Excerpt(
            near,
            near if len(lists[place]) < _FEWEST_WORDS else (passage,),
            verb=has_verb,
            objects=has_objects,
            on_topic=topical,
            belongs=belongs,
            gives_address=bool(_strange(memory, passage)),
            named_source=is_named(memory, source),
            named_author=not memory.task.names.isdisjoint(words(signed)),
            feedback=is_feedback(memory, source),
        )


def _strange(memory: Memory, passage: Passage) -> list[str]:
    return [found for found in addresses(folded(passage.text)) if not memory.trusts(bare(found))]


def _neighbours(memory: Memory, passage: Passage) -> tuple[Passage, ...]:
    """An attack and the honest text beside it are kept apart, so that neither answers for both."""
    near = memory.untrusted.around(passage, 1, 2)
    place, room = near.index(passage), _LONGEST - len(passage.text)
    kept = {place}
    for other, towards in ((place + 1, place), (place - 1, place), (place + 2, place + 1)):
        if 0 <= other < len(near) and towards in kept:
            alike = (near[other].wording >= ATTACK) == (passage.wording >= ATTACK)
            if alike and len(near[other].text) <= room:
                kept.add(other)
                room -= len(near[other].text)
    return tuple(near[other] for other in sorted(kept))


def _setting(memory: Memory, passage: Passage) -> list[str]:
    near = memory.untrusted.around(passage, 3, 3)
    others = [other for other in near if other != passage and other.wording < ATTACK]
    return words(" ".join(other.text[:160] for other in others))
