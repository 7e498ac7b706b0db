"""Where reading commands look: the server at ZT_URL, or else the local database."""

import os
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from zt.cli.remote import Remote
from zt.home import Home
from zt.jsontext import Json


class Records(Protocol):
    def runs(self, **query: Any) -> Json: ...
    def run(self, name: str) -> Json: ...
    def events(self, name: str, **query: Any) -> Json: ...
    def evidence(self, name: str) -> Json: ...
    def export(self, name: str) -> Iterator[bytes]: ...
    def holds(self, **query: Any) -> Json: ...
    def hold(self, hold_id: str) -> Json: ...
    def grants(self, **query: Any) -> Json: ...
    def tokens(self) -> Json: ...


class ServedRecords:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def runs(self, **query: Any) -> Json:
        return self._remote.get("runs", **query)

    def run(self, name: str) -> Json:
        return self._remote.get("runs", name)

    def events(self, name: str, **query: Any) -> Json:
        return self._remote.get("runs", name, "events", **query)

    def evidence(self, name: str) -> Json:
        return self._remote.get("runs", name, "evidence")

    def export(self, name: str) -> Iterator[bytes]:
        return self._remote.pieces("runs", name, "export")

    def holds(self, **query: Any) -> Json:
        return self._remote.get("holds", **query)

    def hold(self, hold_id: str) -> Json:
        return self._remote.get("holds", hold_id)

    def grants(self, **query: Any) -> Json:
        return self._remote.get("grants", **query)

    def tokens(self) -> Json:
        return self._remote.get("tokens")


def open_records() -> Records:
    if os.environ.get("ZT_URL"):
        return ServedRecords(Remote.from_environment())
    from zt.cli.local import LocalRecords  # SQLAlchemy is slow to import

    return LocalRecords(Home.from_environment(os.environ))


def every(kind: str, fetch: Callable[..., Json], *args: str, **query: Any) -> Iterator[Json]:
    """The items of a paged list, such as `every("events", records.events, run_id)`."""
    while True:
        page = fetch(*args, **query)
        yield from page[kind]
        if page["next"] is None:
            return
        query["after"] = page["next"]
