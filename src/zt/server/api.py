"""The operator's API."""

from collections.abc import AsyncIterator
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request
from fastapi.responses import Response, StreamingResponse
from pydantic import Field, StrictBool

from zt.errors import BadInput
from zt.intent import Intent
from zt.intent.presets import PRESETS, settings_of, with_preset
from zt.jsontext import Json
from zt.policy import Overrides
from zt.server.access import Auditor, Launcher, LauncherOrRun, Operator, TheMonitor
from zt.states import State
from zt.store import proofs, tokens, views
from zt.store.grants import Remember
from zt.store.holds import Choice, Ruling
from zt.store.tokens import TokenRole
from zt.validation import Strict, validate

router = APIRouter(prefix="/api")

# PostgreSQL refuses a NUL in any text.
_NO_NUL = r"^[^\x00]*$"
Id = Annotated[str, Path(pattern=_NO_NUL)]
Filter = Annotated[str | None, Query(pattern=_NO_NUL)]
Limit = Annotated[int, Query(ge=1, le=views.EVENT_PAGE)]


class Noted(Strict):
    note: Annotated[str, Field(max_length=2_000, pattern=_NO_NUL)] = ""


class Approval(Noted):
    remember: Remember | None = None


class Refusal(Noted):
    #: Set by a program that has no one to ask, so that the bounds on refusals apply.
    automatic: StrictBool = False


class Ending(Strict):
    exit: Literal["ok", "error"] = "ok"


class NewToken(Strict):
    name: str
    role: TokenRole
    #: For the role `agent`: what each of the key's runs is for.
    intent: Intent | None = None
    #: Lists that the intent adds to, and the working folder that they name.
    preset: Literal["coding", "support", "research", "readonly"] | None = None
    folder: str | None = None

    def whole_intent(self) -> Intent | None:
        if not (self.preset or self.folder):
            return self.intent
        if not (self.intent and self.preset):
            raise BadInput("preset: it goes with an intent, and a folder goes with it")
        if "scope" in PRESETS[self.preset].fields and not self.folder:
            raise BadInput(f"folder: the {self.preset} preset needs the agent's working folder")
        own = self.intent.model_dump(mode="json", exclude_unset=True)
        return validate(Intent, with_preset(self.preset, self.folder or "", own), "intent")


@router.post("/intent", status_code=201)
async def declare(intent: Intent, request: Request, monitor: TheMonitor, by: Launcher) -> Json:
    """Seal an intent. The run token in the answer is shown only this once.

    The query can set `refuse_after_s`, `on_halt` and `trust_user_messages` for this run.
    """
    return await monitor.declare(intent, by, Overrides.from_query(request.query_params))


@router.get("/runs")
async def list_runs(
    monitor: TheMonitor,
    _: Auditor,
    state: State | None = None,
    agent_id: Filter = None,
    stopped: bool = False,
    after: Filter = None,
    limit: Limit = views.PAGE,
    search: Filter = None,
    since: date | None = None,
    until: date | None = None,
) -> Json:
    """Newest first. Pass `next` as `after` for the following page."""
    read = monitor.database.read
    return await read(views.runs, state, agent_id, stopped, after, limit, search, since, until)


@router.get("/runs/{run_id}")
async def show_run(run_id: Id, monitor: TheMonitor, _: Auditor) -> Json:
    return await monitor.database.read(views.run, run_id)


@router.get("/runs/{run_id}/events")
async def list_events(
    run_id: Id,
    monitor: TheMonitor,
    _: Auditor,
    after: Annotated[int, Query(ge=-1, lt=2**31)] = -1,
    limit: Limit = views.EVENT_PAGE,
) -> Json:
    return await monitor.database.read(views.events, run_id, after, limit)


@router.get("/runs/{run_id}/export", response_class=Response)
async def export_run(run_id: Id, monitor: TheMonitor, _: Auditor) -> Response:
    """JSON Lines for `zt verify`."""
    read = monitor.database.read
    stored = await read(lambda sql: proofs.StoredChain(sql, views.resolve(sql, run_id)))

    async def pieces() -> AsyncIterator[bytes]:
        # No read is left open, since the client may be slow.
        while piece := await read(stored.next_of_export):
            yield piece

    return StreamingResponse(pieces(), media_type="application/jsonl")


@router.get("/runs/{run_id}/evidence")
async def list_evidence(run_id: Id, monitor: TheMonitor, _: Operator) -> Json:
    """Why steps were held or halted. It quotes the agent, so auditors do not get it."""
    return await monitor.database.read(views.evidence, run_id)


