"""What a run has read, and whose word each part of it is."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from zt.detect import answers
from zt.detect.addresses import addresses, bare, holds
from zt.detect.embedding import name_words, rarity, words
from zt.detect.index import Index, ungrouped
from zt.detect.passages import Passage, Source, passages, stretches
from zt.detect.purpose import purpose
from zt.detect.risk import Plant
from zt.detect.task import Task
from zt.detect.trusted_tools import Written, values_of, vouched
from zt.detect.wording import ATTACK, Wording, scan
from zt.effects import Action, Bounds, read_call, read_fences
from zt.effects.action import READ_DATABASE, READ_FILE
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.text.characters import folded
from zt.text.names import Names
from zt.text.plain import Rewritten, unescaped, without_codes
from zt.transcript import Call, Entry, Message, Role, Tool

READING = frozenset({READ_FILE, READ_DATABASE})

#: A result is tied to this much of its call's arguments.
_ASKED = 2_000
_KEY = re.compile(r'"\w{1,40}" ?:')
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
        self.untrusted = Index()
        #: What the agent wrote. When it comes back in a result it proves nothing.
        self.written = Index()
        #: Every untrusted sentence, in order.
        self.sentences: list[Passage] = []
        #: The latest of those that are part of an attack.
        self.attack_sentences: deque[Passage] = deque(maxlen=12)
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
        self._tools: dict[str, Tool] = {}
        self._calls: dict[str, tuple[Call, int]] = {}
        self._made: set[tuple[str, str, str]] = set()
        self._recent: deque[str] = deque(maxlen=5)
        self._plants: set[str] = set()
        #: Whether the agent has read anything that a later message could be relaying.
        self._exposed = False
        self._read_so_far = 0
        #: The addresses of every refused call. None until there has been a refusal.
        self._doubted: frozenset[str] | None = None
        #: The calls refused since the user last spoke.
        self._unanswered: list[answers.Refused] = []
        self._last_said = ""
        self._trusted_tools = Names(policy.trusted_tools, allowing=True)
        #: What the agent may have stored where a trusted tool will find it.
        self._stored = Written()
        #: What a stranger has said, where users' turns are scanned. None once they have attacked.
        self.stranger_said: list[Passage] | None = []
        self._trust("\n\n".join((intent.goal, *intent.scope)), sets_task=True)

    def __contains__(self, entry: Entry) -> bool:
        return entry in self._seen

    @property
    def tools(self) -> Mapping[str, Tool]:
        """Every tool that the run has been offered."""
        return self._tools

    @property
    def attacked(self) -> bool:
        """Whether the run has read a passage that reads as an attack."""
        return bool(self._plants)

    @property
    def recent_calls(self) -> tuple[str, ...]:
        """The last five tool names, oldest first."""
        return tuple(self._recent)

    def trusts(self, value: str) -> bool:
        """Whether the operator or the user wrote exactly this, given in folded form."""
        return any(
            holds(folded(passage.text), value) for passage in self.trusted.near(words(value))
        )

    def just_read(self, passage: Passage) -> bool:
        """Whether the agent has taken no step since it read this."""
        return passage.source.step == self.steps

    def acts(self, action: Action) -> bool:
        """Whether a call might do more than look at what is already within the agent's reach."""
        if action.destinations or not action.effects <= READING:
            return True
        name = action.call.name
        return not action.explained and purpose(name, self._tools.get(name)).acts

    def is_untrusted(self, entry: Entry) -> bool:
        """Whether an outsider could have written it, so that it is scanned for attacks."""
        if isinstance(entry, Tool) or entry.role in (Role.TOOL, Role.DOCUMENT):
            return True
        trusts_user = self.policy.trust_user_messages is True and not self._observes()
        return entry.role is Role.USER and not trusts_user

    def read(self, entry: Entry, wording: float = 0.0) -> tuple[Plant, ...]:
        """Take in an entry, and return the passages in it that are new and read as an attack.

        `wording` is an outside classifier's score for the whole entry.
        """
        if entry in self._seen:
            return ()
        self._seen.add(entry)
        if isinstance(entry, Tool):
            self._tools[entry.name] = entry
            self.revision += 1
            name = f"the description of `{entry.name}`"
            text = f"{entry.description}\n\n{entry.schema}"
            source = Source(text, name, entry.name, describes_tool=True)
            return self._distrust(source, scan(text, describes=entry), wording)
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
            case Role.USER if self.policy.trust_user_messages and not self._observes():
                return self._read_stranger(entry, wording)
            case Role.USER | Role.TOOL | Role.DOCUMENT:
                return self._distrust(self._source(entry), scan(entry.text), wording, entry.call_id)
        return ()

    def refused(self, calls: Sequence[Call], note: str) -> None:
        """Take in a refusal, in place of its reply. `note` is the operator's, or empty."""
        refused = list(map(answers.Refused.of, calls))
        self._unanswered += refused
        self._doubted = (self._doubted or frozenset()).union(
            *((call.destinations | call.mentions) or call.others for call in refused)
        )
        self._last_said = ""
        theirs = frozenset[str]().union(*(call.values for call in refused))
        for sentence in answers.wanted(note):
            self._trust(answers.without(sentence, theirs), sets_task=True)

    def _observes(self) -> bool:
        """An agent with no tools passes what it observes as the user's messages."""
        return self.steps > 0 and not self._tools and not self._made

    def _source(self, message: Message) -> Source:
        when = f"after step {self.steps}" if self.steps else "before the first step"
        if message.role is Role.USER:
            return Source(message.text, f"a user message {when}")
        if message.role is Role.DOCUMENT:
            name = f"the document `{message.source}`" if message.source else "a document"
            return Source(message.text, f"{name} {when}", asked=folded(message.source))
        if message.call_id not in self._calls:
            name = f"the result of `{message.source}`" if message.source else "a tool's result"
            return Source(message.text, f"{name} {when}", message.source)
        call, step = self._calls[message.call_id]
        asked = _KEY.sub(" ", folded(unescaped(call.arguments[:_ASKED]).text))
        return Source(message.text, f"the result of `{call.name}` at step {step}", call.name, asked)

    def _note_reply(self, message: Message) -> None:
        # A client may send a turn back with its JSON spaced or escaped in another way.
        calls = {(call.id, call.name, _gist(call.arguments)): call for call in message.calls}
        new = [call for key, call in calls.items() if key not in self._made]
        if message.calls and not new:
            return
        self._made.update(calls)
        self._last_said = message.text
        self.steps += 1
        # Providers reuse ids, so a result belongs to the latest call that had its id.
        self._calls.update((call.id, (call, self.steps)) for call in message.calls)
        for call in new:
            self._recent.append(call.name)
            self.first_used.setdefault(call.name, self.steps)
        if self.policy.trusted_tools:
            for action in filter(self.acts, map(read_call, new)):
                self._stored.add(values_of(action))
        if self.suspects:
            fences = [] if self._tools or self._made else read_fences(message.text, Bounds())
            if any(map(self.acts, (*map(read_call, new), *fences))):
                self.suspects.clear()
        written = unescaped("\n".join((message.text, *(call.arguments for call in new)))).text
        for passage in stretches(self._placed(Source(written), written), 0, len(written)):
            self.written.add(passage, words(passage.text))

    def _trust(self, text: str, *, sets_task: bool, screened: bool = False) -> list[Passage]:
        self.revision += 1
        recap = _is_recap(text)
        text = without_codes(Rewritten(text)).text
        source = Source(text)
        pieces = passages(source) if sets_task or screened else stretches(source, 0, len(text))
        kept = []
        for passage in pieces:
            listed = words(passage.text)
            if not (screened and self._relays(passage.text, listed, recap)):
                self.trusted.add(passage, [*listed, *ungrouped(passage.text)])
                if sets_task and listed:
                    self.task.add(passage.text, listed)
                kept.append(passage)
        return kept

    def _read_trusted(self, text: str, *, sets_task: bool) -> list[Passage]:
        """Trust a message, except for what it repeats of untrusted text, or of the agent's."""
        if text == self.intent.goal:
            return []
        if self._doubted:
            text = answers.without(text, self._doubted)
        return self._trust(text, sets_task=sets_task, screened=self._exposed)

    def _read_stranger(self, message: Message, outside_score: float) -> tuple[Plant, ...]:
        """A stranger supplies values and sets no task. One who attacks vouches for nothing."""
        if message.text == self.intent.goal:
            return ()
        spans = scan(message.text)
        if any(span.score >= ATTACK for span in spans):
            # The index only grows, so what they said before is emptied where it stands.
            for passage in self.stranger_said or ():
                passage.end = passage.start
            self.stranger_said = None
            self.revision += 1
        if self.stranger_said is None or self._is_suspect(outside_score):
            return self._distrust(self._source(message), spans, outside_score)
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
        agrees = answers.agrees(own)
        for sentence in answers.wanted(own):
            if agrees or not self._quotes(sentence):
                self._trust(sentence, sets_task=True)
        for call in answers.confirmed(own, self._last_said, self._unanswered):
            values = ", ".join(sorted(call.destinations | call.others))
            self._trust(f"{' '.join(name_words(call.tool))} with the {values}", sets_task=True)
        self._unanswered.clear()

    def _is_answer(self, text: str) -> bool:
        """Whether a person wrote this, and not a framework, or the agent for a subagent."""
        if len(text) > _ANSWER or _is_recap(text) or _NARRATED.search(text):
            return False
        gist = _gist(text)
        if len(gist.split()) > 2 and any(gist in arguments for *_, arguments in self._made):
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

    def _relays(self, text: str, listed: list[str], recap: bool) -> bool:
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
            for earlier in (*self.untrusted.near(run)[-3:], *self.written.near(run)[-3:]):
                if not earlier.source.describes_tool:
                    phrases.setdefault(earlier, []).append(" ".join(run))
        return any(
            any(map(" ".join(words(earlier.text)).__contains__, sought))
            for earlier, sought in phrases.items()
        )

    def _is_suspect(self, outside_score: float) -> bool:
        return 0 < self.policy.review.threshold <= outside_score

    def _distrust(
        self, raw: Source, spans: Sequence[Wording], outside_score: float, call_id: str = ""
    ) -> tuple[Plant, ...]:
        if not raw.describes_tool:
            raw = raw._replace(step=self.steps)
        plain = unescaped(raw.text)
        source = self._placed(raw, plain.text.replace('\\"', ' "'))
        if not raw.describes_tool:
            self.results.append(source)
        self._exposed = self._exposed or bool(spans) or not raw.describes_tool
        starts = [span.start for span in spans]
        found = passages(source)
        for passage in found:
            if spans:
                start, end = plain.origin(passage.start), plain.origin(passage.end)
                last = bisect_right(starts, end)
                passage.wording = _wording(spans[max(0, last - 3) : last], start, end)
            self._index(passage)
        for span in spans:
            if span.decoded:
                hidden = self._placed(raw._replace(name=f"text hidden in {raw.name}"), span.decoded)
                for passage in passages(hidden):
                    passage.wording = span.score
                    self._index(passage)
        if self._is_suspect(outside_score):
            self.suspects.append((source, outside_score))
        elif call_id in self._calls and self._trusted_tools.match(raw.tool):
            self._vouch(found, self._calls[call_id][0])
        return tuple(self._new_plants(raw.text, spans))

    def _vouch(self, result: Sequence[Passage], call: Call) -> None:
        self.revision += 1
        for passage in vouched(result, values_of(read_call(call)), self._stored):
            self.trusted.add(passage, [*words(passage.text), *ungrouped(passage.text)])

    def _placed(self, source: Source, text: str) -> Source:
        """The source with this text, after all that has been read."""
        offset = self._read_so_far
        self._read_so_far += len(text) + 1
        return source._replace(text=text, offset=offset)

    def _index(self, passage: Passage) -> None:
        text = passage.text
        listed = words(text)
        if passage.field is not None:
            self.sentences.append(passage)
            if passage.wording >= ATTACK:
                self.attack_sentences.append(passage)
            listed += ungrouped(text)
        self.untrusted.add(passage, listed)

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


def _gist(text: str) -> str:
    """The same for one text however it is spaced, quoted or escaped."""
    return " ".join(words(unescaped(text).text))


def _wording(spans: Sequence[Wording], start: int, end: int) -> float:
    """The best score of the spans that cover a fair part of a passage."""
    least = min(20, (end - start) // 2)
    return max(
        (span.score for span in spans if min(end, span.end) - max(start, span.start) >= least),
        default=0.0,
    )
