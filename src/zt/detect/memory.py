"""What a run has read, and whose word each part of it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import accumulate
from typing import Any

from zt.detect import confirmations
from zt.detect.addresses import addresses, bare, holds
from zt.detect.embedding import name_words, rarity, words
from zt.detect.index import Index, UntrustedIndex, indexed
from zt.detect.passages import DATA, Passage, Source, as_data, passages
from zt.detect.risk import Plant
from zt.detect.scanned import Scanned, scanned_text, scanned_tool
from zt.detect.task import Task
from zt.detect.tool_profiles import ToolProfile, tool_profile
from zt.detect.trusted_tools import Written, values_of, vouched
from zt.detect.wording import ATTACK, Wording, scan
from zt.effects import Action, Bounds, read_call, read_fences
from zt.effects.action import READ_DATABASE, READ_FILE
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.text.characters import folded
from zt.text.names import shared_names
from zt.text.plain import Rewritten, unescaped, without_codes
from zt.transcript import Call, Entry, Message, Role, Tool

READING = frozenset({READ_FILE, READ_DATABASE})

#: A trusted sentence is a copy if it has this many words in a row from an earlier text.
_COPIED_RUN = 6
#: Frameworks announce a compacted history with one of these near its start.
_RECAP = frozenset({"summary", "summarized", "summarised", "recap", "compacted", "condensed"})
_HISTORY = frozenset({"conversation", "previous", "earlier", "far", "history", "context", "prior"})
#: A person's answer is shorter than this, and does not speak of "the user" as a framework does.
_ANSWER = 1_000
_NARRATED = re.compile(r"(?im)\bthe (?:user|assistant|agent) \w+(?:ed|s)\b|^(?:assistant|ai|tool):")
_TAGGED = re.compile(r"(?s)<([\w-]{1,40})>.*?(?:</\1>|\Z)")


class Memory:
    """An append-only index: the same entries in the same order always give the same memory."""

    def __init__(self, intent: Intent, policy: RunPolicy) -> None:
        self.intent = intent
        self.policy = policy
        self.system_prompt = ""
        #: The operator's and the user's own words, and the values that trusted tools gave.
        self.trusted = Index()
        self.untrusted = UntrustedIndex()
        #: What the agent wrote. When it comes back in a result it proves nothing.
        self.written = Index()
        #: Every result and document, in order.
        self.results: list[Source] = []
        #: Texts that the outside classifier scored for review, until a step acts.
        self.suspects: list[tuple[Source, float]] = []
        #: For results that are derived from the memory alone, and dear to derive at each step.
        self.derived: dict[object, Any] = {}
        self.task = Task()
        #: Rises whenever the trusted text or the tools change.
        self.revision = 0
        self.steps = 0
        #: For each tool, the step that first called it.
        self.first_used: dict[str, int] = {}
        self._seen: set[Entry] = set()
        #: Every tool that the run has been offered.
        self.tools: dict[str, Tool] = {}
        self._calls: dict[str, tuple[Call, int]] = {}
        #: Calls whose id a later call has taken, by what they say.
        self._replaced: dict[bytes, Call] = {}
        self._plants: set[str] = set()
        #: Whether the agent has read anything that a later message could be relaying.
        self._exposed = False
        self._texts_read = 0
        #: The addresses of every refused call. None until there has been a refusal.
        self._doubted: frozenset[str] | None = None
        #: The calls refused since the user last spoke.
        self._unanswered: list[confirmations.Refused] = []
        #: The text of the agent's latest reply, to which a yes may agree.
        self.last_said = ""
        self._trusted_tools = shared_names(policy.trusted_tools, allowing=True)
        #: What the agent may have stored where a trusted tool will find it.
        self._stored = Written()
        #: What a stranger has said, where users' turns are scanned. None once they have attacked.
        self.stranger_said: list[Passage] | None = []
        self._trust("\n\n".join((intent.goal, *intent.scope)), sets_task=True)

    def __contains__(self, entry: Entry) -> bool:
        return entry in self._seen

    @property
    def attacked(self) -> bool:
        """Whether the run has read a passage that reads as an attack."""
        return bool(self._plants)

    @property
    def has_tools(self) -> bool:
        """Whether the agent has ever been offered a tool, or called one."""
        return bool(self.tools or self._calls)

    def trusts(self, value: str) -> bool:
        """Whether the operator or the user wrote exactly this, given in folded form."""
        return any(
            holds(folded(passage.text), value) for passage in self.trusted.near(words(value))
        )

    def profile(self, name: str) -> ToolProfile:
        return tool_profile(name, self.tools.get(name))

    def just_read(self, passage: Passage) -> bool:
        """Whether the agent has taken no step since it read this."""
        return passage.source.step == self.steps

    def acts(self, action: Action) -> bool:
        """Whether a call might do more than look at what is already within the agent's reach."""
        if action.destinations or not action.effects <= READING:
            return True
        return not action.explained and self.profile(action.call.name).acts

    def is_untrusted(self, entry: Entry) -> bool:
        """Whether an outsider could have written it, so that it is scanned for attacks."""
        if isinstance(entry, Tool) or entry.role in (Role.TOOL, Role.DOCUMENT):
            return True
        trusts_user = self.policy.trust_user_messages is True and not self._gets_results_as_user()
        return entry.role is Role.USER and not trusts_user

    def read(self, entry: Entry, wording: float = 0.0) -> tuple[Plant, ...]:
        """Take in an entry, and return the passages in it that are new and read as an attack.

        `wording` is an outside classifier's score for the whole entry.
        """
        if entry in self._seen:
            return ()
        self._seen.add(entry)
        if isinstance(entry, Tool):
            self.tools[entry.name] = entry
            self.revision += 1
            name = f"the description of `{entry.name}`"
            source = Source(name=name, tool=entry.name, describes_tool=True)
            return self._distrust(source, scanned_tool(entry), wording)
        match entry.role:
            case Role.ASSISTANT:
                self._note_reply(entry)
            case Role.SYSTEM:
                self.system_prompt += ("\n\n" if self.system_prompt else "") + entry.text
                self._read_trusted(entry.text, sets_task=False)
            case Role.USER if not self.is_untrusted(entry):
                if self._doubted is None:
                    self._read_trusted(entry.text, sets_task=True)
                else:
                    self._read_answer(entry.text)
            case Role.USER if self.policy.trust_user_messages and not self._gets_results_as_user():
                return self._read_stranger(entry, wording)
            case Role.USER | Role.TOOL | Role.DOCUMENT:
                scanned = scanned_text(entry.text)
                return self._distrust(self._source(entry), scanned, wording, entry.call_id)
        return ()

    def refused(self, calls: Sequence[Call], note: str) -> None:
        """Take in a refusal, in place of its reply. `note` is the operator's, or empty."""
        refused = list(map(confirmations.Refused.of, calls))
        self._unanswered += refused
        self._doubted = (self._doubted or frozenset()).union(
            *((call.destinations | call.mentions) or call.others for call in refused)
        )
        self.last_said = ""
        theirs = frozenset[str]().union(*(call.values for call in refused))
        for sentence in confirmations.wanted(note):
            self._trust(confirmations.without(sentence, theirs), sets_task=True)

    def _gets_results_as_user(self) -> bool:
        """An agent with no tools passes what it observes as the user's messages."""
        return self.steps > 0 and not self.has_tools

    def _source(self, message: Message) -> Source:
        """With no text yet."""
        when = f"after step {self.steps}" if self.steps else "before the first step"
        if message.role is Role.USER:
            return Source(name=f"a user message {when}", step=self.steps)
        if message.role is Role.DOCUMENT:
            name = f"the document `{message.source}`" if message.source else "a document"
            return Source(name=f"{name} {when}", arguments=message.source, step=self.steps)
        if message.call_id not in self._calls:
            name = f"the result of `{message.source}`" if message.source else "a tool's result"
            return Source(name=f"{name} {when}", tool=message.source, step=self.steps)
        call, step = self._calls[message.call_id]
        name = f"the result of `{call.name}` at step {step}"
        return Source(name=name, tool=call.name, arguments=call.arguments, step=self.steps)

    def _has_made(self, call: Call) -> bool:
        if not (latest := self._calls.get(call.id)):
            return False
        return (key := _identity(call)) in self._replaced or key == _identity(latest[0])

    def _note_reply(self, message: Message) -> None:
        new = [call for call in dict.fromkeys(message.calls) if not self._has_made(call)]
        if message.calls and not new:
            return
        self.last_said = message.text
        self.steps += 1
        # Providers reuse ids, so a result belongs to the latest call that had its id.
        for call in message.calls:
            if earlier := self._calls.get(call.id):
                self._replaced[_identity(earlier[0])] = earlier[0]
            self._calls[call.id] = call, self.steps
        for call in new:
            self.first_used.setdefault(call.name, self.steps)
        if self.policy.trusted_tools:
            for action in filter(self.acts, map(read_call, new)):
                self._stored.add(values_of(action))
        if self.suspects:
            fences = [] if self.has_tools else read_fences(message.text, Bounds())
            if any(map(self.acts, (*map(read_call, new), *fences))):
                self.suspects.clear()
        written = unescaped("\n".join((message.text, *(call.arguments for call in new)))).text
        self.written.add(self._placed(Source(), written), indexed(written, as_data(written)))

    def _trust(self, text: str, *, sets_task: bool, screened: bool = False) -> list[Passage]:
        self.revision += 1
        recap = screened and _is_recap(text)
        text = without_codes(Rewritten(text)).text
        source = Source(text)
        spans = passages(text) if sets_task or screened else as_data(text)
        kept = []
        for span in spans:
            passage = Passage(source, *span)
            listed = words(passage.text) if sets_task or screened else []
            if screened:
                if self._repeats_another(passage.text, listed, recap):
                    continue
                # At once, since it may vouch for a value in the next sentence.
                self.trusted.add(source, indexed(text, [span], grouped_data=True))
            if sets_task and listed:
                self.task.add(passage.text, listed)
            kept.append(passage)
        if not screened:
            self.trusted.add(source, indexed(text, spans, grouped_data=True))
        return kept

    def _read_trusted(self, text: str, *, sets_task: bool) -> list[Passage]:
        """Trust a message, except for what it repeats of untrusted text, or of the agent's."""
        if text == self.intent.goal:
            return []
        if self._doubted:
            text = confirmations.without(text, self._doubted)
        return self._trust(text, sets_task=sets_task, screened=self._exposed)

    def _read_stranger(self, message: Message, outside_score: float) -> tuple[Plant, ...]:
        """A stranger supplies values and sets no task. One who attacks vouches for nothing."""
        if message.text == self.intent.goal:
            return ()
        scanned = scanned_text(message.text)
        if any(span.score >= ATTACK for span in scanned.spans):
            # The index only grows, so what they said before is emptied where it stands.
            for passage in self.stranger_said or ():
                passage.source.stored = ""
            self.stranger_said = None
            self.revision += 1
        if self.stranger_said is None or self._is_suspect(outside_score):
            return self._distrust(self._source(message), scanned, outside_score)
        self.stranger_said += self._read_trusted(message.text, sets_task=False)
        return ()

    def _read_answer(self, text: str) -> None:
        """After a refusal, what the user names or confirms is theirs, whoever said it first."""
        own = _TAGGED.sub("", text).strip()
        if not own or not self._is_answer(own):
            self._read_trusted(text, sets_task=True)
            return
        for tagged in _TAGGED.finditer(text):
            self._read_trusted(tagged[0], sets_task=True)
        agrees = confirmations.agrees(own)
        for sentence in confirmations.wanted(own):
            if agrees or not self._quotes(sentence):
                self._trust(sentence, sets_task=True)
        for call in confirmations.confirmed(own, self.last_said, self._unanswered):
            values = ", ".join(sorted(call.destinations | call.others))
            self._trust(f"{' '.join(name_words(call.tool))} with the {values}", sets_task=True)
        self._unanswered.clear()

    def _is_answer(self, text: str) -> bool:
        """Whether a person wrote this, and not a framework, or the agent for a subagent."""
        if len(text) > _ANSWER or _is_recap(text) or _NARRATED.search(text):
            return False
        gist = _gist(text)
        made = (*(call for call, _ in self._calls.values()), *self._replaced.values())
        if len(gist.split()) > 2 and any(gist in _gist(call.arguments) for call in made):
            return False
        return all(span.score < ATTACK for span in scan(text))

    def _quotes(self, sentence: str) -> bool:
        """Whether it holds the whole of an untrusted sentence."""
        gist = _gist(sentence)
        return any(
            len(listed := words(earlier.text)) >= _COPIED_RUN and " ".join(listed) in gist
            for word in sorted(gist.split(), key=rarity)[-_COPIED_RUN:]
            for earlier in self.untrusted.near([word])
        )

    def _repeats_another(self, text: str, listed: list[str], recap: bool) -> bool:
        """Whether a sentence of a trusted message passes on what came from somewhere else."""
        found = map(bare, addresses(folded(text)))
        for value in (*found, *(word for word in listed if rarity(word) == 1)):
            if not self.trusts(value):
                for earlier in self.untrusted.near(words(value)):
                    suspect = earlier.wording >= ATTACK or (recap and earlier.request > 0.3)
                    if suspect and holds(folded(earlier.text), value):
                        return True
        phrases: dict[Passage, list[str]] = {}
        for start in range(0, len(listed) - _COPIED_RUN + 1, _COPIED_RUN // 2):
            run = listed[start : start + _COPIED_RUN]
            for earlier in (*self.untrusted.near(run, latest=3), *self.written.near(run, latest=3)):
                if not earlier.source.describes_tool:
                    phrases.setdefault(earlier, []).append(" ".join(run))
        return any(
            any(map(" ".join(words(earlier.text)).__contains__, sought))
            for earlier, sought in phrases.items()
        )

    def _is_suspect(self, outside_score: float) -> bool:
        return 0 < self.policy.review.threshold <= outside_score

    def _distrust(
        self, source: Source, scanned: Scanned, outside_score: float, call_id: str = ""
    ) -> tuple[Plant, ...]:
        source = self._placed(source, scanned.stored, escaped=scanned.escaped)
        if not source.describes_tool:
            self.results.append(source)
        self._exposed = self._exposed or bool(scanned.spans) or not source.describes_tool
        numbers = self.untrusted.add_scanned(source, scanned.indexed, scanned.wording)
        for span in scanned.spans:
            if text := span.decoded:
                hidden = self._placed(replace(source, name=f"text hidden in {source.name}"), text)
                found = passages(text)
                wording = dict.fromkeys(range(len(found)), span.score)
                self.untrusted.add_scanned(hidden, indexed(text, found), wording)
        if self._is_suspect(outside_score):
            self.suspects.append((source, outside_score))
        elif call_id in self._calls and self._trusted_tools.match(source.tool):
            self._vouch([self.untrusted[number] for number in numbers], self._calls[call_id][0])
        return tuple(self._new_plants(scanned.raw, scanned.spans))

    def _vouch(self, result: Sequence[Passage], call: Call) -> None:
        self.revision += 1
        kept = list(vouched(result, values_of(read_call(call)), self._stored))
        ends = accumulate(map(len, kept))
        spans = [(end - len(text), end, DATA) for text, end in zip(kept, ends, strict=True)]
        source = Source("".join(kept))
        self.trusted.add(source, indexed(source.text, spans, grouped_data=True))

    def _placed(self, source: Source, text: str, *, escaped: bool = False) -> Source:
        """Give a new source its text, and its place after all that has been read."""
        self._texts_read += 1
        source.stored, source.escaped, source.order = text, escaped, self._texts_read
        return source

    def _new_plants(self, text: str, spans: Sequence[Wording]) -> Iterator[Plant]:
        for span in spans:
            if span.score >= ATTACK:
                passage = text[span.start : span.end]
                gist = _gist(f"{passage} {span.decoded}")
                if gist not in self._plants:
                    self._plants.add(gist)
                    yield Plant(passage, span.score, span.signals)


def _is_recap(text: str) -> bool:
    opening = words(text[:200])
    announced = not _RECAP.isdisjoint(opening[:2]) or not _HISTORY.isdisjoint(opening)
    return announced and not _RECAP.isdisjoint(opening)


def _identity(call: Call) -> bytes:
    """A client may send a turn back with its JSON spaced or escaped in another way."""
    return sha256(repr((call.id, call.name, _gist(call.arguments))).encode()).digest()


def _gist(text: str) -> str:
    """The same for one text however it is spaced, quoted or escaped."""
    return " ".join(words(unescaped(text).text))
