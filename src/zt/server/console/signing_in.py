"""Signing in and out, and all that is served to someone who has not."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import Field

from zt.audit.events import timestamp
from zt.errors import NotFound
from zt.jsontext import Json
from zt.runtime.monitor import Monitor
from zt.runtime.telemetry import log
from zt.server import access
from zt.server.access import TheMonitor
from zt.server.console.pages import go_to, landing, page, page_router
from zt.server.console.sessions import PREFIX, Anyone, Session, standing_for
from zt.server.console.site import public_site, site_of
from zt.server.console.templating import assets
from zt.server.http import credential
from zt.store import holds, sign_ins
from zt.store.sign_ins import Kind
from zt.store.tokens import Holder, token_hash
from zt.validation import Strict

links = APIRouter(prefix="/api")
router = page_router(signed_in=False)

#: The addresses that people share. Each leads to the same page under the visitor's session.
_SHARED = ("/", "/holds/{hold_id}", "/runs", "/runs/{run_id}", "/runs/{run_id}/stops/{seq}")
_BAD_LINK = "This link was already used, or has expired."
_BAD_TOKEN = "This token is unknown or revoked. A run's token cannot sign in."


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
    hashed = token_hash(credential(request.headers))
    link = await monitor.database.write(lambda tx: sign_ins.issue(tx, Kind.LINK, hashed))
    # Browsers send a fragment to no one, so it is in no proxy's log and no Referer.
    return {"url": f"{site.url}/sign-in{query}#{link.secret}", "expires": timestamp(link.expires)}


async def enter(request: Request) -> Response:
    return await page(request, "sign_in.html")


for _path in (*_SHARED, "/declare", "/grants", "/overview"):
    router.get(_path)(enter)


@router.get("/sign-in")
async def sign_in_form(
    request: Request, wanted: Annotated[str, Query(alias="next")] = "/"
) -> Response:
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
    found = await (_spend(monitor, link) if link else _holder_of(monitor, token.strip()))
    if not found:
        log("sign_in_refused")
        problem = _BAD_LINK if link else _BAD_TOKEN
        return await page(request, "sign_in.html", 401, problem=problem, place=place)
    hashed, holder = found
    issued = await monitor.database.write(lambda tx: sign_ins.issue(tx, Kind.SESSION, hashed))
    log("signed_in", operator=holder.name)
    session = Session(holder, site_of(request), issued.secret)
    response = go_to(session, place)
    session.set_cookie(response, sign_ins.LIFE_S[Kind.SESSION])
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


async def _holder_of(monitor: Monitor, token: str) -> tuple[str, Holder] | None:
    holder = await monitor.holder(hashed := token_hash(token))
    return (hashed, holder) if holder else None


async def _spend(monitor: Monitor, link: str) -> tuple[str, Holder] | None:
    """A link that is meant for another server on the same database stays unspent."""
    if not (found := await standing_for(monitor, Kind.LINK, link)):
        return None
    first = await monitor.database.write(lambda tx: sign_ins.end(tx, link))
    return found if first else None
