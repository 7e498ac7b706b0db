"""The runs that this server has in memory. The database is the truth; this saves rereading it."""

import asyncio
import logging
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import filterfalse, groupby
from typing import Any, NamedTuple, TypeVar, cast

from zt.detect.risk import Plant
from zt.detect.step import NeedsTime
from zt.effects import Homes
from zt.engine import Decision, Fact, Replied, Seen
from zt.engine.facts import Outcome
from zt.engine.run import Run
from zt.errors import TooLarge, TooMany
from zt.intent import Intent
from zt.intent.anchor import Anchor
from zt.judge import UNPROXIED, Asked, Judgement
from zt.policy import RunPolicy
from zt.runtime.models import Models
from zt.runtime.recording import Recording
from zt.runtime.telemetry import log
from zt.threads import Threads
from zt.transcript import Conversation, Entry, Reply, Tool
from zt.wire.splicing import Parts

T = TypeVar("T")

# Work on more text than this leaves the event loop, so that one run cannot stall the others.
MUCH_TEXT = 32 * 1024
_LARGE_MEMORY = 1024 * 1024
#: A reply may be code, whose characters cost this many of plain text.
_PARSING_COST = 8
#: Deciding that takes longer than this starts again, off the event loop.
_DECIDING_S = 0.005

#: Reading more than this at once takes turns with all other such work, on one thread.
HEAVY = 1024 * 1024
_heavy_work = Threads(1, "zt-heavy")

#: Past these, runs are forgotten, and are read from the database again when they next step.
_MOST_RUNS = 2_000
_IDLE_S = 600
#: After this a run's last request is let go, and so is the run if there is too much text.
_QUIET_S = 30


class _Overdue(BaseException):
    """Not an Exception, which a parser would report as its own failure."""


def _watch(deadline: float) -> None:
    if time.perf_counter() > deadline:
        raise _Overdue


def size_of(entry: Entry) -> int:
    if isinstance(entry, Tool):
        return len(entry.name) + len(entry.description) + len(entry.schema)
    return len(entry.text) + sum([len(call.arguments) for call in entry.calls])


class Unsaved(NamedTuple):
    """What a run has taken in, and the next commit is to store and to log."""

    facts: list[Fact]
    notes: list[Plant | Judgement]


