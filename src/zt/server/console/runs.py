"""The list of runs, and a run's page."""

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Path, Query, Request
from fastapi.responses import Response
from sqlalchemy import Connection

from zt import jsontext
from zt.audit.implied import STOPS
from zt.audit.keys import PublicKey
from zt.audit.verify import Tampered, Verifier
from zt.errors import NotFound
from zt.jsontext import Json
from zt.server.access import TheMonitor
from zt.server.api import Filter, Id
from zt.server.console.chart import chart
from zt.server.console.pages import go_to, page, page_router
from zt.server.console.sessions import Auditor, Operator
from zt.states import State
from zt.store import proofs, views
from zt.store.tokens import TokenRole

router = page_router(signed_in=True)

_RUNS = 50
_EVENTS = 200
#: The latest stops are explained on the run's page. The timeline links to every one.
_STOPS = 3


@router.get("/runs")
async def listing(
    request: Request,
    monitor: TheMonitor,
    _: Auditor,
    state: State | Literal[""] = "",
    agent_id: Filter = None,
    stopped: bool = False,
    after: Filter = None,
) -> Response:
    found = await monitor.database.read(views.runs, state or None, agent_id, stopped, after, _RUNS)
    chosen = {"state": state, "agent_id": agent_id, "stopped": "true" if stopped else None}
    return await page(
        request,
        "runs.html",
        **found,
        filters={name: value for name, value in chosen.items() if value},
        states=list(State),
        agents=await monitor.database.read(views.agents),
    )


@router.get("/runs/{run_id}")
async def show(
    request: Request,
    run_id: Id,
    monitor: TheMonitor,
    session: Auditor,
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    operates = session.holder.role is TokenRole.OPERATOR
    record = await monitor.database.read(_record, run_id, monitor.database.key.public, operates)
    return await page(request, "run.html", **record, start=start, most=_EVENTS, operates=operates)


@router.get("/runs/{run_id}/stops/{seq}")
async def show_stop(
    request: Request,
    run_id: Id,
    seq: Annotated[int, Path(ge=0, lt=2**31)],
    monitor: TheMonitor,
    session: Operator,
) -> Response:
    run = await monitor.database.read(views.run, run_id)
    if not (stop := await monitor.database.read(views.stop, run["run_id"], seq)):
        raise NotFound("No evidence is kept for this step. It is deleted after `evidence_days`.")
    if stop["hold_id"]:
        return go_to(session, f"/holds/{stop['hold_id']}")
    return await page(request, "hold.html", stop=run | stop, run=run)


@router.get("/runs/{run_id}/export")
async def export(run_id: Id, monitor: TheMonitor, _: Auditor) -> Response:
    run_id = await monitor.database.read(views.resolve, run_id)
    saved_as = {"content-disposition": f"attachment; filename*=UTF-8''{quote(run_id)}.jsonl"}
    text = await monitor.database.read(proofs.export, run_id)
    return Response(text, headers=saved_as, media_type="application/jsonl")


@router.post("/runs/{run_id}/halt")
async def halt(run_id: Id, monitor: TheMonitor, session: Operator) -> Response:
    run_id = await monitor.database.read(views.resolve, run_id)
    await monitor.halt(run_id, session.holder.name)
    return go_to(session, f"/runs/{run_id}")


def _record(sql: Connection, name: str, key: PublicKey, with_evidence: bool) -> Json:
    """One snapshot, so that the events shown are the events verified."""
    run = views.run(sql, name)
    try:
        head = proofs.verify_run(sql, run["run_id"], Verifier(key))
    except Tampered as error:
        return {"run": run, "tampered": str(error)}
    events = [jsontext.loads(text) for text in proofs.chain(sql, head.run_id).events]
    stopping = [event for event in events if event["type"] in STOPS]
    stops = [
        views.hold(sql, event["hold_id"])
        if "hold_id" in event
        else views.stop(sql, head.run_id, event["seq"])
        for event in (reversed(stopping[-_STOPS:]) if with_evidence else ())
    ]
    steps = [event for event in events if event["type"] == "drift_check"]
    return {
        "run": run,
        "tampered": None,
        "head": head,
        "events": events,
        "stops": [stop for stop in stops if stop and stop["evidence"]],
        "refused_steps": {event["step"] for event in events if event["type"] == "call_refused"},
        "chart": chart(steps, run["policy"]["thresholds"]) if steps else None,
    }
