"""Several processes behind one port: starting them, replacing them and stopping them."""

import gc
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, MutableSequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from mmap import mmap
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from zt.errors import Unavailable, ZtError
from zt.runtime.telemetry import Metrics, log, log_failure

_STOP_SIGNALS = signal.SIGTERM, signal.SIGINT
#: The pause after a worker that could not start, as when the database is down.
_RETRY_S = 1


@dataclass(frozen=True, slots=True)
class Worker:
    """One of a server's processes. The defaults are for a server that has no other."""

    listener: socket.socket
    number: int = 0
    #: By worker: connections, requests in flight, and their bytes. Each writes only its own.
    connections: MutableSequence[int] = field(default_factory=lambda: [0])
    requests: MutableSequence[int] = field(default_factory=lambda: [0])
    sizes: MutableSequence[int] = field(default_factory=lambda: [0])
    #: For a worker that has finished serving. It is true for one of those that stop together.
    is_last: Callable[[], bool] = lambda: True


class _Presence:
    """A shared lock on the workers' folder. The system frees it if the worker is killed."""

    def __init__(self, folder: str) -> None:
        import fcntl

        self._descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(self._descriptor, fcntl.LOCK_SH)

    def leave(self) -> bool:
        """Whether no other worker is left."""
        import fcntl

        fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        with suppress(BlockingIOError):
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False


class Supervisor:
    """It serves nothing and opens no database, so that a worker can be forked at any time.

    Whatever is loaded before `run` is shared by the workers.
    """

    def __init__(
        self,
        count: int,
        listener: socket.socket,
        serve: Callable[[Worker, Callable[[], None]], None],
        stop_s: float,
    ) -> None:
        """`serve` says when it is ready, and has `stop_s` to return after SIGTERM."""
        self._count, self._listener, self._serve, self._stop_s = count, listener, serve, stop_s
        self._loads: list[Any] = [memoryview(mmap(-1, 8 * count)).cast("q") for _ in range(3)]
        self._processes: dict[int, BaseProcess] = {}
        #: The workers that are starting. Each sends None once it is ready, or else its error.
        self._reports: dict[int, Connection] = {}
        #: When each missing worker is to be started.
        self._due: dict[int, float] = {}
        self._stopping = self._announced = False

    def run(self, on_ready: Callable[[], None]) -> None:
        """Until a signal. Raises the error of a worker that fails before all have been ready."""
        with ExitStack() as stack:
            self._folder = tempfile.mkdtemp(prefix="zt-workers-")
            stack.callback(shutil.rmtree, self._folder, ignore_errors=True)
            # Nothing is ever written to it: its end tells the workers that this process has gone.
            self._lifeline = os.pipe()
            for number in _STOP_SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
            stack.callback(self._stop_all)
            # A collection would write to every shared page, and so copy it.
            gc.collect()
            gc.freeze()
            # The first starts alone, to migrate the database and to make the key and the token.
            for numbers in ([0], range(1, self._count)):
                self._due = dict.fromkeys(numbers, 0)
                while (self._due or self._reports) and not self._stopping:
                    self._tend()
            if not self._stopping:
                self._announced = True
                on_ready()
            while not self._stopping:
                self._tend()

    def _on_signal(self, *_: object) -> None:
        self._stopping = True

    def _tend(self) -> None:
        for number in [number for number, at in self._due.items() if at <= time.monotonic()]:
            self._start(number)
        wait([*self._reports.values(), *(each.sentinel for each in self._processes.values())], 0.1)
        for number, process in list(self._processes.items()):
            if self._stopping:
                return
            if number in self._reports:
                if self._reports[number].poll():
                    self._take_report(number)
            elif not process.is_alive():
                log("worker_ended", logging.ERROR, pid=process.pid, status=process.exitcode)
                self._replace(number, 0)

    def _start(self, number: int) -> None:
        report, sender = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("fork").Process(
            target=self._work, args=(number, sender)
        )
        # A signal must wait until the worker no longer has this process's handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            process.start()
        except OSError as error:
            self._failed(number, Unavailable(f"cannot start a worker: {error.strerror}"))
        else:
            self._processes[number], self._reports[number] = process, report
            del self._due[number]
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            sender.close()

    def _take_report(self, number: int) -> None:
        with self._reports.pop(number) as report:
            try:
                error = report.recv()
            except EOFError:
                error = Unavailable("a worker ended while it was starting. The log may say why.")
        if error:
            self._failed(number, error)
        else:
            log("worker_ready", worker=number, pid=self._processes[number].pid)

    def _failed(self, number: int, error: ZtError) -> None:
        if not self._announced:
            raise error
        log_failure("worker_failed", error)
        self._replace(number, _RETRY_S)

    def _replace(self, number: int, after_s: float) -> None:
        if process := self._processes.pop(number, None):
            process.kill()
            process.join()
        for load in self._loads:
            load[number] = 0
        self._due[number] = time.monotonic() + after_s

    def _stop_all(self) -> None:
        self._listener.close()
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + self._stop_s
        for process in self._processes.values():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()

    def _work(self, number: int, report: Connection) -> None:
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        os.close(self._lifeline[1])
        watcher = threading.Thread(target=_end_with_parent, args=self._lifeline[:1], daemon=True)
        watcher.start()
        presence = _Presence(self._folder)
        Metrics.share(self._folder, number)
        connections, requests, sizes = self._loads
        worker = Worker(self._listener, number, connections, requests, sizes, presence.leave)
        try:
            self._serve(worker, lambda: report.send(None))
        except ZtError as error:
            report.send(error)
        except Exception as error:
            log_failure("worker_failed", error)
        if not watcher.is_alive() and presence.leave():
            shutil.rmtree(self._folder, ignore_errors=True)


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
