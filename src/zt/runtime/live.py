"""The runs that this server has in memory. The database is the truth; this saves rereading it."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import filterfalse
from typing import TypeVar

from zt.audit.events import Draft
from zt.detect.memory import Memory
from zt.detect.risk import Plant
from zt.effects import Homes
from zt.engine.assess import assess
from zt.engine.assessment import Assessment
from zt.errors import TooLarge, TooMany
from zt.intent.anchor import Anchor
from zt.rules.rulebook import Rulebook
from zt.store.readings import Reading
from zt.store.runs import SealedRun
from zt.transcript import Entry, Reply, Tool
from zt.wire.splicing import Parts

T = TypeVar("T")

# Work on more text than this leaves the event loop, so that one run cannot stall the others.
MUCH_TEXT = 32 * 1024
_LARGE_MEMORY = 1024 * 1024
#: A reply may be code, whose characters cost this many of plain text.
_PARSING_COST = 8
#: Parsing that takes longer than this starts again, off the event loop.
_PARSING_S = 0.005

_MOST_RUNS = 10_000
_MOST_TEXT = 512 * 1024 * 1024
_IDLE_S = 600


class _Overdue(BaseException):
    """Not an Exception, which a parser would report as its own failure."""


def _watch(deadline: float) -> None:
    if time.perf_counter() > deadline:
        raise _Overdue


def size_of(entry: Entry) -> int:
    if isinstance(entry, Tool):
        return len(entry.name) + len(entry.description) + len(entry.schema)
    size = len(entry.text)
    for call in entry.calls:
        size += len(call.arguments)
    return size


def size_of_all(readings: Iterable[Reading]) -> int:
    return sum([size_of(reading.entry) for reading in readings])


class LiveRun:
    def __init__(self, sealed: SealedRun, homes: Homes) -> None:
        self.id = sealed.intent.run_id
        self.intent = sealed.intent
        self.policy = sealed.policy
        self.anchor = Anchor.of(sealed.intent).render()
        self.rulebook = Rulebook(sealed.intent, sealed.policy, homes)
        self.memory = Memory(sealed.intent, sealed.policy)
        #: Ids of released replies, which alone a request may build on.
        self.released_ids: set[str] = set()
        #: How many of the stored readings the memory is known to hold.
        self.loaded = 0
        #: Characters read.
        self.size = 0
        self.used = time.monotonic()
        #: Of the last request that was answered. The next is likely to repeat most of them.
        self.last_parts = Parts()
        self._seen: set[Entry] = set()
        self._unsaved: list[Reading] = []
        self._notes: list[Draft] = []
        self._released: deque[Reading] = deque()
        self._unassessed = 0
        self._waiting = 0
        self._lock = asyncio.Lock()

    @property
    def text_kept(self) -> int:
        return self.size + self.last_parts.size

    def admit(self, entries: Iterable[Entry], most: int) -> list[Entry]:
        """Those that are new, provided that they leave the run within `most` characters."""
        new = list(dict.fromkeys(filterfalse(self._seen.__contains__, entries)))
        if new and self.size + sum(map(size_of, new)) > most:
            raise TooLarge(
                f"This run would have read more than {most} characters. "
                "Start a new run, or raise server.limits.run_memory_bytes."
            )
        return new

    async def restore(self, readings: list[Reading]) -> None:
        """Take in readings that are already stored."""
        await self._read(readings, lambda reading, plants: None)

    def released(self, reply: Reading) -> None:
        """A stored reply is on its way to the agent. It is read later, so as not to delay it."""
        self.released_ids.update(reply.ids)
        self._released.append(reply)

    async def read_released(self) -> None:
        """Take in the replies that have gone out, at best while the agent is acting on them."""
        if self._released:
            await self.restore([])

    async def learn(self, readings: list[Reading], note: Callable[[Plant], Draft]) -> None:
        """Take in new readings, to be stored with the next decision."""

        def keep(reading: Reading, plants: tuple[Plant, ...]) -> None:
            self._unsaved.append(reading)
            self._notes.extend(map(note, plants))

        await self._read(readings, keep)

    async def assess(self, reply: Reply) -> Assessment:
        await self.read_released()
        size, self._unassessed = self._unassessed + _PARSING_COST * size_of(reply.message), 0
        work = partial(assess, self.rulebook, self.memory, reply)
        if self._is_little(size):
            # A hundred characters of SQL can take half a second, and only parsing them shows it.
            async with self._lock:
                with suppress(_Overdue):
                    return work(partial(_watch, time.perf_counter() + _PARSING_S))
        return await self._in_thread(work)

    def note(self, draft: Draft) -> None:
        self._notes.append(draft)

    async def take_unsaved(self) -> tuple[tuple[Reading, ...], tuple[Draft, ...]]:
        async with self._lock:
            taken = tuple(self._unsaved), tuple(self._notes)
            self._unsaved, self._notes = [], []
            return taken

    def give_back(self, readings: tuple[Reading, ...], notes: tuple[Draft, ...]) -> None:
        self._unsaved[:0], self._notes[:0] = readings, notes

    @contextmanager
    def waiting(self, most: int) -> Iterator[None]:
        if self._waiting >= most:
            raise TooMany(f"{most} requests of this run are already waiting on its hold.")
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def _read(
        self, readings: list[Reading], keep: Callable[[Reading, tuple[Plant, ...]], None]
    ) -> None:
        def work() -> None:
            while self._released:
                self._take(self._released.popleft())
            for reading in readings:
                if (plants := self._take(reading)) is not None:
                    keep(reading, plants)

        if self._released or readings:
            size = size_of_all((*self._released, *readings))
            self._unassessed += size
            if self._is_little(size):
                async with self._lock:
                    work()
            else:
                await self._in_thread(work)

    def _take(self, reading: Reading) -> tuple[Plant, ...] | None:
        """The plants in a reading, or None if it is not new."""
        self.released_ids.update(reading.ids)
        if reading.entry in self._seen:
            return None
        plants = self.memory.read(reading.entry, reading.wording)
        self._seen.add(reading.entry)
        self.size += size_of(reading.entry)
        return plants

    def _is_little(self, size: int) -> bool:
        return size < MUCH_TEXT and self.size < _LARGE_MEMORY

    async def _in_thread(self, work: Callable[[], T]) -> T:
        """Do `work` while nothing else touches the memory."""

        async def in_thread() -> T:
            async with self._lock:
                return await asyncio.to_thread(work)

        # A caller that leaves cannot stop the thread, so it must not free the lock either.
        return await asyncio.shield(in_thread())


class LiveRuns:
    """By token hash, least recently used first."""

    def __init__(self) -> None:
        self._runs: OrderedDict[str, LiveRun] = OrderedDict()
        self._tokens: dict[str, str] = {}

    def get(self, token_hash: str) -> LiveRun | None:
        if run := self._runs.get(token_hash):
            self._runs.move_to_end(token_hash)
            run.used = time.monotonic()
        return run

    def keep(self, token_hash: str, run: LiveRun) -> LiveRun:
        self._tokens[run.id] = token_hash
        return self._runs.setdefault(token_hash, run)

    def forget(self, run_id: str) -> None:
        self._runs.pop(self._tokens.pop(run_id, ""), None)

    def trim(self) -> None:
        text = sum(run.text_kept for run in self._runs.values())
        stale = time.monotonic() - _IDLE_S
        for run in list(self._runs.values()):
            if len(self._runs) <= _MOST_RUNS and text <= _MOST_TEXT and run.used > stale:
                return
            text -= run.text_kept
            self.forget(run.id)
