"""What has been stopping agents, and what it costs the people who decide."""

import time
from typing import Literal

from fastapi import Request
from fastapi.responses import Response
from sqlalchemy import Connection

from zt.jsontext import Json
from zt.server.access import TheMonitor
from zt.server.console.pages import page, page_router
from zt.server.console.sessions import Auditor
from zt.store import stops, views

router = page_router(signed_in=True)

Span = Literal["day", "week", "month"]
#: The seconds that one bar stands for, and how many bars there are.
_SPANS = {"day": (3_600, 24), "week": (86_400, 7), "month": (86_400, 30)}


@router.get("/overview")
async def show(
    request: Request, monitor: TheMonitor, session: Auditor, span: Span = "week"
) -> Response:
    period_s, periods = _SPANS[span]
    since = time.time() - period_s * periods

    def read(sql: Connection) -> Json:
        return {
            "counts": stops.counts(sql, since, period_s, periods),
            "waits": stops.waits(sql, since),
            "pending": views.backlog(sql)[0],
            "habits": stops.habits(sql, since) if session.operates else [],
            "grants": views.grants(sql)["grants"] if session.operates else [],
        }

    return await page(request, "overview.html", span=span, **await monitor.database.read(read))
