"""The requests in flight: how many a server takes, and breaking them off."""

import sys
from contextlib import suppress

from zt.errors import RunClosed, Unavailable, ZtError
from zt.policy.file import Limits
from zt.server.http import LARGE
from zt.server.responder import Responder
from zt.server.workers import Worker
from zt.store import runs
from zt.store.database import Database

#: For the database, the log and the like; and for operators, and turning agents away.
_OWN_FILES, _SPARE_CONNECTIONS = 80, 48
_MOST_FILES = 65_536


def _raised_file_limit() -> int:
    """The usual soft limit of 1,024 is too low for a server, which may raise it by itself."""
    if sys.platform == "win32":
        return _MOST_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS takes no more than 10,240 where the hard limit is infinite.
    wanted = max(soft, 10_240 if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        return wanted
    return soft


class Capacity:
    """The policy's limits are for all workers together. Each has its own limit on open files."""

    def __init__(self, limits: Limits, database: Database, worker: Worker) -> None:
        self._database = database
        self._worker = worker
        self._files = _raised_file_limit()
        # Each takes a connection from its agent, and one to the provider.
        self._most_here = max((self._files - _OWN_FILES - _SPARE_CONNECTIONS) // 2, 1)
        self._most = limits.requests_in_flight
        to_providers = min(self._most, self._most_here)
        self.most_connections = max(self._files - _OWN_FILES - to_providers, 2)
        self._largest = limits.body_bytes
        self._most_bytes = max(limits.bytes_in_flight, limits.body_bytes)
        self._in_flight: set[Responder] = set()
        self._sizes: dict[Responder, int] = {}

    def check(self) -> None:
        """Raises Unavailable if some request would now be turned away."""
        self._check_count()
        self._check_bytes(self._largest)

    def enter(self, responder: Responder) -> None:
        self._check_count()
        self._in_flight.add(responder)
        self._worker.requests[self._worker.number] = len(self._in_flight)

    def reserve(self, responder: Responder, size: int) -> None:
        """Only large bodies count, so that they cannot crowd out ordinary steps."""
        if size > LARGE and (more := size - self._sizes.get(responder, 0)) > 0:
            self._check_bytes(more)
            self._sizes[responder] = size
            self._worker.sizes[self._worker.number] += more

    def leave(self, responder: Responder) -> None:
        self._in_flight.discard(responder)
        self._worker.requests[self._worker.number] = len(self._in_flight)
        self._worker.sizes[self._worker.number] -= self._sizes.pop(responder, 0)

    async def break_off_closed(self) -> None:
        """A run can be closed on any replica while its provider is still at work."""
        if slow := {each: each.run_id for each in self._in_flight if each.is_slow}:
            closed = await self._database.read(runs.closed_among, set(slow.values()))
            for responder, run_id in slow.items():
                if run_id in closed:
                    responder.break_off(RunClosed(run_id, closed[run_id]))

    def break_off_all(self, error: ZtError) -> None:
        for responder in self._in_flight:
            responder.break_off(error)

    def _check_count(self) -> None:
        if sum(self._worker.requests) >= self._most:
            raise _busy(f"{self._most} requests", "server.limits.requests_in_flight")
        if len(self._in_flight) >= self._most_here:
            setting = f"the limit of {self._files} open files (ulimit -n)"
            raise _busy(f"{self._most_here} requests", setting)

    def _check_bytes(self, more: int) -> None:
        if sum(self._worker.sizes) + more > self._most_bytes:
            raise _busy("all the large requests that fit", "server.limits.bytes_in_flight")


def _busy(what: str, setting: str) -> Unavailable:
    return Unavailable(f"zt is at capacity, with {what} in flight. Try again, or raise {setting}.")
