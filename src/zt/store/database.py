"""Connections and transactions. All that differs between SQLite and PostgreSQL is in `engine`."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from zt.audit.keys import SigningKey
from zt.errors import Unavailable
from zt.store.engine import (
    LOCK_WAIT_S,
    begin_snapshot,
    begin_write,
    is_local,
    keep_brief,
    met_a_lock,
    why,
)
from zt.store.prepared import on_the_driver
from zt.store.watchdog import Watchdog
from zt.threads import Threads, settle, settle_from_thread

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_BATCH = 64
#: The writer serves every run, so it waits only this long for a row, and leaves the job to others.
_ROW_WAIT_S, _ROW_WAITERS = 0.05, 4
#: While syncs take this long on average, the event loop leaves them to the thread for a time.
_SLOW_SYNC_S, _LEFT_FOR_S = 0.005, 30
#: Only the thread's commits empty the WAL, so it gets one brief job in every so many.
_BRIEF_IN_A_ROW = 100
#: Another worker's commit is soon over. The thread could wait for it, but it would then keep the
#: lock for long itself, since it has to share the interpreter with the event loop.
_RETRY_S, _RETRIES = 0.001, 20


class Transaction(NamedTuple):
    sql: Connection
    key: SigningKey
    now: float


class _Job(NamedTuple):
    run_id: str
    work: Callable[[Transaction], Any]
    result: asyncio.Future[Any]


class _RowLocked(Exception):
    pass


def _unavailable(error: SQLAlchemyError) -> Unavailable:
    return Unavailable(f"zt's database is unavailable ({why(error)}). Nothing was released.")


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """A connection on which every read sees the same moment."""
    try:
        with engine.connect() as sql:
            begin_snapshot(sql)
            yield sql
    except SQLAlchemyError as error:
        raise _unavailable(error) from None


class Database:
    """Jobs that are ready together share a commit. Any but a brief one is made on one thread."""

    def __init__(self, engine: Engine, key: SigningKey) -> None:
        self.engine = engine
        self.key = key
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._readers = Threads(_READERS, "zt-read")
        self._row_waiters = Threads(_ROW_WAITERS, "zt-wait")
        self.watchdog = Watchdog(engine)
        self._brief: list[_Job] = []
        #: Jobs that the thread has yet to settle.
        self._handed_over = 0
        #: Brief jobs that the event loop has committed since it last left one to the thread.
        self._in_a_row = 0
        self._sync_s = self._slow_until = 0.0
        # A local connection cannot be lost, so it is kept, and a step is spared the pool.
        self._kept = ExitStack()
        self._at_hand: Connection | None = None
        self._for_writing: Callable[[], AbstractContextManager[Connection]] = engine.connect
        if is_local(engine):
            self._at_hand = self._kept.enter_context(engine.connect())
            keep_brief(self._at_hand)
            kept = self._kept.enter_context(engine.connect())
            self._for_writing = lambda: nullcontext(kept)
        self._writer = threading.Thread(target=self._write_all, name="zt-write", daemon=True)
        self._writer.start()

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def work() -> T:
            with snapshot(self.engine) as sql:
                return query(sql, *args, **kwargs)

        return await self.watchdog.watch(self._readers.run(work))

    async def read_row(self, query: Callable[[Connection, str], T], key: str) -> T:
        """For one statement that finds one row, where a thread could cost more than the read."""
        if self._at_hand:
            try:
                return query(self._at_hand, key)
            except SQLAlchemyError:
                pass  # It may only have had to wait, which a thread can.
        return await self.read(query, key)

    async def write(self, work: Callable[[Transaction], T], run_id: str = "") -> T:
        """Returns once `work` is durable. It may be run again, so it must change only the database.

        `run_id` names the run that it locks, if any.
        """
        result = self.watchdog.watch(asyncio.get_running_loop().create_future())
        self._hand_over([_Job(run_id, work, result)])
        try:
            return cast(T, await result)
        except _RowLocked:
            alone = partial(self._write_alone, work, time.monotonic() + LOCK_WAIT_S)
            return await self.watchdog.watch(self._row_waiters.run(alone))

    async def write_brief(self, work: Callable[[Transaction], T], run_id: str) -> T:
        """The same for a few small rows, where a thread could cost more than the write."""
        if not self._at_hand or time.monotonic() < self._slow_until:
            return await self.write(work, run_id)
        loop = asyncio.get_running_loop()
        # The thread's jobs, which may be halts, go first.
        if not self._brief and not self._handed_over:
            loop.call_soon(self._write_here)
        self._brief.append(job := _Job(run_id, work, loop.create_future()))
        result: T = await job.result
        return result

    def close(self) -> None:
        self._jobs.put(None)
        for threads in (self._readers, self._row_waiters, self.watchdog):
            threads.close()
        self._writer.join(0 if self.watchdog.silent else 2 * LOCK_WAIT_S)
        if not self._writer.is_alive():
            self._kept.close()
            self.engine.dispose()

    def _write_alone(self, work: Callable[[Transaction], T], deadline: float) -> T:
        try:
            with self.engine.begin() as sql:
                begin_write(sql, max(deadline - time.monotonic(), _ROW_WAIT_S))
                return work(Transaction(sql, self.key, time.time()))
        except SQLAlchemyError as error:
            raise _unavailable(error) from None

    def _hand_over(self, jobs: list[_Job]) -> None:
        for job in jobs:
            self._handed_over += 1
            job.result.add_done_callback(self._handed_back)
            self._jobs.put(job)

    def _handed_back(self, result: asyncio.Future[Any]) -> None:
        self._handed_over -= 1
        if self._brief:
            result.get_loop().call_soon(self._write_here)

    def _write_here(self, retries: int = _RETRIES) -> None:
        batch, self._brief = [job for job in self._brief if not job.result.done()], []
        if not (batch and (sql := self._at_hand)):
            return
        if self._handed_over:
            self._hand_over(batch)
            return
        if self._in_a_row > _BRIEF_IN_A_ROW:
            self._in_a_row, self._brief = 0, batch[1:]
            self._hand_over(batch[:1])
            return
        try:
            begin_write(sql)
        except SQLAlchemyError:
            if retries:
                self._brief = batch
                asyncio.get_running_loop().call_later(_RETRY_S, self._write_here, retries - 1)
            else:
                self._hand_over(batch)
            return
        self._in_a_row += len(batch)
        try:
            results = [job.work(Transaction(sql, self.key, time.time())) for job in batch]
        except Exception:
            # The thread finds the job that is at fault.
            self._hand_over(batch)
        else:
            self._sync_here(sql, batch, results)
        finally:
            sql.connection.rollback()

    def _sync_here(self, sql: Connection, batch: list[_Job], results: list[Any]) -> None:
        began = time.monotonic()
        try:
            on_the_driver(sql, "COMMIT", {})
        except SQLAlchemyError as error:
            settle(_results(batch), [_unavailable(error)] * len(batch))
        else:
            settle(_results(batch), results)
        now = time.monotonic()
        self._sync_s += (now - began - self._sync_s) / 16
        if self._sync_s > _SLOW_SYNC_S:
            self._sync_s, self._slow_until = 0.0, now + _LEFT_FOR_S

    def _write_all(self) -> None:
        while True:
            taken = [self._jobs.get()]
            while len(taken) < _BATCH and not self._jobs.empty():
                taken.append(self._jobs.get())
            jobs = [job for job in taken if job and not job.result.done()]
            # Replicas cannot deadlock if they lock runs in the same order, and a job that locks
            # something else commits alone.
            ordered = sorted((job for job in jobs if job.run_id), key=lambda job: job.run_id)
            batches = [ordered, *([job] for job in jobs if not job.run_id)]
            try:
                while batches:
                    batch = batches[0]
                    batches[:1] = [again] if batch and (again := self._commit(batch)) else []
            except SQLAlchemyError as error:
                # The database is at fault, and each of the rest would wait as long to learn it.
                taken += (late := [self._jobs.get() for _ in range(self._jobs.qsize())])
                left = [*chain.from_iterable(batches), *filter(None, late)]
                settle_from_thread(_results(left), [_unavailable(error)] * len(left))
            if None in taken:
                return

    def _commit(self, batch: list[_Job]) -> list[_Job]:
        """Settle the whole batch, or else the job that spoils it. Returns those to try again."""
        results = []
        running = None
        try:
            with self._for_writing() as sql, sql.begin():
                begin_write(sql, _ROW_WAIT_S)
                for running in batch:
                    results.append(running.work(Transaction(sql, self.key, time.time())))
                running = None
        except Exception as error:
            if not running and isinstance(error, SQLAlchemyError):
                raise
            failed, failure = [running] if running else batch, error
            if running and met_a_lock(error):
                failed, failure = [j for j in batch if j.run_id == running.run_id], _RowLocked()
            elif isinstance(error, SQLAlchemyError):
                failure = _unavailable(error)
            settle_from_thread(_results(failed), [failure] * len(failed))
            return [job for job in batch if job not in failed]
        settle_from_thread(_results(batch), results)
        return []


def _results(jobs: list[_Job]) -> list[asyncio.Future[Any]]:
    return [job.result for job in jobs]
