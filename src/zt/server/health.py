"""What a load balancer and Prometheus ask."""

import time

from fastapi import APIRouter, Request
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import update

from zt.jsontext import Json
from zt.server.access import Auditor, TheMonitor
from zt.store import schema, views

router = APIRouter()


@router.get("/healthz")
async def alive() -> Json:
    return {"status": "ok"}


@router.get("/readyz")
async def ready(monitor: TheMonitor) -> Json:
    """200 if a decision could be committed now, and otherwise 503 with the reason."""
    await monitor.database.write(
        lambda tx: tx.sql.execute(update(schema.log).values(probed=tx.now))
    )
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request, monitor: TheMonitor, _: Auditor) -> Response:
    count, oldest = await monitor.database.read(views.backlog)
    monitor.metrics.pending_holds.set(count)
    monitor.metrics.oldest_hold.set(time.time() - oldest if oldest else 0)
    undelivered = await request.app.state.notifier.undelivered()
    monitor.metrics.undelivered.clear()
    for channel, count in undelivered.items():
        monitor.metrics.undelivered.labels(channel).set(count)
    return Response(generate_latest(monitor.metrics.registry), media_type=CONTENT_TYPE_LATEST)
