"""Connections and transactions. All that differs between SQLite and PostgreSQL is in `engine`."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from zt.audit.keys import SigningKey
from zt.errors import Unavailable
from zt.store.engine import begin_snapshot, begin_write, is_local, why

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_BATCH = 64


class Transaction(NamedTuple):
    sql: Connection
    key: SigningKey
    now: float


class _Job(NamedTuple):
    run_id: str
    work: Callable[[Transaction], Any]
    result: asyncio.Future[Any]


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
    """One thread writes. Jobs that arrive while it syncs share the next commit."""

    def __init__(self, engine: Engine, key: SigningKey) -> None:
        self.engine = engine
        self.key = key
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._readers = ThreadPoolExecutor(_READERS, "zt-read")
        # A local connection cannot be lost, so it is kept, and a step is spared the pool.
        self._kept = ExitStack()
        self._at_hand: Connection | None = None
        self._for_writing: Callable[[], AbstractContextManager[Connection]] = engine.connect
        if is_local(engine):
            self._at_hand = self._kept.enter_context(engine.connect())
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

        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def glance(self, query: Callable[[Connection, str], T], key: str) -> T:
        """For one statement that finds one row, where a thread could cost more than the read."""
        if not self._at_hand:
            return await self.read(query, key)
        try:
            return query(self._at_hand, key)
        except SQLAlchemyError as error:
            raise _unavailable(error) from None

    async def write(self, work: Callable[[Transaction], T], run_id: str = "") -> T:
        """Returns once `work` is durable. It may be run again, so it must change only the database.

        `run_id` names the run that it locks, if any.
        """
        job = _Job(run_id, work, asyncio.get_running_loop().create_future())
        self._jobs.put(job)
        result: T = await job.result
        return result

    def close(self) -> None:
        self._jobs.put(None)
        self._writer.join()
        self._readers.shutdown()
        self._kept.close()
        self.engine.dispose()

    def _write_all(self) -> None:
        while True:
            taken = [self._jobs.get()]
            while len(taken) < _BATCH and not self._jobs.empty():
                taken.append(self._jobs.get())
            jobs = [job for job in taken if job and not job.result.cancelled()]
            # Replicas cannot deadlock if they lock runs in the same order, and a job that locks
            # something else commits alone.
            ordered = sorted((job for job in jobs if job.run_id), key=lambda job: job.run_id)
            for batch in (ordered, *([job] for job in jobs if not job.run_id)):
                while batch:
                    batch = self._commit(batch)
            if None in taken:
                return

    def _commit(self, batch: list[_Job]) -> list[_Job]:
        """Settle the whole batch, or else the job that spoils it. Returns those to try again."""
        results = []
        running = None
        try:
            with self._for_writing() as sql, sql.begin():
                begin_write(sql)
                for running in batch:
                    results.append(running.work(Transaction(sql, self.key, time.time())))
                running = None
        except Exception as error:
            failure = _unavailable(error) if isinstance(error, SQLAlchemyError) else error
            failed = [running] if running else batch
            _report(failed, asyncio.Future.set_exception, [failure] * len(failed))
            return [job for job in batch if running and job is not running]
        _report(batch, asyncio.Future.set_result, results)
        return []


def _report(
    jobs: list[_Job], settle: Callable[[asyncio.Future[Any], Any], None], outcomes: list[Any]
) -> None:
    def on_the_loop() -> None:
        for job, outcome in zip(jobs, outcomes, strict=True):
            if not job.result.cancelled():
                settle(job.result, outcome)

    # The loop may have closed, and then nobody is left to tell.
    with suppress(RuntimeError):
        jobs[0].result.get_loop().call_soon_threadsafe(on_the_loop)
