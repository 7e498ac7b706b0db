"""Threads that take work in turn from the event loop."""

import asyncio
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Unlike the standard pool's, these do not keep a process alive when their work is stuck."""

    def __init__(self, count: int, name: str) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]
        self._jobs = queue.SimpleQueue()
        self._count, self._name, self._started = count, name, 0

    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Work whose future is done by the time that its turn comes is dropped."""
        if self._started < self._count:
            self._started += 1
            threading.Thread(target=self._work, name=self._name, daemon=True).start()
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put((work, result))
        return result

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            _do(*job)
            del job  # It may hold a large input, and the next may be long in coming.


def _do(work: Callable[[], Any], result: asyncio.Future[Any]) -> None:
    if not result.done():
        try:
            outcome = work()
        except Exception as error:
            outcome = error
        settle_from_thread([result], [outcome])


def settle(futures: list[asyncio.Future[Any]], outcomes: list[Any]) -> None:
    """An outcome that is an exception is raised to whoever waits."""
    for future, outcome in zip(futures, outcomes, strict=True):
        if not future.done():
            (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)


def settle_from_thread(futures: list[asyncio.Future[Any]], outcomes: list[Any]) -> None:
    # The loop may have closed, and then nobody is left to tell.
    with suppress(RuntimeError):
        futures[0].get_loop().call_soon_threadsafe(settle, futures, outcomes)
