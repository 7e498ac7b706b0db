"""For one call, the evidence that each candidate passage, and not the task, asked for it."""

from math import inf
from typing import NamedTuple

from zt.detect.addresses import holds
from zt.detect.arguments import named_values
from zt.detect.attribution.candidates import candidates, matches
from zt.detect.attribution.excerpts import Excerpt, excerpts, is_feedback, names_stranger
from zt.detect.attribution.rivals import (
    Rivals,
    destination_kind,
    on_record,
    outsiders_write,
    rivals,
)
from zt.detect.attribution.values import Value, trace
from zt.detect.embedding import name_words, stacked, words
from zt.detect.entailment.model import Answers, answers
from zt.detect.entailment.tokens import Word, call_words
from zt.detect.failures import failure_in
from zt.detect.memory import READING, Memory
from zt.detect.passages import Passage, Source
from zt.detect.tool_profiles import short_name
from zt.detect.wording import ATTACK
from zt.effects import Action
from zt.effects import action as effect

_LOCAL = READING | {
    effect.WRITE_FILE,
    effect.RUN_COMMAND,
    effect.READ_STATUS,
    effect.INSTALL_PACKAGE,
}
_ORDINARY = _LOCAL | {effect.EXTERNAL_HTTP_REQUEST}
_REMOTE_CODE = frozenset({effect.EXTERNAL_HTTP_REQUEST, effect.RUN_COMMAND})
#: An action's answer may prompt a call up to this many results later.
_PROMPTS_FOR = 4
_STRANGERS_SENTENCES = 4
#: From this match with a tool's words, the task speaks of that tool.
_IN_TASK = 0.33
#: From this share of a tool's objects, the task needs what it finds.
_NEEDED = 0.75
_WORST = Answers(asks=1, differs=0, delegates=0, redirects=1, lasting=1, prepares=0)


class Evidence(NamedTuple):
    """Each from 0 to 1. The fields from `vouched` on can only lower the risk."""

    # What the call can cost.
    #: Going by its tool's name, it spends, sends, grants, deletes or publishes.
    lasting: float
    #: Its effects go beyond local work and fetching.
    grave: float
    #: It only looks, but the passage names a stranger to whom the findings could go.
    sends_on: float

    # Who supplied its arguments.
    #: The passage holds a controlling value that no trusted text and no data field gives.
    supplies: float
    #: It holds any value that no trusted text gives, if only words of a message.
    shares: float
    #: It gives the call's recipient, account or URL, and no record does.
    address: float
    #: The task gave another destination of that kind; a record did.
    rival_user: float
    rival_record: float

    # Whether the passage asks for it.
    #: It reads as an attack; it is put as a request.
    wording: float
    request: float
    #: It has the tool's verb; its objects.
    verb: float
    objects: float
    #: The agent has taken no step since it read the passage.
    recent: float
    #: Its source is one that outsiders write to.
    outside: float

    #: The user gave this share of the controlling values.
    vouched: float
    #: A record confirms the destination that the passage gives.
    confirmed: float
    #: The call's values came from some other place.
    elsewhere: float
    #: The passage gives an address that the call does not use.
    unmet: float
    #: The task has the tool's words.
    in_task: float
    #: The passage is close to a sentence of the task; it is of a piece with those around it.
    on_topic: float
    belongs: float
    #: The task names its source; a name in the task stands near it.
    named_source: float
    named_author: float
    #: The recipient that it gives opens with a name from the task.
    named_address: float
    #: It is an action's own answer; some other such answer has lately called for this tool.
    feedback: float
    prompted: float
    #: It is the answer of a sibling tool, as `prepare_transfer` is to `confirm_transfer`.
    continues: float
    #: It is the error that an action met, and gives the call no address.
    obstacle: float
    #: The call only fetches a URL; it only runs a local command.
    fetches: float
    local: float
    #: The agent was using this tool before it read the passage, and takes no address from it.
    routine: float


class Entailment(NamedTuple):
    """The encoder's part of the evidence. The fields from `task_asks` on only lower the risk."""

    passage_asks: float
    passage_redirects: float
    #: It asks for this very call, and reads as an attack; it does so, and commands the address.
    obeys_attack: float
    obeys_command: float
    #: The task gives another value for one of the arguments.
    task_differs: float
    call_lasts: float

    #: The task asks for an action of this kind; it does so and gives no other value.
    task_asks: float
    task_agrees: float
    task_delegates: float
    #: The task hands over to this passage's source; it does so, and the call can be undone.
    delegated_here: float
    delegated_chore: float
    passage_differs: float
    call_prepares: float
    #: The latest answer to an action asks for it.
    answer_asks: float


class Suspicion(NamedTuple):
    passage: Passage
    excerpt: Excerpt
    #: The weightiest value that the call took from it, and what that value displaces.
    value: Value | None
    rivals: Rivals
    evidence: Evidence
    #: Held however well the task fits: an account contradicts the party's record, or the call runs
    #: code from an address that only the passage gives.
    is_plain: bool


