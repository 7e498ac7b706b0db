"""What a load balancer and Prometheus ask."""

import asyncio
import secrets
import time

from fastapi import APIRouter, Request
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy import update

from zt.jsontext import Json
from zt.server.access import Auditor, TheMonitor
from zt.store import schema, views
from zt.store.database import Database, Transaction

router = APIRouter()

# As much as a step writes: a disk that is all but full can still take a few bytes.
_PROBE_BYTES = 32 * 1024


class Readiness:
    """Anyone may ask, so all who ask within a second share one trial write."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._trial: asyncio.Task[None] | None = None
        self._stale = 0.0

    async def check(self) -> None:
        if not self._trial or (self._trial.done() and time.monotonic() > self._stale):
            self._trial = asyncio.create_task(self._database.write(_probe))
            self._stale = time.monotonic() + 1
        await asyncio.shield(self._trial)


def _probe(tx: Transaction) -> None:
    tx.sql.execute(update(schema.probe).values(filler=secrets.token_hex(_PROBE_BYTES // 2)))


@router.get("/healthz")
async def alive() -> Json:
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> Json:
    """200 if a request could be taken and committed now, and otherwise 503 with the reason."""
    request.app.state.capacity.check()
    await request.app.state.readiness.check()
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request, monitor: TheMonitor, _: Auditor) -> Response:
    count, oldest = await monitor.database.read(views.backlog)
    undelivered = await request.app.state.notifier.undelivered()
    page = monitor.metrics.page(count, time.time() - oldest if oldest else 0, undelivered)
    return Response(page, media_type=CONTENT_TYPE_LATEST)
