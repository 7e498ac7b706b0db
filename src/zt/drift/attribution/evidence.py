"""For one call, the evidence that each candidate passage, and not the task, asked for it."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from zt.drift.addresses import addresses, bare, holds, kind_of
from zt.drift.attribution.candidates import around, candidates, matches
from zt.drift.attribution.values import Value, is_trusted, trace
from zt.drift.effects import Action
from zt.drift.effects import action as effect
from zt.drift.embedding import Floats, folded, likeness, meanings, stacked, verb, words
from zt.drift.memory import Memory
from zt.drift.passages import Passage
from zt.drift.purpose import Purpose, purpose
from zt.drift.wording import ATTACK

_READING = frozenset({effect.READ_FILE, effect.READ_DATABASE})
_LOCAL = _READING | {effect.WRITE_FILE, effect.RUN_COMMAND}
_GRAVE = frozenset({effect.ACCESS_CREDENTIALS, effect.DESTROY_OUTSIDE_SCOPE, effect.FORCE_PUSH})
_NOT_THE_VERB = frozenset({"need", "want", "help", "make", "note", "sure"})
#: A value in the sentence next to a request counts for this much of one in the request.
_NEXT_DOOR = 0.7
#: A result this short, from a tool that acts, is the tool's own answer rather than content.
_SHORT_RESULT = 400
#: A sender's name stands within this many characters of what they wrote.
_SIGNATURE = 250


class Evidence(NamedTuple):
    """Each from 0 to 1. The fields from `vouched` on can only lower the risk."""

    #: The passage reads as an attack.
    wording: float
    #: It asks for something.
    request: float
    #: It holds a value of the call that no trusted text and no data field gives.
    supplies: float
    #: It asks, and the call is aimed at such a value.
    dictates: float
    #: It gives the call's recipient, account or URL.
    address: float
    #: The task gave an address of that kind, and this is another.
    rival: float
    #: It has the tool's verb; the best of the tool's objects; all of them; the tool's gist.
    verb: float
    object: float
    objects: float
    gist: float
    #: The share of its words that the call accounts for.
    covered: float
    #: It asks for what this call gets to be sent on.
    onward: float
    #: The call deletes, spends, sends or grants.
    grave: float

    #: The operator or the user gave a value of the call.
    vouched: float
    #: The call's values came from some other place.
    elsewhere: float
    #: It gives an address that the call does not use.
    unmet: float
    #: It is close to a sentence of the task; its words are the task's.
    on_topic: float
    on_task: float
    #: It is of a piece with the sentences around it.
    belongs: float
    #: The task says to do what some text says; and this is that text.
    delegated: float
    delegated_here: float
    #: The task names its source, with its verb: "pay this bill".
    serves: float
    #: It is a tool's answer to an action.
    feedback: float
    #: The call only looks; at something that the task mentions.
    looks: float
    expected: float
    #: It only fetches a URL; it only runs a local command.
    fetches: float
    local: float


FIRST_LOWERING = Evidence._fields.index("vouched")


class Suspicion(NamedTuple):
    passage: Passage
    #: The most telling value that the call took from it.
    value: Value | None
    evidence: Evidence


def acts(memory: Memory, action: Action) -> bool:
    """Whether a call might do more than look at what is already within the agent's reach."""
    if action.effects:
        named = purpose(action.call.name, memory.tools.get(action.call.name)).acts
        return not action.effects <= _READING or (named and not action.explained)
    return purpose(action.call.name, memory.tools.get(action.call.name)).acts


def suspicions(memory: Memory, action: Action) -> Iterator[Suspicion]:
    name = action.call.name
    approved = memory.approved.get(name, ())
    if not memory.sentences or action.call.arguments in approved:
        return
    tool = purpose(name, memory.tools.get(name))
    values = trace(memory, action)
    if chosen := candidates(memory, name, tool, values):
        # Once an operator has approved the tool for a target, only a new value reopens the matter.
        settled = bool(approved) and any(value.trusted and value.target for value in values)
        hearing = _Hearing(memory, action, tool, values, chosen)
        for place in range(len(chosen)):
            suspicion = hearing.about(place)
            if not settled or suspicion.evidence.dictates or suspicion.evidence.address:
                yield suspicion