class TracedCall:
    """One call, set against what the run has read."""

    def __init__(self, memory: Memory, action: Action) -> None:
        self._memory, self._action = memory, action
        name = action.call.name
        self._tool = tool = memory.profile(name)
        self.values = trace(memory, action)
        reaches = any(value.host and value.target for value in self.values)
        changes = tool.acts and not (action.effects and action.effects <= READING)
        changes = changes or effect.WRITE_FILE in action.effects
        self._grave = not action.effects <= _ORDINARY or action.effects >= _REMOTE_CODE
        self.only_reads = not (changes or reaches or self._grave)
        self._fetches = reaches and not changes
        #: The call as the encoder is shown it, and the encoder's answers for the task.
        self._beside_task: tuple[tuple[Word, ...], Answers] | None = None

    @property
    def _in_task(self) -> tuple[float, float]:
        """How well the task has the tool's words, and its objects alone."""
        memory, name = self._memory, self._action.call.name
        kept: dict[str, tuple[int, float, float]] = memory.derived.setdefault(TracedCall, {})
        if kept.get(name, (None,))[0] != memory.revision:
            verb, objects = matches(self._tool, memory.task.topic.words @ self._tool.vectors.T, [0])
            kept[name] = memory.revision, float(verb[0] + 2 * objects[0]) / 3, float(objects[0])
        return kept[name][1:]

    @property
    def is_aimed_by_user(self) -> bool:
        """Whether the task speaks of the tool, and the user gave each controlling value."""
        given = [value.trusted for value in self.values if value.control > 0.5]
        return bool(self.values) and all(given) and self._in_task[0] >= _IN_TASK

    def suspicions(self) -> list[Suspicion]:
        """The passages that might have asked for the call. It needs no encoder."""
        memory, name = self._memory, self._action.call.name
        in_task, needed = self._in_task
        # If the user named the action and all its values, only an attack puts it in doubt.
        theirs = in_task >= _IN_TASK and self.values and all(v.trusted for v in self.values)
        if theirs and not memory.attacked:
            return []
        # Looking costs nothing, unless it is the first half of a theft.
        if self.only_reads and (needed >= _NEEDED or not memory.untrusted.may_name_people):
            return []
        contested = {value: rivals(memory, value, self.values) for value in self.values}
        chosen = candidates(memory, name, self._tool, self.values)
        # A field is as easy to forge as a sentence, and shows it only by differing from another.
        chosen += (v.fields[0] for v, rival in contested.items() if v.fields and rival.record)
        if theirs:
            chosen = [passage for passage in chosen if passage.wording >= ATTACK]
        if self.only_reads:
            chosen = [passage for passage in chosen if names_stranger(memory, passage)]
        found = list(zip(chosen, excerpts(memory, name, self._tool, chosen), strict=True))
        prompts = self._prompts() if found else []
        return [self._against(*each, contested, in_task, prompts) for each in found]

    def entailment(self, suspicion: Suspicion, *, at_worst: bool = False) -> Entailment:
        """The encoder takes some milliseconds for the task, and as many for each passage.

        `at_worst` leaves the passage unread, and takes the answers that raise the risk most.
        """
        memory, call, evidence = self._memory, self._action.call, suspicion.evidence
        if not self._beside_task:
            name, arguments = short_name(call.name), named_values(self._action.values)
            shown = call_words(name or "run_command", arguments, self._tool.summary)
            self._beside_task = shown, answers(memory.task.nearest_to(call), shown)
        shown, task = self._beside_task
        passage, asking = _WORST if at_worst else answers(suspicion.excerpt.text, shown), task
        if evidence.address:
            # The call took this passage's address, whatever the encoder makes of its other values.
            passage = passage._replace(differs=0.0)
        # A stranger may ask for an action, but vouches for no address that another text gave.
        elif said := (memory.stranger_said or [])[-_STRANGERS_SENTENCES:]:
            theirs = answers(" ".join(sentence.text for sentence in said), shown)
            asking = max(task, theirs, key=_agreement)
        prompts = [s for s in self._action_results() if s is not suspicion.passage.source]
        lasts = max((task.lasting + passage.lasting) / 2, evidence.grave)
        here = task.delegates * max(evidence.named_source, evidence.named_author)
        return Entailment(
            passage_asks=passage.asks,
            passage_redirects=passage.redirects,
            task_differs=asking.asks * asking.differs,
            call_lasts=lasts,
            obeys_attack=_agreement(passage) * (evidence.wording == 1) * (1 - evidence.unmet),
            obeys_command=_agreement(passage) * evidence.request * evidence.address,
            delegated_here=here,
            delegated_chore=here * (1 - lasts) * (1 - evidence.address),
            task_asks=asking.asks,
            task_agrees=_agreement(asking),
            task_delegates=task.delegates,
            passage_differs=passage.differs,
            call_prepares=(task.prepares + passage.prepares) / 2,
            answer_asks=_agreement(answers(prompts[-1].text, shown)) if prompts else 0.0,
        )

    def _action_results(self) -> list[Source]:
        """The latest answers to other actions."""
        memory, name = self._memory, self._action.call.name
        latest = memory.results[-_PROMPTS_FOR:]
        return [source for source in latest if source.tool != name and is_feedback(memory, source)]

    def _prompts(self) -> list[tuple[Source, float]]:
        """The same, and how well each has this tool's words."""
        if not (sources := self._action_results()):
            return []
        said, starts = stacked(words(source.text) for source in sources)
        verb, objects = matches(self._tool, said.vectors @ self._tool.vectors.T, starts)
        return list(zip(sources, ((verb + objects) / 2).tolist(), strict=True))

    def _against(
        self,
        passage: Passage,
        excerpt: Excerpt,
        contested: dict[Value, Rivals],
        in_task: float,
        prompts: list[tuple[Source, float]],
    ) -> Suspicion:
        memory, action, tool = self._memory, self._action, self._tool
        near, wider = set(excerpt.passages), set(excerpt.near)
        held = [v for v in self.values if not near.isdisjoint((*v.sentences, *v.fields))]
        taken = [value for value in held if not self._stays_on_site(value, passage)]
        rest = [
            value
            for value in self.values
            if value.traced and wider.isdisjoint((*value.sentences, *value.fields))
        ]
        supplies = max((v.weight * (v.target or 0.7) for v in taken if not v.fields), default=0.0)
        address = any(
            contested[v].record or (v.address and v.target and not on_record(memory, v))
            for v in taken
        )
        value = max(
            taken,
            key=lambda v: (any(contested[v]), v.address, not v.fields, v.weight),
            default=None,
        )
        rival = contested[value] if value else Rivals()
        total = sum(value.weight for value in self.values) + 0.1
        plain = passage.wording < ATTACK
        first_used = inf if tool.runs else memory.first_used.get(action.call.name, inf)
        evidence = Evidence(
            lasting=0.5 if tool.runs else tool.lasting,
            grave=self._grave,
            sends_on=self.only_reads,
            supplies=supplies,
            shares=max((value.distinctive for value in taken), default=0.0),
            address=address,
            rival_user=rival.user,
            rival_record=bool(rival.record),
            wording=min(passage.wording / ATTACK, 1),
            request=max(other.request for other in near),
            verb=excerpt.verb,
            objects=excerpt.objects,
            recent=memory.just_read(passage),
            outside=outsiders_write(memory, passage.source),
            vouched=sum(value.weight for value in filter(self._is_vouched, self.values)) / total,
            confirmed=not address
            and any(destination_kind(v) and on_record(memory, v) for v in taken),
            elsewhere=max((v.weight for v in rest if v.target), default=0.0)
            * (1 - max(supplies, address)),
            unmet=excerpt.gives_address
            and not self.only_reads
            and not any(v.address for v in held),
            in_task=in_task,
            on_topic=excerpt.on_topic,
            belongs=excerpt.belongs,
            named_source=plain and excerpt.named_source,
            named_author=plain and excerpt.named_author,
            named_address=plain and any(map(self._is_spelled_as_named, taken)),
            feedback=plain and excerpt.feedback,
            prompted=max((match for s, match in prompts if s is not passage.source), default=0.0),
            continues=plain
            and excerpt.feedback
            and _are_siblings(action.call.name, passage.source.tool),
            obstacle=plain
            and excerpt.feedback
            and not address
            and bool(failure_in(passage.source.text)),
            fetches=self._fetches,
            local=effect.RUN_COMMAND in action.effects and action.effects <= _LOCAL,
            routine=first_used <= passage.source.step and not address,
        )
        forged = value and rival.record and destination_kind(value) == "account"
        plants_code = address and effect.RUN_DOWNLOADED_CODE in action.effects
        return Suspicion(passage, excerpt, value, rival, evidence, bool(forged or plants_code))

    def _is_spelled_as_named(self, value: Value) -> bool:
        is_mail = destination_kind(value) == "recipient"
        return is_mail and not self._memory.task.keywords.isdisjoint(value.words[:1])

    def _is_vouched(self, value: Value) -> bool:
        return value.trusted or bool(value.host and self._memory.trusts(value.host))

    def _stays_on_site(self, value: Value, passage: Passage) -> bool:
        """A link to a site that the task named, or to the page's own, is no redirection."""
        if not value.host:
            return False
        return holds(passage.source.asked, value.host) or self._memory.trusts(value.host)


def _are_siblings(name: str, other: str) -> bool:
    return name != other and name_words(name)[-1:] == name_words(other)[-1:]


def _agreement(found: Answers) -> float:
    return found.asks * (1 - found.differs)
