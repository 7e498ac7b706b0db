"""The inbox, a hold's page, and deciding."""

from typing import Annotated, Literal

from fastapi import Form, Request
from fastapi.responses import Response
from sqlalchemy import Connection

from zt.errors import Conflict
from zt.jsontext import Json
from zt.server.access import TheMonitor
from zt.server.api import Id, Noted
from zt.server.console.pages import go_to, page, page_router, unpunctuated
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
Verb = Literal["approve", "refuse", "reject"]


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
    hold = await monitor.database.read(views.hold, unpunctuated(hold_id))
    run = await monitor.database.read(views.run, hold["run_id"])
    return await page(request, "hold.html", stop=hold, run=run)


@router.get("/holds/{hold_id}/card")
async def card(
    request: Request, hold_id: Id, monitor: TheMonitor, _: Operator, tried: Verb | None = None
) -> Response:
    """With `tried`, it says whether this person's decision was the one that counted."""
    hold = await monitor.database.read(views.hold, hold_id)
    return await page(request, "card.html", hold=hold, tried=tried)


@router.post("/holds/{hold_id}/{verb}")
async def decide(
    request: Request,
    hold_id: Id,
    verb: Verb,
    monitor: TheMonitor,
    session: Operator,
    note: Note = "",
    remember: Annotated[Remember | None, Form()] = None,
) -> Response:
    ruling = Ruling(Choice[verb.upper()], session.holder.name, _checked(note), remember)
    try:
        await monitor.decide(hold_id, ruling)
    except Conflict:
        hold = await monitor.database.read(views.hold, hold_id)
        if hold["state"] == "pending":
            raise
        run = await monitor.database.read(views.run, hold["run_id"])
        return await page(request, "hold.html", 409, stop=hold, run=run, tried=verb, note=note)
    return go_to(session, f"/holds/{hold_id}")


def _checked(note: str) -> str:
    return validate(Noted, {"note": note.replace("\r\n", "\n").strip()}, "Not decided").note
