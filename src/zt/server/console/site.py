"""Where the console is, as a browser sees it, and refusing requests that come from elsewhere."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request
from pydantic import HttpUrl

from zt.errors import Forbidden
from zt.runtime.monitor import Monitor


@dataclass(frozen=True, slots=True)
class Site:
    origin: str
    #: The path under which a proxy serves zt, or "".
    root: str = ""

    @property
    def url(self) -> str:
        return self.origin + self.root


def public_site(monitor: Monitor) -> Site | None:
    """A private server shares the policy of the server at `public_url`, but is not that server."""
    if monitor.private or not (given := monitor.policy.server.public_url):
        return None
    # Written as browsers write it: in lower case and Punycode, and with no default port.
    url = urlsplit(str(HttpUrl(given)))
    return Site(f"{url.scheme}://{url.netloc}", url.path.rstrip("/"))


def site_of(request: Request) -> Site:
    """Any other name could be a stranger's that resolves to this server (DNS rebinding)."""
    host = request.headers.get("host", "").lower()
    public = public_site(request.app.state.monitor)
    if public and host == urlsplit(public.origin).netloc:
        return public
    if _needs_no_dns(host):
        return Site(f"{request.url.scheme}://{host}")
    raise Forbidden(
        "The console does not answer to this host name. Set `server.public_url` in the policy to "
        "the address that people use, and have any proxy pass the Host header on."
    )


def require_own_origin(request: Request) -> None:
    """SameSite lets through a page on another port or a sibling domain; this does not."""
    own = [
        site.origin for site in (site_of(request), public_site(request.app.state.monitor)) if site
    ]
    fetched_from = request.headers.get("sec-fetch-site", "same-origin")
    if request.headers.get("origin", own[0]) not in own or fetched_from != "same-origin":
        raise Forbidden(
            "This form was sent from another site, so nothing was changed. "
            "If zt is behind a proxy, set `server.public_url`."
        )


def _needs_no_dns(host: str) -> bool:
    name, colon, port = host.rpartition(":")
    if not (colon and port.isdecimal()):
        name = host
    try:
        return name == "localhost" or bool(ip_address(name.strip("[]")))
    except ValueError:
        return False
