"""For commands that need no server: the one at ZT_URL, or else the local database."""

import os
from collections.abc import Iterator
from typing import Any, Protocol

from zt.cli.remote import Remote
from zt.jsontext import Json


class Records(Protocol):
    """Paths are those of the operator's API."""

    def get(self, *path: str, **query: Any) -> Json: ...
    def post(self, *path: str, body: Json | None = None, **query: Any) -> Json: ...
    def export(self, run: str) -> Iterator[bytes]: ...


def open_records() -> Records:
    if os.environ.get("ZT_URL"):
        return Remote.from_environment()
    from zt.cli.local import LocalRecords  # SQLAlchemy is slow to import

    return LocalRecords()


def every(records: Records, *path: str, **query: Any) -> Iterator[Json]:
    """The items of a paged list, such as `every(records, "runs", run_id, "events")`."""
    while True:
        page = records.get(*path, **query)
        yield from page[path[-1]]
        if page["next"] is None:
            return
        query["after"] = page["next"]
