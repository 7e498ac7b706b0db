"""The routes put together: the gateway for agents, and FastAPI for everything else."""

from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zt import jsontext
from zt.errors import BadInput, NotFound, ZtError
from zt.runtime.monitor import Monitor
from zt.server import api, console, gateway, health, slack
from zt.server.console.pages import not_found
from zt.server.gateway import Gateway
from zt.server.http import as_reported, error_response, headers_of, read_body
from zt.validation import describe

#: Far above any intent. These bodies are read before their sender is known.
_OPERATOR_BODY = 2 * 1024 * 1024


def operator_app(monitor: Monitor) -> FastAPI:
    # FastAPI's documentation pages load outside scripts, so only the description is served.
    app = FastAPI(
        title="zt",
        version=version("zt-monitor"),
        docs_url=None,
        redoc_url=None,
        # OpenTelemetry's logs would hold exceptions' messages and rejected input.
        telemetry={"logs": False},
    )
    app.state.monitor = monitor
    # Naming these keeps FastAPI from describing its own 422, which zt never sends.
    refusal = {"description": 'A refusal: `{"error": {"code", "message"}}`'}
    app.include_router(api.router, responses={"4XX": refusal})
    app.include_router(health.router)
    app.include_router(slack.router)
    app.include_router(console.router)
    for kind in (ZtError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = [
            {**problem, "loc": problem["loc"][1:] or ["body"]} for problem in error.errors()
        ]
        return error_response(BadInput(describe(problems)))
    if isinstance(error, HTTPException):
        if error.status_code == 404 and "text/html" in request.headers.get("accept", ""):
            return await not_found(request)
        hint = " An OpenAI client's base URL ends in /v1." if error.status_code == 404 else ""
        refusal = (NotFound if hint else BadInput)(f"{error.detail}.{hint}")
        refusal.status = error.status_code
        response = error_response(refusal)
        response.headers.update(error.headers or {})
        return response
    return error_response(as_reported(error))


def combined(agents: Gateway, operators: ASGIApp) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(gateway.PREFIXES):
            await agents(scope, receive, send)
            return
        with suppress(ClientDisconnect):
            try:
                body = await read_body(headers_of(scope), receive, _OPERATOR_BODY)
                if body and scope["path"].startswith("/api/"):
                    scope = _as_json(scope, body)
            except ZtError as error:
                await error_response(error)(scope, receive, send)
            else:
                await operators(scope, _replaying(body, receive), send)

    return app


def _as_json(scope: Scope, body: bytes) -> Scope:
    """The API takes only JSON, whatever `curl -d` calls it, and no key twice in one object."""
    try:
        jsontext.loads(body, pairs=jsontext.unique_keys)
    except ValueError as error:
        raise BadInput(f"The request body is not valid JSON: {error}.") from None
    headers = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
    return {**scope, "headers": [*headers, (b"content-type", b"application/json")]}


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
