"""The form that declares an intent."""

import secrets
from collections.abc import Mapping

from fastapi import Request
from fastapi.responses import Response

from zt import jsontext
from zt.errors import BadInput, Conflict, ZtError
from zt.intent import Intent
from zt.intent.spelling import check_intent
from zt.jsontext import Json
from zt.rules.slips import near_effects
from zt.runtime.monitor import Monitor
from zt.server.access import TheMonitor
from zt.server.console.pages import page, page_router
from zt.server.console.sessions import Launcher, Session
from zt.store import runs
from zt.store.tokens import token_hash
from zt.validation import validate

router = page_router(signed_in=True)


@router.get("/declare")
async def blank_form(request: Request, _: Launcher) -> Response:
    return await page(request, "declare.html", typed={})


@router.post("/declare")
async def declare(request: Request, monitor: TheMonitor, session: Launcher) -> Response:
    """The form leads to a look at what would be sealed. Only that page's `nonce` seals it."""
    form = await request.form()
    typed = {name: str(form.get(name, "")).replace("\r\n", "\n") for name in Intent.model_fields}
    if "edit" in form:
        return await page(request, "declare.html", typed=typed)
    try:
        intent = validate(Intent, _fields(typed), "Not sealed")
        check_intent(intent, "Not sealed")
        if nonce := str(form.get("nonce", "")):
            return await _seal(request, monitor, session, intent, nonce)
        intent, policy = monitor.policy.complete(intent), monitor.policy.for_agent(intent.agent_id)
    except ZtError as error:
        return await page(request, "declare.html", error.status, typed=typed, problem=str(error))
    return await page(
        request,
        "review.html",
        typed=typed,
        intent=intent.as_json(),
        mode=policy.status,
        near=near_effects([*intent.blocked_actions, *intent.held_actions], policy),
        nonce=secrets.token_hex(16),
    )


async def _seal(
    request: Request, monitor: Monitor, session: Session, intent: Intent, nonce: str
) -> Response:
    token = session.run_token(nonce)
    try:
        sealed = await monitor.declare(intent, session.holder.name, token=token)
    except Conflict:
        key = monitor.database.key.public
        if not (run := await monitor.database.read(runs.by_token, token_hash(token), key)):
            raise
        sealed = {"run_id": run.intent.run_id, "intent": run.intent.as_json(), "run_token": token}
    return await page(request, "sealed.html", 201, sealed=sealed)


def _fields(typed: Mapping[str, str]) -> Json:
    given = {name: text.strip() for name, text in typed.items()}
    fields: Json = {name: text for name, text in given.items() if text or name == "goal"}
    # A trigger is a phrase and scope can be a path, so those may hold commas.
    for name in ("scope", "escalation_triggers"):
        fields[name] = _lines(given[name])
    for name in ("allowed_actions", "blocked_actions", "held_actions"):
        fields[name] = _lines(given[name].replace(",", "\n"))
    for name in fields.keys() & {"constraints", "limits"}:
        try:
            fields[name] = jsontext.loads(given[name], pairs=jsontext.unique_keys)
        except ValueError as error:
            raise BadInput(f"Not sealed: {name}: not valid JSON: {error}") from None
    return fields


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
