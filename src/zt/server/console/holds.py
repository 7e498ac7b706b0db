"""The inbox, a hold's page, and deciding."""

from typing import Annotated

from fastapi import Form, Request
from fastapi.responses import Response
from sqlalchemy import Connection

from zt.jsontext import Json
from zt.server.access import TheMonitor
from zt.server.api import Id, Noted
from zt.server.console.pages import go_to, page, page_router
from zt.server.console.sessions import Anyone, Operator
from zt.store import outbox, views
from zt.store.grants import Remember
from zt.store.holds import Choice, Ruling
from zt.store.tokens import TokenRole
from zt.validation import validate

router = page_router(signed_in=True)

#: The inbox shows the oldest holds, and takes in more as those are decided.
_CARDS = 20
_FIRST_PAGE = {TokenRole.AUDITOR: "/runs", TokenRole.LAUNCHER: "/declare"}

Note = Annotated[str, Form()]


@router.get("/")
async def inbox(request: Request, monitor: TheMonitor, session: Anyone) -> Response:
    if place := _FIRST_PAGE.get(session.holder.role):
        return go_to(session, place)
    holds = (await monitor.database.read(views.holds, limit=_CARDS))["holds"]
    problems = await monitor.database.read(outbox.problems)
    return await page(request, "inbox.html", holds=holds, most=_CARDS, problems=problems)


@router.get("/pulse")
async def pulse(monitor: TheMonitor, _: Operator) -> Json:
    """What open pages poll. Any replica can answer, and no connection is kept open."""

    def read(sql: Connection) -> Json:
        return {"pending": views.queue(sql), "failing": bool(outbox.problems(sql))}

    return await monitor.database.read(read)


@router.get("/holds/{hold_id}")
async def show(request: Request, hold_id: Id, monitor: TheMonitor, _: Operator) -> Response:
    hold = await monitor.database.read(views.hold, hold_id)
    run = await monitor.database.read(views.run, hold["run_id"])
    return await page(request, "hold.html", stop=hold, run=run)


@router.get("/holds/{hold_id}/card")
async def card(request: Request, hold_id: Id, monitor: TheMonitor, _: Operator) -> Response:
    return await page(request, "card.html", hold=await monitor.database.read(views.hold, hold_id))


@router.post("/holds/{hold_id}/approve")
async def approve(
    hold_id: Id,
    monitor: TheMonitor,
    session: Operator,
    note: Note = "",
    remember: Annotated[Remember | None, Form()] = None,
) -> Response:
    ruling = Ruling(Choice.APPROVE, session.holder.name, _checked(note), remember)
    await monitor.decide(hold_id, ruling)
    return go_to(session, f"/holds/{hold_id}")


@router.post("/holds/{hold_id}/refuse")
async def refuse(hold_id: Id, monitor: TheMonitor, session: Operator, note: Note = "") -> Response:
    await monitor.decide(hold_id, Ruling(Choice.REFUSE, session.holder.name, _checked(note)))
    return go_to(session, f"/holds/{hold_id}")


@router.post("/holds/{hold_id}/reject")
async def reject(hold_id: Id, monitor: TheMonitor, session: Operator, note: Note = "") -> Response:
    await monitor.decide(hold_id, Ruling(Choice.REJECT, session.holder.name, _checked(note)))
    return go_to(session, f"/holds/{hold_id}")


def _checked(note: str) -> str:
    return validate(Noted, {"note": note.replace("\r\n", "\n").strip()}, "Not decided").note