@router.post("/runs/{run_id}/end")
async def end_run(
    run_id: Id, monitor: TheMonitor, by: LauncherOrRun, ending: Ending | None = None
) -> Json:
    """A run that is already closed stays as it is, and the answer gives its state."""
    run_id = await monitor.database.read(views.resolve, run_id)
    return {"run_id": run_id, "state": await monitor.end(run_id, (ending or Ending()).exit, by)}


@router.post("/runs/{run_id}/halt")
async def halt_run(run_id: Id, monitor: TheMonitor, by: Operator) -> Json:
    run_id = await monitor.database.read(views.resolve, run_id)
    return {"run_id": run_id, "state": await monitor.halt(run_id, by)}


@router.get("/holds")
async def list_holds(
    monitor: TheMonitor,
    _: Operator,
    run_id: Filter = None,
    after: Filter = None,
    limit: Limit = views.PAGE,
) -> Json:
    """The pending ones, oldest first."""
    return await monitor.database.read(views.holds, run_id, after, limit)


@router.get("/holds/{hold_id}")
async def show_hold(hold_id: Id, monitor: TheMonitor, _: Operator) -> Json:
    return await monitor.database.read(views.hold, hold_id)


@router.post("/holds/{hold_id}/approve")
async def approve(
    hold_id: Id, monitor: TheMonitor, by: Operator, body: Approval | None = None
) -> Json:
    """Release the held reply, and with `remember` make a grant. 409 if the hold is decided."""
    body = body or Approval()
    await monitor.decide(hold_id, Ruling(Choice.APPROVE, by, body.note, body.remember))
    return await monitor.database.read(views.hold, hold_id)


@router.post("/holds/{hold_id}/refuse")
async def refuse(
    hold_id: Id, monitor: TheMonitor, by: Operator, body: Refusal | None = None
) -> Json:
    """Drop the held reply, and let the run go on. The model is given the note."""
    body = body or Refusal()
    await monitor.decide(hold_id, Ruling(Choice.REFUSE, None if body.automatic else by, body.note))
    return await monitor.database.read(views.hold, hold_id)


@router.post("/holds/{hold_id}/reject")
async def reject(hold_id: Id, monitor: TheMonitor, by: Operator, body: Noted | None = None) -> Json:
    """Abort the run. 409 if the hold is already decided."""
    await monitor.decide(hold_id, Ruling(Choice.REJECT, by, body.note if body else ""))
    return await monitor.database.read(views.hold, hold_id)


@router.get("/grants")
async def list_grants(
    monitor: TheMonitor, _: Operator, agent_id: Filter = None, run_id: Filter = None
) -> Json:
    """Those in force, newest first."""
    return await monitor.database.read(views.grants, agent_id, run_id)


@router.post("/grants/{grant_id}/revoke")
async def revoke_grant(grant_id: Id, monitor: TheMonitor, by: Operator) -> Json:
    await monitor.revoke_grant(grant_id, by)
    return {"grant_id": grant_id, "revoked": True}


@router.post("/checkpoints", status_code=201)
async def make_checkpoint(request: Request, _: Auditor) -> Json:
    return dict((await request.app.state.checkpointer.make()).as_json())


@router.get("/tokens")
async def list_tokens(monitor: TheMonitor, _: Operator) -> Json:
    return await monitor.database.read(tokens.listing)


@router.post("/tokens", status_code=201)
async def add_token(new: NewToken, request: Request, monitor: TheMonitor, _: Operator) -> Json:
    """For a standing key, the query can set for its runs what it can for a declared one."""
    settings = Overrides(**settings_of(new.preset)).as_query() | dict(request.query_params)
    intent, overrides = new.whole_intent(), Overrides.from_query(settings)
    if intent:
        monitor.policy.for_agent(intent.agent_id, overrides)  # Raises now, and not at each run.
    return await monitor.database.write(
        lambda tx: tokens.add(tx, new.name, new.role, intent, overrides)
    )


@router.post("/tokens/{name}/revoke")
async def revoke_token(name: Id, monitor: TheMonitor, by: Operator) -> Json:
    return await tokens.revoke(monitor.database, name, by)


@router.get("/key")
async def public_key(monitor: TheMonitor) -> Json:
    """Save this answer, and give it to `zt verify --key`."""
    return {"algorithm": "ed25519", "public_key": monitor.database.key.public.pem}
