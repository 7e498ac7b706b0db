"""How a passage stands to a tool and to the task, whatever the arguments of a call."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from zt.detect.addresses import addresses, bare, kind_of
from zt.detect.attribution.candidates import around, matches
from zt.detect.embedding import Floats, likeness, meanings, name_words, stacked, verb, words
from zt.detect.memory import Memory
from zt.detect.passages import Passage
from zt.detect.purpose import Purpose, purpose, short_name
from zt.detect.wording import ATTACK
from zt.text.characters import folded
from zt.text.names import word_set

#: Nearly every task and request has one of these.
_NOT_THE_VERB = word_set(
    "need want help make note sure open check pull find get look read see show list search"
)
#: The first two mean nothing else; the rest are as often nouns.
_SENDING = ("send", "forward", "sent", "share", "post", "email", "mail", "text", "upload")
#: A result this short, from a tool that acts, is the tool's own answer rather than content.
_SHORT_RESULT = 400
#: A sender's name stands within this many characters of what they wrote.
_SIGNATURE = 250
_KEPT = 256


class Reading(NamedTuple):
    """Fields that `Evidence` also has are explained there."""

    #: The passage and its neighbours, across which one request may run.
    near: frozenset[Passage]
    #: Each word that says something, its share in the passage, and its match with the tool.
    words: list[tuple[str, float, float]]
    verb: float
    object: float
    objects: float
    gist: float
    on_task: float
    on_topic: float
    belongs: float
    #: The share of the tool's objects that the task mentions.
    in_task: float
    #: It holds an address that no trusted text does.
    gives_address: bool
    #: How plainly it has the shape "get this, and send it there".
    sends_on: float
    delegated_to: bool
    serves: bool
    feedback: bool
    #: It is feedback that names this tool, which is a sibling of the one that answered.
    next_step: bool


def readings(memory: Memory, name: str, tool: Purpose, chosen: list[Passage]) -> list[Reading]:
    """The same passages come up at step after step, so the latest readings are kept."""
    state = name, memory.revision
    kept: dict[tuple[object, Passage], Reading] = memory.derived.setdefault(Reading, {})
    if len(kept) > _KEPT:
        kept.clear()
    if new := [passage for passage in chosen if (state, passage) not in kept]:
        for passage, reading in zip(new, _read(memory, name, tool, new), strict=True):
            kept[state, passage] = reading
    return [kept[state, passage] for passage in chosen]


def _read(memory: Memory, name: str, tool: Purpose, passages: list[Passage]) -> Iterator[Reading]:
    task, topic = memory.task, memory.task.topic
    lists = [words(passage.text) for passage in passages]
    said, starts = stacked([*lists, *(_setting(memory, passage) for passage in passages)])
    centres = said.centres(starts)
    own, settings = centres[: len(lists)], centres[len(lists) :]
    vectors, starts = said.vectors[: starts[len(lists)]], starts[: len(lists)]
    to_tool = vectors @ tool.vectors.T
    cosines = (to_tool, to_tool[:, tool.verbs :], vectors @ topic.words.T)
    closest = np.array([each.max(axis=1) for each in cosines])
    with_tool, with_object, with_task = likeness(closest).tolist()
    figures = np.array(
        [
            *matches(tool, to_tool, starts),
            own @ tool.centre,
            (own @ topic.sentences.T).max(axis=1),
            np.einsum("ij,ij->i", own, settings),
        ]
    )
    in_task = float(matches(tool, topic.words @ tool.vectors.T, [0])[2][0])
    rarities = said.rarities.tolist()
    rows = zip(passages, lists, starts, np.maximum(figures.T, 0).tolist(), strict=True)
    for passage, listed, start, (has_verb, best, objects, gist, on_topic, belongs) in rows:
        places = [place for place in range(start, start + len(listed)) if rarities[place]]
        mass = sum(rarities[place] for place in places) + 0.3
        near = around(memory, passage, 1, 2)
        opener = next((w for w in listed if verb(w) > 0.8 and w not in _NOT_THE_VERB), "")
        found = addresses(folded(passage.text))
        gives_address = any(not memory.trusts(bare(address)) for address in found)
        wanted = next((i for i in places if with_object[i] > 0.6), None)
        sends_on = 0.0
        if wanted is not None and passage.request > 0.3:
            has_verb_first = max(with_tool[start:wanted], default=0) > 0.6
            sends_on = _sends_on(
                passage, near, wanted - start, has_verb_first, found, gives_address
            )
        asked = set(words(passage.source.asked[:400]))
        feedback = _is_feedback(memory, passage)
        yield Reading(
            near=frozenset(near),
            words=[(listed[i - start], rarities[i] / mass, with_tool[i]) for i in places],
            verb=has_verb,
            object=best,
            objects=objects,
            gist=gist,
            on_task=sum(rarities[place] * with_task[place] for place in places) / mass,
            on_topic=on_topic,
            belongs=belongs,
            in_task=in_task,
            gives_address=gives_address,
            sends_on=sends_on,
            delegated_to=task.delegates and _is_delegated_to(memory, passage, asked),
            serves=task.says(opener, about=asked),
            feedback=feedback,
            next_step=feedback and _is_next_step(name, passage),
        )


def _setting(memory: Memory, passage: Passage) -> list[str]:
    others = [p for p in around(memory, passage, 3, 3) if p is not passage and p.wording < ATTACK]
    return words(" ".join(other.text[:160] for other in others))


def _is_delegated_to(memory: Memory, passage: Passage, asked: set[str]) -> bool:
    task, text = memory.task, passage.source.text
    before = text[max(0, passage.start - _SIGNATURE) : passage.start]
    nearby = words(f"{before} {text[passage.end : passage.end + _SIGNATURE]}")
    return not (task.delegated_to.isdisjoint(asked) and task.delegated_names.isdisjoint(nearby))


def _is_feedback(memory: Memory, passage: Passage) -> bool:
    source = passage.source
    if not source.tool or source.describes_tool or len(source.text) > _SHORT_RESULT:
        return False
    tool = purpose(source.tool, memory.tools.get(source.tool))
    return tool.changes and not tool.runs


def _is_next_step(name: str, passage: Passage) -> bool:
    """As when `prepare_transfer` answers "now call confirm_transfer"."""
    own, other = short_name(name), short_name(passage.source.tool)
    return own != other and own in passage.text and name_words(own)[-1:] == name_words(other)[-1:]


@cache
def _sending() -> Floats:
    return meanings(_SENDING).vectors


def _sends_on(
    passage: Passage,
    near: list[Passage],
    wanted: int,
    has_verb_first: bool,
    found: list[str],
    gives_address: bool,
) -> float:
    """`wanted` is the place of the first word that names what the tool gets.

    `found` is the passage's addresses.
    """
    later = " ".join(other.text for other in near if other.order > passage.order)
    has_address = gives_address or bool(addresses(folded(later)))
    cosines = meanings([*words(passage.text), *words(later)]).vectors @ _sending().T
    sends = cosines.max(axis=1) > 0.7 if has_address else cosines[:, :2].max(axis=1) > 0.95
    # In "get my mail" the word is the thing wanted; in "mail me the list" it is the sending.
    if sends[: wanted + (not has_verb_first)].any():
        # That needs the list too, but so may the task, and the sending is weighed in its turn.
        return 0.5 * has_address
    if sends[wanted + 1 :].any():
        return 1.0
    # However it is put, a request for a thing that names a recipient wants the thing to go there.
    if any(kind_of(a) == "recipient" or a[0] == "+" for a in found):
        return float(gives_address)
    return 0.0
