"""What an HTTP request does to a data store, and what stands for its answer."""

import re

from zt.effects import addresses
from zt.effects.action import UNKNOWN
from zt.effects.asking import Deed
from zt.effects.footprint import Footprint
from zt.effects.sql import is_shaped_like_sql, read_sql
from zt.effects.vocabulary import listed, pattern

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

_DOWNLOAD = re.compile(rf"{UNKNOWN}<([^{UNKNOWN}\s]*)>{UNKNOWN}")


def download_marker(url: str) -> str:
    """Stands for what a URL gives, in pipes, variables and files, so that running it is seen."""
    return f"{UNKNOWN}<{''.join(url[:500].replace(UNKNOWN, '').split())}>{UNKNOWN}"


def downloads_in(code: str) -> list[str]:
    """The URLs whose text would be run. One in the middle of a line is an argument."""
    found = _DOWNLOAD.finditer(code)
    return [one[1] for one in found if code[one.start() - 1 : one.start()] in ("", "\n")]


def without_downloads(code: str) -> str:
    return _DOWNLOAD.sub(UNKNOWN, code)


def read_request(footprint: Footprint, address: str, method: str, body: str) -> None:
    """Search engines and some databases are driven over HTTP, and known by their ports."""
    url = addresses.parse_url(address)
    if method.upper() in SAFE_METHODS or not (url or address.startswith(UNKNOWN)):
        return
    path = (url.rest if url else address).partition("?")[0]
    is_store = url is not None and url.port in listed("code.http.ports")
    wipes = pattern("code.http.wipes").search(f"{path} {body[:2000]}")
    with footprint.nested():
        footprint.place = footprint.place.within(hosts=(url.host,) if url else ())
        if is_store and is_shaped_like_sql(body):
            read_sql(body, footprint)
        elif wipes or (is_store and not pattern("code.http.reads").search(path)):
            names = [part for part in path.split("/") if part and not part.startswith("_")]
            is_whole = method.upper() == "DELETE" and not pattern("code.http.one").search(path)
            deed = Deed(targets=tuple(names[-1:]))
            footprint.change_data(f"{method} {address}", deed, destroys=bool(wipes) or is_whole)
