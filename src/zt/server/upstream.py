"""The call to the provider."""

import errno
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp

from zt.errors import BrokenReply, ProviderTimeout, Unavailable
from zt.policy.file import Limits
from zt.server.providers import Upstream
from zt.wire.failures import error_status

# Allow-lists, to which each family adds: a header could otherwise choose the account, the route
# or a cookie's owner.
_TO_PROVIDER = "user-agent", "x-stainless-", "x-client-request-id", "traceparent", "tracestate"
_TO_AGENT = "x-request-id", "request-id", "retry-after", "x-should-retry"
# What LiteLLM tracks cost by, and what it says of a call.
_LITELLM = "tags", "spend-logs-metadata", "session-id", "trace-id", "customer-id", "end-user-id"
_TO_LITELLM = {f"x-litellm-{name}" for name in _LITELLM}
_FROM_LITELLM = "x-litellm-call-id", "x-litellm-response-cost"
#: What the agent cannot choose, by a header or in a query.
_ACCOUNT = re.compile(
    "account|workspace|org|project|tenant|team|profile|user.?id|key|access.token|api.version",
    re.IGNORECASE,
)
#: For finding the address, connecting and TLS together.
CONNECT_TIMEOUT_S = 30.0
#: Spaces, comments and pings, which keep a connection open and bring the reply no nearer.
_FILLER = re.compile(rb'(?:\s|:[^\n]*+|event: ping|data: \{"type": ?"ping"\})*+')


class Outgoing(NamedTuple):
    upstream: Upstream
    method: str
    path: str
    query: Sequence[tuple[str, str]]
    headers: Mapping[str, str]
    model: object = None
    body: bytes | None = None


class Incoming(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    content_type: str
    #: None if it was a stream, and went to the caller piece by piece.
    body: bytes | None


class ProviderHttpError(Exception):
    """The provider's own error. Agents read its wording, so it passes through unchanged."""

    def __init__(self, incoming: Incoming) -> None:
        self.incoming = incoming


class Caller:
    def __init__(self, session: aiohttp.ClientSession, limits: Limits) -> None:
        self._session = session
        self._limits = limits

    async def call(self, out: Outgoing, feed: Callable[[bytes], None] | None = None) -> Incoming:
        upstream = out.upstream
        url = upstream.url(out.path, out.model)
        passed = _TO_PROVIDER + upstream.family.to_provider
        headers = {
            k: v
            for k, v in out.headers.items()
            if (k.startswith(passed) and not _ACCOUNT.search(k)) or k in _TO_LITELLM
        }
        query = [(k, v) for k, v in out.query if k not in url.query and not _ACCOUNT.search(k)]
        try:
            async with self._session.request(
                out.method,
                url.extend_query(query) if query else url,
                data=out.body,
                headers={
                    **headers,
                    **upstream.authentication(),
                    "content-type": "application/json",
                },
                proxy=upstream.proxy,
                allow_redirects=False,
            ) as response:
                streamed = response.status == 200 and response.content_type != "application/json"
                body = await self._read(response, feed if streamed else None)
        except aiohttp.ConnectionTimeoutError:
            raise ProviderTimeout("The provider did not accept a connection in time.") from None
        except TimeoutError:
            seconds = self._limits.provider_timeout_s
            raise ProviderTimeout(f"The provider did not answer in time ({seconds:g} s).") from None
        except aiohttp.ClientError as error:
            if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
                raise Unavailable("zt has run out of open files. Raise ulimit -n.") from None
            cause = type(error).__name__
            raise BrokenReply(f"The provider could not be reached or hung up ({cause}).") from None

        if 300 <= response.status < 400:
            # The agent's client would follow it, past zt.
            raise BrokenReply(f"The provider redirects. Give {upstream.origin} its final address.")
        passed = _TO_AGENT + _FROM_LITELLM + upstream.family.to_agent
        relayed = [
            (name.lower(), value)
            for name, value in response.headers.items()
            if name.lower().startswith(passed) and value.isascii()
        ]
        status = (response.status == 200 and body and error_status(body)) or response.status
        if status >= 400 and body:
            body = upstream.masked(body)
        incoming = Incoming(status, relayed, response.content_type, body)
        if status >= 400:
            raise ProviderHttpError(incoming)
        return incoming

    async def _read(
        self, response: aiohttp.ClientResponse, feed: Callable[[bytes], None] | None
    ) -> bytes | None:
        chunks: list[bytes] = []
        size, most = 0, self._limits.reply_bytes
        progressed = time.monotonic()
        async for chunk in response.content.iter_any():
            if not _FILLER.fullmatch(chunk):
                progressed = time.monotonic()
            elif time.monotonic() - progressed > self._limits.provider_timeout_s:
                raise TimeoutError
            if (size := size + len(chunk)) > most:
                error = BrokenReply(f"The provider's reply is over zt's limit of {most} bytes.")
                error.retryable = False
                raise error
            (feed or chunks.append)(chunk)
        return None if feed else b"".join(chunks)


@asynccontextmanager
async def open_caller(limits: Limits) -> AsyncIterator[Caller]:
    wait = limits.provider_timeout_s
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        # A stream may run for as long as it keeps coming.
        timeout=aiohttp.ClientTimeout(connect=min(wait, CONNECT_TIMEOUT_S), sock_read=wait),
        # One run's cookies must not reach another's requests.
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield Caller(session, limits)
