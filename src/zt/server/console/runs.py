"""The list of runs, and a run's page."""

import re
from datetime import date
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Query, Request
from fastapi.responses import Response
from sqlalchemy import Connection

from zt import jsontext
from zt.audit.verify import Tampered, Verifier
from zt.errors import NotFound
from zt.jsontext import Json
from zt.server.access import TheMonitor
from zt.server.api import Filter, Id, export_run
from zt.server.console.chart import chart
from zt.server.console.pages import go_to, page, page_router, unpunctuated
from zt.server.console.sessions import Auditor, Operator
from zt.states import State
from zt.store import proofs, stops, views

router = page_router(signed_in=True)

_RUNS = 50
_EVENTS = 100
#: A run of up to this many events is verified whole, each time that its page loads.
_SHORT_RUN = 500
#: `execution_start` is among these, with what zt noticed about the intent.
_OPENING = 3

Day = Annotated[date | Literal[""], Query()]
Seq = Annotated[int | None, Query(ge=0, lt=2**31)]


@router.get("/runs")
async def listing(
    request: Request,
    monitor: TheMonitor,
    _: Auditor,
    search: Filter = None,
    state: State | Literal[""] = "",
    agent_id: Filter = None,
    stopped: bool = False,
    since: Day = "",
    until: Day = "",
    after: Filter = None,
) -> Response:
    def read(sql: Connection) -> Json:
        days = since or None, until or None
        found = views.runs(sql, state or None, agent_id, stopped, after, _RUNS, search, *days)
        halts = stops.first_halts(sql, [run["run_id"] for run in found["runs"] if run["stops"]])
        return found | {"halts": halts, "agents": views.agents(sql)}

    filters = {name: text for name, text in request.query_params.items() if text}
    return await page(request, "runs.html", **await monitor.database.read(read), filters=filters)


@router.get("/runs/{run_id}")
async def show(
    request: Request,
    run_id: Id,
    monitor: TheMonitor,
    session: Auditor,
    start: Seq = None,
    stop: Seq = None,
) -> Response:
    verifier = Verifier(monitor.database.key.public)

    def read(sql: Connection) -> Json:
        """One snapshot, so that the events shown are the events verified."""
        try:
            run = views.run(sql, run_id)
        except NotFound:
            run = views.run(sql, unpunctuated(run_id))
        try:
            record = _verified(sql, run["run_id"], verifier, start, stop)
        except Tampered as error:
            return {"run": run, "tampered": str(error)}
        steps = [event for event in record.pop("read") if event["type"] == "drift_check"]
        drawn = chart(steps, run["policy"]["thresholds"]) if steps else None
        notes = views.notes(sql, record["events"]) if session.operates else {}
        explained = _explained(sql, run["run_id"], stop, session.operates)
        return {"run": run, "tampered": None, "chart": drawn, "notes": notes, **record, **explained}

    return await page(request, "run.html", **await monitor.database.read(read), most=_EVENTS)


@router.get("/runs/{run_id}/head")
async def head(run_id: Id, monitor: TheMonitor, _: Auditor) -> Json:
    """What the page of an open run polls."""
    return {"seq": await monitor.database.read(views.head_seq, run_id)}


@router.get("/runs/{run_id}/stops/{seq}")
async def show_stop(
    request: Request, run_id: Id, seq: Id, monitor: TheMonitor, session: Operator
) -> Response:
    run, seq = await monitor.database.read(views.run, run_id), unpunctuated(seq)
    place = int(seq) if re.fullmatch(r"[0-9]{1,9}", seq) else 0
    if not (stop := await monitor.database.read(views.stop, run["run_id"], place)):
        raise NotFound("No step was stopped at this place in the run.")
    if stop["hold_id"]:
        return go_to(session, f"/holds/{stop['hold_id']}")
    return await page(request, "hold.html", stop=run | stop, run=run)


@router.get("/runs/{run_id}/export")
async def export(run_id: Id, monitor: TheMonitor, _: Auditor) -> Response:
    run_id = await monitor.database.read(views.resolve, run_id)
    response = await export_run(run_id, monitor, "")
    response.headers["content-disposition"] = f"attachment; filename*=UTF-8''{quote(run_id)}.jsonl"
    return response


@router.post("/runs/{run_id}/halt")
async def halt(run_id: Id, monitor: TheMonitor, session: Operator) -> Response:
    run_id = await monitor.database.read(views.resolve, run_id)
    await monitor.halt(run_id, session.holder.name)
    return go_to(session, f"/runs/{run_id}")


def _verified(
    sql: Connection, run_id: str, verifier: Verifier, start: int | None, stop: int | None
) -> Json:
    """A page of events: from `start`, or round a `stop`, or the latest. And what was verified."""
    total = views.head_seq(sql, run_id) + 1
    latest = max(total - _EVENTS, 0)
    if start is None:
        start = latest if stop is None else max(stop - _EVENTS // 10, 0)
    start = min(start, latest)
    if total <= _SHORT_RUN:
        proofs.verify_run(sql, run_id, verifier)
        read = verified = [jsontext.loads(text) for text in proofs.chain(sql, run_id).events]
        opening, events = read[:_OPENING], read[start : start + _EVENTS]
    else:
        read = verified = proofs.verify_ends(sql, run_id, verifier, _EVENTS)
        if start < latest:
            read = proofs.stretch(sql, run_id, start, start + _EVENTS)
        opening, events = proofs.stretch(sql, run_id, 0, _OPENING), read
    return {"read": read, "verified": verified, "opening": opening, "events": events}


def _explained(sql: Connection, run_id: str, seq: int | None, with_evidence: bool) -> Json:
    """The chosen stop, or else the last."""
    last = stops.around(sql, run_id, None)
    chosen = last if seq is None else stops.around(sql, run_id, seq)
    stop = views.stop(sql, run_id, chosen["seq"]) if chosen and with_evidence else None
    return {
        "last_stop": last,
        "chosen": chosen,
        "stop": views.hold(sql, stop["hold_id"]) if stop and stop["hold_id"] else stop,
        "first_halt": stops.first_halts(sql, [run_id]).get(run_id),
    }
