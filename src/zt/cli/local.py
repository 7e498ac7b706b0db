"""The local database, for commands that need no server."""

import asyncio
import os
import weakref
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing
from typing import Any, TypeVar

from zt.home import Home
from zt.jsontext import Json
from zt.store import proofs, views
from zt.store.database import Database, Transaction, snapshot
from zt.store.opening import open_database, open_existing

T = TypeVar("T")


class LocalRecords:
    def __init__(self, home: Home) -> None:
        self._engine = open_existing(home)
        weakref.finalize(self, self._engine.dispose)

    def read(self, query: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        with snapshot(self._engine) as sql:
            return query(sql, *args, **kwargs)

    def runs(self, **query: Any) -> Json:
        return self.read(views.runs, **query)

    def run(self, name: str) -> Json:
        return self.read(views.run, name)

    def events(self, name: str, **query: Any) -> Json:
        return self.read(views.events, name, **query)

    def evidence(self, name: str) -> Json:
        return self.read(views.evidence, name)

    def export(self, name: str) -> Iterator[bytes]:
        stored = self.read(proofs.StoredChain, self.read(views.resolve, name))
        return iter(lambda: self.read(stored.next_of_export), b"")

    def holds(self, **query: Any) -> Json:
        return self.read(views.holds, **query)

    def hold(self, hold_id: str) -> Json:
        return self.read(views.hold, hold_id)

    def grants(self, **query: Any) -> Json:
        return self.read(views.grants, **query)

    def tokens(self) -> Json:
        from zt.store import tokens  # slow to import

        return self.read(tokens.listing)


def write(work: Callable[[Transaction], T]) -> T:
    return on_database(lambda database: database.write(work))


def on_database(work: Callable[[Database], Coroutine[Any, Any, T]]) -> T:
    with closing(open_database(Home.from_environment(os.environ))) as database:
        return asyncio.run(work(database))
