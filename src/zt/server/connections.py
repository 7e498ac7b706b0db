"""Closing connections whose request never finishes arriving. uvicorn would wait for good."""

import asyncio
import time
from collections.abc import Iterable

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_ARRIVAL_S = 15
#: A large body gets a second more for each so many bytes of it that have come.
_SLOWEST_RATE = 32 * 1024
#: When there is no room, a connection that has been silent this long can be closed.
_QUIET_S = 0.5


class TimedConnection(HttpToolsProtocol):
    #: By when the request that is on its way must be whole. None between requests.
    due: float | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.heard = time.monotonic()
        self.due = self.heard + _ARRIVAL_S

    def data_received(self, data: bytes) -> None:
        self.heard = time.monotonic()
        # Any byte stops uvicorn's own idle timer, even one that begins no request.
        if not self.due and self.cycle and self.cycle.response_complete:
            self.due = self.heard + _ARRIVAL_S
        self.due = self.due and self.due + len(data) / _SLOWEST_RATE
        super().data_received(data)

    def on_message_begin(self) -> None:
        self.due = self.due or time.monotonic() + _ARRIVAL_S
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self.due = None
        super().on_message_complete()


def close_quietest(connections: Iterable[object]) -> None:
    """Make room, by closing some of those that have no whole request waiting for its answer."""
    since = time.monotonic() - _QUIET_S
    quiet = [c for c in connections if isinstance(c, TimedConnection) and c.heard < since]
    idle = [each for each in quiet if each.due or each.cycle.response_complete]
    for each in sorted(idle, key=lambda each: each.heard)[: len(idle) // 8 + 32]:
        each.transport.close()


def close_overdue(connections: Iterable[object]) -> None:
    now = time.monotonic()
    for connection in list(connections):
        if isinstance(connection, TimedConnection) and connection.due and connection.due < now:
            connection.transport.abort()
