"""Closing connections whose request never finishes arriving. uvicorn would wait for good."""

import asyncio
import time
from collections.abc import Iterable

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_ARRIVAL_S = 15
#: A large body gets a second more for each so many bytes of it that have come.
_SLOWEST_RATE = 32 * 1024


class TimedConnection(HttpToolsProtocol):
    #: By when the request that is on its way must be whole. None between requests.
    due: float | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.due = time.monotonic() + _ARRIVAL_S

    def data_received(self, data: bytes) -> None:
        # Any byte stops uvicorn's own idle timer, even one that begins no request.
        if not self.due and self.cycle and self.cycle.response_complete:
            self.due = time.monotonic() + _ARRIVAL_S
        self.due = self.due and self.due + len(data) / _SLOWEST_RATE
        super().data_received(data)

    def on_message_begin(self) -> None:
        self.due = self.due or time.monotonic() + _ARRIVAL_S
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self.due = None
        super().on_message_complete()


def close_overdue(connections: Iterable[object]) -> None:
    now = time.monotonic()
    for connection in list(connections):
        if isinstance(connection, TimedConnection) and connection.due and connection.due < now:
            connection.transport.abort()
