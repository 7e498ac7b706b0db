"""Giving up on a database that keeps its connections open and answers nothing."""

import asyncio
import time
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from zt.errors import Unavailable
from zt.threads import Threads, settle

T = TypeVar("T")

#: Work may rightly take longer, so it is only a reason to ask whether the database is there.
_SUSPECT_S = 1.5
_ANSWER_S = 2.5
_SILENT = "zt's database is unavailable (it does not answer). Nothing was released."


class Watchdog:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._thread = Threads(1, "zt-ping")
        #: When each began, oldest first.
        self._waiting: dict[asyncio.Future[Any], float] = {}
        self.silent = False

    def watch(self, result: asyncio.Future[T]) -> asyncio.Future[T]:
        if self.silent:
            result.set_exception(Unavailable(_SILENT))
        else:
            self._waiting[result] = time.monotonic()
            result.add_done_callback(self._waiting.pop)
        return result

    async def check(self) -> None:
        """Fail all work, waiting or new, for as long as a trivial query goes unanswered."""
        now = time.monotonic()
        if now - next(iter(self._waiting.values()), now) < _SUSPECT_S:
            return
        done, _ = await asyncio.wait([ping := self._thread.run(self._ping)], timeout=_ANSWER_S)
        if not done:
            self.silent = True
            settle(list(self._waiting), [Unavailable(_SILENT) for _ in self._waiting])
            await ping
            self.silent = False

    def close(self) -> None:
        self._thread.close()

    def _ping(self) -> None:
        # A failure is an answer too, and other work meets it by itself.
        with suppress(SQLAlchemyError), self._engine.connect() as sql:
            sql.exec_driver_sql("SELECT 1")