class OpenRun:
    """A run's engine, with one user at a time, and with slow work kept off the event loop."""

    def __init__(self, intent: Intent, policy: RunPolicy, homes: Homes, models: Models) -> None:
        self.id = intent.run_id
        self.intent = intent
        self.policy = policy
        self.anchor = Anchor.of(intent).render()
        self.engine = Run(intent, policy, homes)
        #: How many of the stored facts the engine is known to have.
        self.loaded = 0
        #: Characters read.
        self.size = 0
        self.used = time.monotonic()
        #: A step keeps its run in memory, so forgetting that run would free nothing.
        self.steps_under_way = 0
        #: Of the last request that was answered. The next is likely to repeat most of them.
        self.last_parts = Parts()
        self.recording: Recording | None = None
        self._models = models
        self._unsaved = Unsaved([], [])
        self._stored: deque[Fact] = deque()
        self._read_since_decision = 0
        self._waiting = 0
        self._lock = asyncio.Lock()

    @property
    def text_kept(self) -> int:
        return self.size + self.last_parts.size

    def admit(self, entries: Iterable[Entry], most: float) -> list[Entry]:
        """Those that are new, provided that they leave the run within `most` characters."""
        unseen = dict.fromkeys(filterfalse(self.engine.has_seen, entries))
        new = list(filterfalse(self.engine.is_renamed, unseen))
        if new and self.size + sum(map(size_of, new)) > most:
            raise TooLarge(
                f"This run would have read more than {most} characters. "
                "Start a new run, or raise server.limits.run_memory_bytes."
            )
        return new

    async def observe(self, entries: Iterable[Entry]) -> None:
        """Take in what the model was shown, to be stored with the next commit."""
        # Tools first: whether a user's message needs screening depends on there being any.
        for _, group in groupby(entries, type):
            screen = partial(self._models.screen, memory=self.engine.memory)
            await self.apply(new=[Seen(entry, await screen(entry)) for entry in group])

    async def observe_answer(self, conversation: Conversation) -> None:
        """After `observe`, take in a last message in which the user repeats an earlier one."""
        if conversation.ends_with_user:
            await self.apply()
            await self.observe(self.engine.said_again(conversation))

    def add_stored(self, start: int, facts: Sequence[Fact]) -> None:
        """Queue the stored facts from place `start` on, so that each is applied once, in order.

        They are applied before any other work, but not yet, so as not to delay a reply.
        """
        if start <= self.loaded:
            has_seen, new = self.engine.has_seen, facts[self.loaded - start :]
            self._stored += (f for f in new if not (isinstance(f, Seen) and has_seen(f.entry)))
            self.loaded = max(self.loaded, start + len(facts))

    async def apply(self, new: Sequence[Seen] = (), *, note_plants: bool = True) -> None:
        """Bring the engine up to date with the stored facts, and then with `new` ones."""

        def work() -> None:
            while self._stored:
                # It stays queued until it is applied, so that no other step runs ahead of it.
                self._apply(self._stored[0])
                self._stored.popleft()
            for fact in new:
                if not self.engine.has_seen(fact.entry):
                    plants = self._apply(fact)
                    self._unsaved.notes.extend(plants if note_plants else ())
                    self._unsaved.facts.append(fact)

        if facts := (*self._stored, *new):
            size = sum([size_of(fact.entry) for fact in facts])
            self._read_since_decision += size
            if self._is_little(size) and not self._parses_calls(facts):
                async with self._lock:
                    work()
            else:
                await self._in_thread(work, heavy=size > HEAVY)

    async def decide(
        self,
        reply: Reply,
        granted: Callable[[Decision], Awaitable[Collection[int]]],
        asked: Asked = UNPROXIED,
        *,
        counted: bool = False,
        refused_before: int | None = None,
        judged: Judgement | None = None,
    ) -> tuple[Decision, Replied]:
        """The first stage, then grants, then the judge; and the fact, were the reply released.

        `granted` gives the places of the calls that grants cover. `judged` is an answer that the
        judge gave when the run was recorded.
        """
        engine = self.engine
        decide = partial(engine.decide, reply, counted=counted, refused_before=refused_before)
        decision = await self._first_stage(reply, decide)
        places = tuple(await granted(decision)) if decision.may_be_granted else ()
        if places:
            decision = engine.with_grants(decision, places)
        if judged and not engine.needs_judge(decision):
            judged = None
        elif not judged and (judged := await self._models.ask_judge(engine, decision, asked)):
            self._unsaved.notes.append(judged)
        if judged:
            decision = engine.settle(decision, judged)
        spends = tuple(decision.assessment.spends)
        return decision, Replied(
            reply, spends=spends, granted=places, judged=judged, counted=counted
        )

    async def record(self) -> None:
        """Bring the recording up to date. A full disk there is no reason to stop the agent."""
        if self.recording:
            await self.apply()
            try:
                await self._in_thread(self.recording.write)
            except OSError as error:
                log("recording_failed", logging.ERROR, run_id=self.id, message=error.strerror)

    async def take_unsaved(self) -> Unsaved:
        async with self._lock:
            taken, self._unsaved = self._unsaved, Unsaved([], [])
            return taken

    def give_back(self, unsaved: Unsaved) -> None:
        self._unsaved.facts[:0], self._unsaved.notes[:0] = unsaved

    @contextmanager
    def waiting(self, most: int) -> Iterator[None]:
        if self._waiting >= most:
            raise TooMany(f"{most} requests of this run are already waiting on its hold.")
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    def _apply(self, fact: Fact) -> tuple[Plant, ...]:
        if is_new := not self.engine.has_seen(fact.entry):
            self.size += size_of(fact.entry)
        if self.recording and (is_new or isinstance(fact, Replied)):
            self.recording.facts.append(fact)
        return self.engine.apply(fact)

    async def _first_stage(self, reply: Reply, decide: Callable[..., Decision]) -> Decision:
        await self.apply()
        size = self._read_since_decision + _PARSING_COST * size_of(reply.message)
        self._read_since_decision = 0
        if self._is_little(size):
            # A hundred characters of SQL can take half a second, and only parsing them shows it.
            async with self._lock:
                with suppress(_Overdue, NeedsTime):
                    deadline = time.perf_counter() + _DECIDING_S
                    return decide(partial(_watch, deadline))
        return await self._in_thread(decide, heavy=size > HEAVY)

    def _parses_calls(self, facts: Sequence[Fact]) -> bool:
        """Whether the memory will parse calls to take these in. Even a short one can be slow."""
        if self.policy.trusted_tools or self.engine.memory.suspects:
            return True
        return any(isinstance(f, Replied) and f.outcome is Outcome.REFUSED for f in facts)

    def _is_little(self, size: int) -> bool:
        return size < MUCH_TEXT and self.size < _LARGE_MEMORY

    async def _in_thread(self, work: Callable[[], T], *, heavy: bool = False) -> T:
        """Do `work` while nothing else touches the engine, unless its caller has left by then."""
        # The thread takes it to begin, and a caller that leaves takes it to call the work off.
        claim = threading.Lock()

        async def in_thread() -> Any:
            async with self._lock:
                run = _heavy_work.run if heavy else asyncio.to_thread
                return await run(lambda: claim.acquire(blocking=False) and work())

        task = asyncio.create_task(in_thread())
        try:
            # A caller that leaves cannot stop the thread, so it must not free the lock either.
            return cast(T, await asyncio.shield(task))
        finally:
            if claim.acquire(blocking=False):
                task.cancel()


class OpenRuns:
    """By token hash, least recently used first."""

    def __init__(self) -> None:
        self._runs: OrderedDict[str, OpenRun] = OrderedDict()
        self._tokens: dict[str, str] = {}

    def get(self, token_hash: str) -> OpenRun | None:
        if run := self._runs.get(token_hash):
            self._runs.move_to_end(token_hash)
            run.used = time.monotonic()
        return run

    def keep(self, token_hash: str, run: OpenRun) -> OpenRun:
        if len(self._runs) >= _MOST_RUNS:
            self.forget(next(iter(self._runs.values())).id)
        self._tokens[run.id] = token_hash
        return self._runs.setdefault(token_hash, run)

    def forget(self, run_id: str) -> None:
        self._runs.pop(self._tokens.pop(run_id, ""), None)

    def trim(self, most_text: int) -> None:
        """Let go of quiet runs' last requests, and of runs that are idle or do not fit."""
        text = sum(run.text_kept for run in self._runs.values())
        now = time.monotonic()
        for run in list(self._runs.values()):
            # The more text there is over the limit, the sooner a run counts as quiet.
            quiet_s = _QUIET_S * most_text / max(text, most_text)
            if run.steps_under_way or now - run.used < quiet_s:
                continue
            text -= run.last_parts.size
            run.last_parts = Parts()
            if text > most_text or now - run.used > _IDLE_S:
                text -= run.size
                self.forget(run.id)
