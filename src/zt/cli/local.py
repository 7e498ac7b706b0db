"""The part of the operator's API that the local database can answer with no server."""

import asyncio
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import Engine

from zt.home import Home
from zt.intent import Intent
from zt.jsontext import Json
from zt.policy import Overrides
from zt.store import proofs, views
from zt.store.database import Database, snapshot
from zt.store.opening import open_database, open_existing

T = TypeVar("T")

#: By a path, with `ID` for its second part.
_VIEWS: dict[str, Callable[..., Json]] = {
    "runs": views.runs,
    "runs/ID": views.run,
    "runs/ID/events": views.events,
    "runs/ID/evidence": views.evidence,
    "holds": views.holds,
    "holds/ID": views.hold,
    "grants": views.grants,
}


class LocalRecords:
    def __init__(self) -> None:
        self._home = Home.from_environment(os.environ)

    @cached_property
    def _engine(self) -> Engine:
        engine = open_existing(self._home)
        weakref.finalize(self, engine.dispose)
        return engine

    def read(self, query: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        with snapshot(self._engine) as sql:
            return query(sql, *args, **kwargs)

    def get(self, *path: str, **query: Any) -> Json:
        if path == ("tokens",):
            from zt.store import tokens  # slow to import

            return self.read(tokens.listing)
        route = "/".join("ID" if place == 1 else part for place, part in enumerate(path))
        return self.read(_VIEWS[route], *path[1:2], **query)

    def export(self, run: str) -> Iterator[bytes]:
        stored = self.read(proofs.StoredChain, self.read(views.resolve, run))
        return iter(lambda: self.read(stored.next_of_export), b"")

    def post(self, *path: str, body: Json | None = None, **query: Any) -> Json:
        if path == ("checkpoints",):
            # Writing alone would make a new, empty log and vouch for it.
            open_existing(self._home).dispose()
        with closing(open_database(self._home)) as database:
            return asyncio.run(_write(database, path, body or {}, query))


async def _write(database: Database, path: tuple[str, ...], body: Json, query: Json) -> Json:
    from zt.store import tokens

    match path:
        case ("checkpoints",):
            return (await database.write(proofs.checkpoint)).as_json()
        case ("tokens",):
            intent = Intent(**body["intent"]) if "intent" in body else None
            new = body["name"], tokens.TokenRole(body["role"]), intent, Overrides.from_query(query)
            return await database.write(lambda tx: tokens.add(tx, *new))
        case ("tokens", name, "revoke"):
            return await tokens.revoke(database, name, tokens.ROOT)
    raise LookupError(path)
