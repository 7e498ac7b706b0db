"""Reading a request within the limits, and writing an error that every client understands."""

import asyncio
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope

from zt import jsontext
from zt.errors import BadInput, TooLarge, Unauthenticated, ZtError
from zt.jsontext import Json
from zt.runtime.telemetry import log_failure
from zt.wire import FAMILIES, error_body, splicing
from zt.wire.splicing import Parts

#: Work on more bytes than this leaves the event loop.
LARGE = 1024 * 1024

_KEY_HEADERS = [h for one in FAMILIES for h in one.key_headers.values() if h != "authorization"]

T = TypeVar("T")


async def compute(body: bytes, work: Callable[[], T]) -> T:
    """Work whose cost grows with the body."""
    return await asyncio.to_thread(work) if len(body) > LARGE else work()


def headers_of(scope: Scope) -> dict[str, str]:
    """The first of each name. Starlette's `Headers` would search the list at every look-up."""
    pairs = reversed(scope["headers"])
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in pairs}


def credential(headers: Mapping[str, str]) -> str:
    """From wherever a provider's client puts its key. A zt token wins over any other."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    given = [bearer.strip()] if scheme.lower() == "bearer" else []
    given += [headers.get(name, "") for name in _KEY_HEADERS]
    if not (token := max(given, key=lambda text: (text.startswith("zt_"), bool(text)))):
        raise Unauthenticated("This request has no key. Send it as `Authorization: Bearer TOKEN`.")
    return token


async def read_body(
    headers: Mapping[str, str],
    receive: Receive,
    most: int,
    reserve: Callable[[int], None] = lambda size: None,
) -> bytes:
    """`reserve` is told how large the body is known to be, and may raise to refuse it."""
    too_large = f"The request body is over zt's limit of {most} bytes."
    if (declared := int(headers.get("content-length", 0))) > most:
        raise TooLarge(too_large)
    reserve(declared)
    chunks, size, more = [], 0, True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
        if size > most:
            raise TooLarge(too_large)
        reserve(size)
    body = b"".join(chunks)
    if (encoding := headers.get("content-encoding", "identity").lower()) != "identity":
        body = await asyncio.to_thread(_inflate, body, encoding, most + 1)
        if len(body) > most:
            raise TooLarge(too_large)
        reserve(len(body))
    return body


def _inflate(body: bytes, encoding: str, most: int) -> bytes:
    if encoding not in ("gzip", "deflate"):
        raise BadInput("Content-Encoding: zt reads gzip and deflate. Use one, or none.")
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, most)
    except zlib.error:
        raise BadInput(f"Content-Encoding: the body is not valid {encoding}.") from None


def parse_object(data: bytes, last: Parts) -> tuple[Json, Parts]:
    try:
        value, parts = splicing.parse(data, last)
    except ValueError as error:
        raise BadInput(f"The request body is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise BadInput("The request body should be a JSON object.")
    return value, parts


def as_reported(error: Exception) -> ZtError:
    """What the caller is told. A fault of zt's own is logged, and is never an allow."""
    if not isinstance(error, ZtError):
        log_failure("internal_error", error)
        return ZtError("zt failed while checking this request, and released nothing.")
    if error.status >= 500:
        log_failure("request_failed", error)
    return error


def json_response(
    body: str | bytes, status: int = 200, headers: Iterable[tuple[str, str]] = ()
) -> Response:
    return Response(body, status, dict(headers), "application/json")


def error_response(error: ZtError, body: Callable[[ZtError], Json] = error_body) -> Response:
    retry = ("x-should-retry", "true" if error.retryable else "false")
    return json_response(jsontext.dumps(body(error)), error.status, [retry])
