"""Connections and transactions. All that differs between SQLite and PostgreSQL is in `engine`."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from zt.audit.keys import SigningKey
from zt.errors import Unavailable
from zt.store.engine import begin_snapshot, begin_write, why

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 4
_BATCH = 64


@dataclass(frozen=True, slots=True)
class Transaction:
    sql: Connection
    key: SigningKey
    now: float


@dataclass(frozen=True, slots=True)
class _Job:
    run_id: str
    work: Callable[[Transaction], Any]
    result: Future[Any] = field(default_factory=Future)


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
        self._writer = threading.Thread(target=self._write_all, name="zt-write", daemon=True)
        self._writer.start()

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def work() -> T:
            with snapshot(self.engine) as sql:
                return query(sql, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def write(self, work: Callable[[Transaction], T], run_id: str = "") -> T:
        """Returns once `work` is durable. It may be run again, so it must change only the database.

        `run_id` names the run that it locks, if any.
        """
        job = _Job(run_id, work)
        self._jobs.put(job)
        result: T = await asyncio.wrap_future(job.result)
        return result

    def close(self) -> None:
        self._jobs.put(None)
        self._writer.join()
        self._readers.shutdown()
        self.engine.dispose()

    def _write_all(self) -> None:
        while True:
            taken = [self._jobs.get()]
            while len(taken) < _BATCH and not self._jobs.empty():
                taken.append(self._jobs.get())
            batch = [job for job in taken if job and job.result.set_running_or_notify_cancel()]
            # Replicas that lock runs in the same order cannot deadlock on them.
            batch.sort(key=lambda job: job.run_id)
            while batch:
                batch = self._commit(batch)
            if None in taken:
                return

    def _commit(self, batch: list[_Job]) -> list[_Job]:
        """Settle the whole batch, or else the job that spoils it. Returns those to try again."""
        results = []
        running = None
        try:
            with self.engine.connect() as sql:
                begin_write(sql)
                for running in batch:
                    results.append(running.work(Transaction(sql, self.key, time.time())))
                running = None
                sql.commit()
        except Exception as error:
            failure = _unavailable(error) if isinstance(error, SQLAlchemyError) else error
            for job in [running] if running else batch:
                job.result.set_exception(failure)
            return [job for job in batch if not job.result.done()]
        for job, result in zip(batch, results, strict=True):
            job.result.set_result(result)
        return []
