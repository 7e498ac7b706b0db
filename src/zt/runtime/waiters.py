"""Requests that wait for a hold to be decided, here or on another replica."""

import asyncio

from zt.errors import Unavailable
from zt.store import holds
from zt.store.database import Database


class Waiters:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, list[asyncio.Future[None]]] = {}
        self._draining = False

    async def wait(self, hold_id: str) -> None:
        if not self._draining:
            decided = asyncio.get_running_loop().create_future()
            waiting = self._waiting.setdefault(hold_id, [])
            waiting.append(decided)
            try:
                await decided
            finally:
                waiting.remove(decided)
                if not waiting:
                    del self._waiting[hold_id]
        if self._draining:
            raise Unavailable("zt is shutting down. The hold is kept: send the request again.")

    def wake(self, hold_id: str) -> None:
        # Newest first: an older copy of a request is the one whose client gave up.
        for decided in reversed(self._waiting.get(hold_id, [])):
            if not decided.done():
                decided.set_result(None)

    async def poll(self) -> None:
        """One query for all waiters, the same on any database, and a lost wake-up heals itself."""
        if awaited := set(self._waiting):
            for hold_id in awaited - await self._database.read(holds.pending_ids):
                self.wake(hold_id)

    def drain(self) -> None:
        self._draining = True
        for hold_id in self._waiting:
            self.wake(hold_id)