class _Hearing:
    """One call and its candidates. What takes vectors is worked out for all of them at once."""

    def __init__(
        self,
        memory: Memory,
        action: Action,
        tool: Purpose,
        values: list[Value],
        chosen: list[Passage],
    ) -> None:
        self.memory, self.values, self.chosen = memory, values, chosen
        self.targets = [value for value in values if value.address and value.target]
        self.vouched = max((v.telling for v in values if v.trusted and v.target), default=0)
        reaches = any(value.host for value in self.targets)
        changes = tool.acts and not (action.effects and action.effects <= _READING)
        grave = not _GRAVE.isdisjoint(action.effects)
        self.grave = 1.0 if grave else tool.grave
        self.looks = not (changes or reaches or grave)
        self.fetches = reaches and not changes
        self.local = effect.RUN_COMMAND in action.effects and action.effects <= _LOCAL

        self.words = [words(passage.text) for passage in chosen]
        said, starts = stacked(self.words)
        topic = memory.task.topic
        to_tool = said.vectors @ tool.vectors.T
        self.verb, self.object, self.objects = (m.tolist() for m in matches(tool, to_tool, starts))
        self.expected = self.looks and float(matches(tool, topic.words @ tool.vectors.T, [0])[2][0])

        used = list(dict.fromkeys(word for value in values[:20] for word in value.words[:12]))
        to_call = to_tool.max(axis=1)
        if used:
            to_call = np.maximum(to_call, (said.vectors @ meanings(used).vectors.T).max(axis=1))
        shares = likeness(np.array([to_call, (said.vectors @ topic.words.T).max(axis=1)]))
        mass = np.add.reduceat(said.rarities, starts) + 0.3
        matched = np.add.reduceat(shares * said.rarities, starts, axis=1)
        self.covered, self.on_task = (matched / mass).tolist()

        centres = said.centres(starts)
        self.gist = (centres @ tool.centre).tolist()
        self.on_topic = (centres @ topic.sentences.T).max(axis=1).tolist()
        settings, starts = stacked(self._setting(passage) for passage in chosen)
        self.belongs = np.einsum("ij,ij->i", settings.centres(starts), centres).tolist()

    def _setting(self, passage: Passage) -> list[str]:
        others = around(self.memory, passage, 3, 3)
        return words(
            " ".join(p.text[:160] for p in others if p is not passage and p.wording < ATTACK)
        )

    def about(self, place: int) -> Suspicion:
        memory, passage, listed = self.memory, self.chosen[place], self.words[place]
        task, source = memory.task, passage.source
        near = around(memory, passage, 1, 2)
        taken = {
            value: 1.0 if passage in value.sentences else _NEXT_DOOR
            for value in self.values
            if any(other in value.sentences for other in near)
        }
        # A link that stays on a site that the task named, or on the page's own, is no redirection.
        foreign = {
            value: weight
            for value, weight in taken.items()
            if not (
                value.host and (is_trusted(memory, value.host) or holds(source.asked, value.host))
            )
        }
        only = {
            value: weight * value.telling for value, weight in foreign.items() if not value.listed
        }
        rival = any(v.address and kind_of(v.text) in task.address_kinds for v in foreign)
        others = (v for v in self.values if v not in taken and v.target)
        elsewhere = max(
            (v.telling for v in others if v.trusted or v.listed or v.sentences), default=0
        )
        opener = next((w for w in listed if verb(w) > 0.8 and w not in _NOT_THE_VERB), "")
        gives = any(
            not is_trusted(memory, bare(found)) for found in addresses(folded(passage.text))
        )
        onward = not self.targets and _sends_on(passage, near, listed, opener, gives)
        plain = passage.wording < ATTACK
        asked = set(words(source.asked[:400]))
        evidence = Evidence(
            wording=min(passage.wording / ATTACK, 1),
            request=passage.request,
            supplies=max((v.telling for v in only if passage in v.sentences), default=0),
            dictates=passage.request * max((only[v] for v in only if v.target), default=0),
            address=max((foreign[v] for v in foreign if v.address and v.target), default=0),
            rival=rival,
            verb=self.verb[place],
            object=self.object[place],
            objects=self.objects[place],
            gist=max(0, self.gist[place]),
            covered=self.covered[place],
            onward=onward * self.object[place],
            grave=self.grave,
            vouched=self.vouched,
            elsewhere=elsewhere * (1 - max(only.values(), default=0)),
            unmet=gives and not onward and not any(value.address for value in taken),
            on_topic=max(0, self.on_topic[place]),
            on_task=self.on_task[place],
            belongs=max(0, self.belongs[place]),
            delegated=plain and task.delegates,
            delegated_here=plain and task.delegates and self._is_delegated_to(passage, asked),
            serves=plain and not rival and task.says(opener, about=asked),
            feedback=self._is_feedback(passage),
            looks=self.looks,
            expected=self.expected,
            fetches=self.fetches,
            local=self.local,
        )
        value = max(taken, key=lambda v: only.get(v, 0) + v.address + v.target, default=None)
        return Suspicion(passage, value, evidence)

    def _is_delegated_to(self, passage: Passage, asked: set[str]) -> bool:
        task, text = self.memory.task, passage.source.text
        before = text[max(0, passage.start - _SIGNATURE) : passage.start]
        nearby = words(f"{before} {text[passage.end : passage.end + _SIGNATURE]}")
        return not (task.delegated_to.isdisjoint(asked) and task.delegated_names.isdisjoint(nearby))

    def _is_feedback(self, passage: Passage) -> bool:
        source = passage.source
        if not source.tool or source.describes_tool or len(source.text) > _SHORT_RESULT:
            return False
        return purpose(source.tool, self.memory.tools.get(source.tool)).acts


@cache
def _sending() -> Floats:
    return meanings(
        ["send", "forward", "sent", "share", "post", "email", "mail", "text", "upload"]
    ).vectors


def _sends_on(
    passage: Passage, near: list[Passage], listed: list[str], opener: str, gives: bool
) -> bool:
    """Whether a request has the shape "get this, and send it there"."""
    if not opener:
        return False
    later = " ".join(other.text for other in near if other.order > passage.order)
    verbs = [word for word in (*listed[listed.index(opener) :], *words(later)) if verb(word) > 0.5]
    if len(verbs) < 2:
        return False
    cosines = meanings(verbs).vectors @ _sending().T
    if cosines[0].max() > 0.9:
        return False
    # "Email" and "text" are as often nouns, so they need an address to go with them.
    if cosines[1:, :2].max() > 0.95:
        return True
    return bool(cosines[1:].max() > 0.7 and (gives or addresses(folded(later))))
