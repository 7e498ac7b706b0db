"""Signing in and out, and all that is served to someone who has not."""

import secrets
import time
from functools import partial
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import Field

from zt.audit.events import timestamp
from zt.errors import NotFound, Unavailable, ZtError
from zt.jsontext import Json
from zt.runtime.monitor import Monitor
from zt.runtime.telemetry import log
from zt.server import access
from zt.server.access import TheMonitor
from zt.server.console.identity import IdentityProvider, derived
from zt.server.console.pages import go_to, landing, page, page_router
from zt.server.console.sessions import PREFIX, Anyone, Session, holder_of, is_same, vouched_for
from zt.server.console.site import public_site, site_of
from zt.server.console.templating import assets
from zt.server.http import credential
from zt.store import holds, sign_ins
from zt.store.sign_ins import Basis, Kind
from zt.store.tokens import Holder, token_hash
from zt.validation import Strict

links = APIRouter(prefix="/api")
router = page_router(signed_in=False)

#: The addresses that people share. Each leads to the same page under the visitor's session.
_SHARED = ("/", "/holds/{hold_id}", "/runs", "/runs/{run_id}", "/runs/{run_id}/stops/{seq}")
_BAD_LINK = "This link was already used, or has expired."
_NOT_BEGUN = "This sign-in was not begun in this browser, or took too long. Try again."
_CALLBACK, _ATTEMPT, _ATTEMPT_S = "/oidc/callback", "zt_oidc", 15 * 60
_BAD_TOKEN = "This token is unknown or revoked. A run's token cannot sign in."
Next = Annotated[str, Query(alias="next")]


class Destination(Strict):
    hold_id: Annotated[str, Field(pattern=r"^\w+$")] | None = None


@links.post("/sign-in-links", status_code=201)
async def make_sign_in_link(
    request: Request, monitor: TheMonitor, _: access.Auditor, to: Destination | None = None
) -> Json:
    """A link that signs one browser in to the console, once, as the holder of this token."""
    site, query = public_site(monitor) or site_of(request), ""
    if to and to.hold_id:
        await monitor.database.read(holds.run_of, to.hold_id)
        query = f"?next=/holds/{quote(to.hold_id)}"
    basis = Basis(token_hash(credential(request.headers)))
    link = await monitor.database.write(lambda tx: sign_ins.issue(tx, Kind.LINK, basis))
    # Browsers send a fragment to no one, so it is in no proxy's log and no Referer.
    return {"url": f"{site.url}/sign-in{query}#{link.secret}", "expires": timestamp(link.expires)}


async def enter(request: Request) -> Response:
    return await page(request, "sign_in.html")


for _path in (*_SHARED, "/declare", "/grants", "/overview"):
    router.get(_path)(enter)


@router.get("/sign-in")
async def sign_in_form(request: Request, wanted: Next = "/") -> Response:
    return await page(request, "sign_in.html", place=landing(wanted))


@router.post("/sign-in")
async def sign_in(
    request: Request,
    monitor: TheMonitor,
    token: Annotated[str, Form()] = "",
    link: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    place = landing(wanted)
    basis = await _spend(monitor, link) if link else Basis(token_hash(token.strip()))
    if not (basis and (holder := await holder_of(monitor, basis))):
        return await _refused(request, _BAD_LINK if link else _BAD_TOKEN, place)
    life_s = sign_ins.LIFE_S[Kind.SESSION]
    session = await _begin(request, monitor, basis, holder, life_s)
    response = go_to(session, place)
    session.set_cookie(response, life_s)
    return response


@router.get("/oidc/start")
async def go_to_provider(request: Request, wanted: Next = "/") -> Response:
    site, place = site_of(request), landing(wanted)
    attempt = f"{secrets.token_hex(24)}.{quote(place, safe='')}"
    try:
        address = await _provider(request).address_for(attempt, site.url + _CALLBACK)
    except Unavailable as error:
        return await _refused(request, str(error), place, error.status)
    response, secure = RedirectResponse(address, 303), site.origin.startswith("https:")
    # It is `Lax`, the default, since the browser comes back from the provider's site.
    path = site.root + _CALLBACK
    response.set_cookie(_ATTEMPT, attempt, _ATTEMPT_S, path=path, secure=secure, httponly=True)
    return response


@router.get(_CALLBACK)
async def come_back(
    request: Request, monitor: TheMonitor, state: str = "", code: str = ""
) -> Response:
    site, provider = site_of(request), _provider(request)
    attempt = request.cookies.get(_ATTEMPT, "")
    place = landing(unquote(attempt.partition(".")[2]))
    if not (attempt and is_same(state, derived("state", attempt))):
        return await _refused(request, _NOT_BEGUN, place)
    if not code:
        return await _refused(request, "The identity provider did not sign you in.", place)
    try:
        person = await provider.person(attempt, site.url + _CALLBACK, code)
    except ZtError as error:
        return await _refused(request, str(error), place, error.status)
    life_s = round(3_600 * provider.settings.session_hours)
    session = await _begin(request, monitor, vouched_for(provider.settings, person), person, life_s)
    # A redirect would still count as the provider's, and the `Strict` cookie would not be sent.
    response = await page(request, "signed_in.html", onward=session.base + place)
    session.set_cookie(response, life_s)
    response.delete_cookie(_ATTEMPT, site.root + _CALLBACK)
    return response


@router.post(f"{PREFIX}/sign-out")
async def sign_out(monitor: TheMonitor, session: Anyone) -> Response:
    await monitor.database.write(lambda tx: sign_ins.end(tx, session.secret))
    response = RedirectResponse(f"{session.site.root}/", 303)
    session.set_cookie(response, 0)
    return response


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if not (asset := assets().get(name)):
        raise NotFound("There is no such file.")
    # Pages ask for it by its digest.
    lasting = {"cache-control": "max-age=31536000, immutable"}
    return Response(asset.content, headers=lasting, media_type=asset.media_type)


def _provider(request: Request) -> IdentityProvider:
    if not isinstance(provider := request.app.state.identity, IdentityProvider):
        raise NotFound("Single sign-on is not set up here. See `server.oidc` in the policy.")
    return provider


async def _refused(request: Request, problem: str, place: str, status: int = 401) -> Response:
    log("sign_in_refused", reason=problem)
    return await page(request, "sign_in.html", status, problem=problem, place=place)


async def _begin(
    request: Request, monitor: Monitor, basis: Basis, holder: Holder, life_s: int
) -> Session:
    issue = partial(sign_ins.issue, kind=Kind.SESSION, basis=basis, life_s=life_s)
    issued = await monitor.database.write(issue)
    log("signed_in", operator=holder.name)
    return Session(holder, site_of(request), issued.secret)


async def _spend(monitor: Monitor, link: str) -> Basis | None:
    """A link that is meant for another server on the same database stays unspent."""
    basis = await monitor.database.read(sign_ins.basis_of, Kind.LINK, link, time.time())
    if not (basis and await holder_of(monitor, basis)):
        return None
    return basis if await monitor.database.write(lambda tx: sign_ins.end(tx, link)) else None
