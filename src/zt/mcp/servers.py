"""Reaching the guarded server."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from zt import judge
from zt.client.endpoint import RUN_TOKEN_PREFIX, Endpoint, is_http
from zt.errors import BadInput
from zt.proxies import LOOPBACK

#: A transport's streams of messages, one to read and one to write.
Streams = tuple[Any, Any]
Transport = AbstractAsyncContextManager[Streams]

# The SDK's own 1 MiB would refuse results that the same server can send over stdio.
_LARGEST_EVENT = 64 * 1024 * 1024


def environment_for(environment: Mapping[str, str], zt: Endpoint) -> dict[str, str]:
    """All that the user set, less every way to zt, under whatever name."""
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith("ZT_")
        and name not in judge.VARIABLES
        and RUN_TOKEN_PREFIX not in value
        and value.rstrip("/").removesuffix("/v1") != zt.url
    }


@asynccontextmanager
async def over_stdio(command: Sequence[str], environment: dict[str, str]) -> AsyncIterator[Streams]:
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env=environment)
    async with AsyncExitStack() as stack:
        try:
            streams = await stack.enter_async_context(stdio_client(server))
        except OSError as error:
            raise BadInput(f"cannot run {command[0]}: {error.strerror}") from None
        yield streams


@asynccontextmanager
async def over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Streams]:
    if not is_http(url):
        raise BadInput("--url should look like https://tools.example.com/mcp")
    async with (
        httpx2.AsyncClient(
            headers=headers,
            # The caller decides how long a call may take, and cancels it.
            timeout=httpx2.Timeout(30, read=None),
            trust_env=urlsplit(url).hostname not in LOOPBACK,
        ) as http,
        streamable_http_client(
            url,
            http_client=http,
            max_sse_event_size=_LARGEST_EVENT,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams
