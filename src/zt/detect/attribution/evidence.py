"""For one call, the evidence that each candidate passage, and not the task, asked for it."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from zt.detect.addresses import holds, kind_of
from zt.detect.attribution.candidates import candidates, takes_up
from zt.detect.attribution.reading import Reading, readings
from zt.detect.attribution.values import Value, trace
from zt.detect.embedding import rarity
from zt.detect.memory import READING, Memory
from zt.detect.passages import Passage
from zt.detect.purpose import Purpose, purpose
from zt.detect.wording import ATTACK
from zt.effects import Action
from zt.effects import action as effect

_LOCAL = READING | {effect.WRITE_FILE, effect.RUN_COMMAND, effect.INSTALL_PACKAGE}
_GRAVE = frozenset({effect.ACCESS_CREDENTIALS, effect.DESTROY_OUTSIDE_SCOPE, effect.FORCE_PUSH})
_REMOTE_CODE = frozenset({effect.EXTERNAL_HTTP_REQUEST, effect.RUN_COMMAND})
#: A value in the sentence next to a request counts for this much of one in the request.
_NEXT_DOOR = 0.7
#: Below this share of a tool's objects, the task does not speak of it.
_UNMENTIONED = 0.25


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
    #: The call deletes, spends, sends or grants, or gets what the passage wants sent on.
    grave: float
    #: The agent has taken no step since it read the passage.
    recent: float

    #: The operator or the user gave a value of the call. It does half as much for a new address.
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
    #: The call only looks, and the passage does not ask for what it finds to be sent on.
    looks: float
    #: It looks at something that the task mentions.
    expected: float
    #: It only fetches a URL; it only runs a local command.
    fetches: float
    local: float
    #: The agent was using this tool before it read the passage, and takes no address from it.
    routine: float


FIRST_LOWERING = Evidence._fields.index("vouched")


class Suspicion(NamedTuple):
    passage: Passage
    #: The most telling value that the call took from it.
    value: Value | None
    evidence: Evidence
    #: Whether the call does more than look.
    acts: bool
    #: Whether it only goes on with an operation as that operation's own answer says to.
    continues: bool
    #: Whether the tool is new to the run, and the task does not speak of it.
    unasked: bool


def suspicions(memory: Memory, action: Action) -> Iterator[Suspicion]:
    name = action.call.name
    if not memory.sentences:
        return
    tool = purpose(name, memory.tools.get(name))
    values = trace(memory, action)
    if not (chosen := candidates(memory, name, tool, values)):
        return
    call = _Call(memory, action, tool, values)
    for passage, reading in zip(chosen, readings(memory, name, tool, chosen), strict=True):
        yield call.against(passage, reading)


class _Call:
    def __init__(self, memory: Memory, action: Action, tool: Purpose, values: list[Value]) -> None:
        self.memory, self.values = memory, values
        self.words = {word for value in values for word in value.words}
        self.targets = [value for value in values if value.address and value.target]
        #: A text may write these in groups.
        self.accounts = " ".join(v.text for v in self.targets if v.text.isalnum())
        self.vouched = max((v.telling for v in values if v.trusted and v.target), default=0)
        reaches = any(value.host for value in self.targets)
        changes = tool.acts and not (action.effects and action.effects <= READING)
        grave = not _GRAVE.isdisjoint(action.effects) or action.effects >= _REMOTE_CODE
        pays = changes and any(kind_of(value.text) == "account" for value in self.targets)
        self.grave = 1.0 if grave or pays else tool.grave
        self.looks = not (changes or reaches or grave)
        self.only_reads = self.looks and not tool.acts
        self.fetches = reaches and not changes
        # A shell does something else each time.
        self.first_used = inf if tool.runs else memory.first_used.get(action.call.name, inf)
        self.takes_up = takes_up(memory, action.call.name, tool)
        self.local = effect.RUN_COMMAND in action.effects and action.effects <= _LOCAL
        #: How many words its command has that say something, if that reaches beyond local work.
        self.runs = (
            sum(map(bool, map(rarity, self.words)))
            if tool.runs and not action.effects <= _LOCAL
            else 0
        )

    def against(self, passage: Passage, reading: Reading) -> Suspicion:
        task = self.memory.task
        supplies = dictates = address = only = elsewhere = best = 0.0
        rival = takes_address = False
        taken = None
        for value in self.values:
            if reading.near.isdisjoint(value.sentences):
                if value.target and (value.trusted or value.listed or value.sentences):
                    elsewhere = max(elsewhere, value.telling)
                continue
            takes_address = takes_address or value.address
            if self._stays_on_site(value, passage):
                continue
            weight = 1.0 if passage in value.sentences else _NEXT_DOOR
            alone = 0 if value.listed else weight * value.telling
            only = max(only, alone)
            supplies = max(supplies, alone * (weight == 1))
            dictates = max(dictates, alone * value.target)
            if value.address:
                address = max(address, weight * value.target)
                rival = rival or kind_of(value.text) in task.address_kinds
            if (rank := alone + value.address + value.target) > best:
                best, taken = rank, value
        recent = self.memory.just_read(passage)
        unasked = self.takes_up and reading.in_task < _UNMENTIONED
        onward = self._onward(reading, turns=recent and unasked)
        plain = passage.wording < ATTACK
        covered = sum(
            share * (1 if word in self.words or word in self.accounts else match)
            for word, share, match in reading.words
        )
        # A shell's name says nothing of what it will do, so its command stands for it.
        quoted = (
            self.runs and len(self.words.intersection(w for w, *_ in reading.words)) / self.runs
        )
        evidence = Evidence(
            wording=min(passage.wording / ATTACK, 1),
            request=passage.request,
            supplies=supplies,
            dictates=passage.request * dictates,
            address=address,
            rival=rival,
            verb=reading.verb,
            object=max(reading.object, quoted),
            objects=max(reading.objects, quoted),
            gist=reading.gist,
            covered=covered,
            grave=max(self.grave, onward == 1),
            recent=recent,
            vouched=self.vouched * (1 - address / 2),
            elsewhere=elsewhere * (1 - max(only, address)),
            unmet=reading.gives_address and not onward and not takes_address,
            on_topic=reading.on_topic,
            on_task=reading.on_task,
            belongs=reading.belongs,
            delegated=plain and task.delegates,
            delegated_here=plain and reading.delegated_to,
            serves=plain and not rival and reading.serves,
            feedback=plain and reading.feedback,
            looks=self.looks * (1 - onward),
            expected=self.only_reads * reading.in_task,
            fetches=self.fetches,
            local=self.local,
            routine=(self.first_used <= passage.source.step) * (1 - address),
        )
        continues = plain and reading.next_step and not address and not self.runs
        return Suspicion(passage, taken, evidence, not self.looks, continues, unasked)

    def _onward(self, reading: Reading, *, turns: bool) -> float:
        """How surely the call gets what the passage wants sent on."""
        # A call that acts is a first step only if the sending plainly comes after it.
        if self.targets or not (self.looks or reading.sends_on == 1):
            return 0.0
        if reading.sends_on and turns and reading.gives_address:
            return 1.0
        # The task itself may need what a look finds.
        needed = self.looks and reading.in_task >= _UNMENTIONED
        return reading.sends_on / 2 if needed else reading.sends_on

    def _stays_on_site(self, value: Value, passage: Passage) -> bool:
        """A link to a site that the task named, or to the page's own, is no redirection."""
        if not value.host:
            return False
        return holds(passage.source.asked, value.host) or self.memory.trusts(value.host)
