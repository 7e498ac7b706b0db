"""The grants in force, and revoking one."""

from fastapi import Request
from fastapi.responses import Response

from zt.server.access import TheMonitor
from zt.server.api import Id
from zt.server.console.pages import go_to, page, page_router
from zt.server.console.sessions import Operator
from zt.store import views

router = page_router(signed_in=True)


@router.get("/grants")
async def listing(request: Request, monitor: TheMonitor, _: Operator) -> Response:
    return await page(request, "grants.html", **await monitor.database.read(views.grants))


@router.post("/grants/{grant_id}/revoke")
async def revoke(grant_id: Id, monitor: TheMonitor, session: Operator) -> Response:
    await monitor.revoke_grant(grant_id, session.holder.name)
    return go_to(session, "/grants")
