"""What every page has in common: the checks before it, its headers, and how it fails."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from zt.errors import BadInput, Forbidden, NotFound, Unauthenticated, ZtError
from zt.server.console.sessions import PREFIX, Session
from zt.server.console.site import require_own_origin, site_of
from zt.server.console.templating import render
from zt.server.http import as_reported
from zt.validation import describe

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    # With `no-referrer`, browsers would send `Origin: null` with the console's own forms.
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_NOT_TYPED = "csrf", "nonce", "remember", "edit"
_NAME = r"[\w%][\w%.:@-]*"
_PLACE = re.compile(
    rf"/(declare|grants|overview|holds/{_NAME}|runs(/{_NAME}(/stops/{_NAME})?)?)?"
    r"(\?[\w%=&+.*~-]*)?",
    re.ASCII,
)


class _Page(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                site_of(request)
                if request.method != "GET":
                    require_own_origin(request)
                response = await handle(request)
            except Exception as error:
                response = await _refuse(request, _as_refusal(error))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def page_router(*, signed_in: bool) -> APIRouter:
    prefix = PREFIX if signed_in else ""
    return APIRouter(prefix=prefix, route_class=_Page, include_in_schema=False)


def landing(wanted: str) -> str:
    """`wanted` if it is one of the console's own pages, and otherwise the first page."""
    return wanted if _PLACE.fullmatch(wanted) else "/"


def unpunctuated(name: str) -> str:
    """The end of a link that was pasted into a sentence, less what the sentence added."""
    return re.sub(r"(?<=\w)\W+$", "", name)


def place_of(request: Request) -> str:
    """The page's address without the session's path: the one to share, or to come back to."""
    path = request.scope["path"]
    if "path_id" in request.path_params:
        path = path.removeprefix(PREFIX.format(path_id=request.path_params["path_id"]))
    if request.method != "GET":
        path = re.sub(r"/(approve|refuse|reject|halt|\w+/revoke)$", "", path)
    query = request.scope["query_string"].decode("latin-1")
    return landing(quote(path, safe="/:@") + (f"?{query}" if query else ""))


async def page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    root = ""
    with suppress(Forbidden):
        root = site_of(request).root
    session = getattr(request.state, "session", None)
    common = {"root": root, "session": session, "place": place_of(request)}
    common |= {"private": request.app.state.monitor.private, "sso": request.app.state.identity}
    # A held call can be as large as a reply, and agents' steps must not wait for its page.
    return HTMLResponse(await asyncio.to_thread(render, template, common | context), status)


async def not_found(request: Request) -> Response:
    response = await page(request, "error.html", 404, error=NotFound("There is no such page."))
    response.headers.update(_HEADERS)
    return response


def go_to(session: Session, place: str) -> Response:
    return RedirectResponse(session.base + place, 303)


def _as_refusal(error: Exception) -> ZtError:
    if isinstance(error, RequestValidationError):
        return BadInput(describe({**each, "loc": each["loc"][1:]} for each in error.errors()))
    return BadInput(error.detail) if isinstance(error, HTTPException) else as_reported(error)


async def _refuse(request: Request, error: ZtError) -> Response:
    if isinstance(error, Unauthenticated):
        tried = site_of(request).root + PREFIX.format(path_id=request.path_params["path_id"])
        form = await request.form()
        typed = {name: str(form[name]) for name in form if form[name] and name not in _NOT_TYPED}
        return await page(request, "sign_in.html", 401, tried=tried, why=str(error), typed=typed)
    return await page(request, "error.html", error.status, error=error)
