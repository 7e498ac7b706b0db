"""The client for asyncio."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from typing import Self, Unpack

from zt.client.endpoint import IDLE_S, Endpoint, Request, Response
from zt.client.flows import ClientFlows, Declaration, RunFlows, identify
from zt.errors import ZtError
from zt.proxies import proxy_for


class _Session:
    pause = staticmethod(asyncio.sleep)

    def __init__(self, endpoint: Endpoint) -> None:
        import aiohttp  # Slow to import, and the blocking client does without it.

        self._endpoint, self._proxy = endpoint, proxy_for(endpoint.url)
        #: Made at first use, because it needs a running event loop.
        self._session: aiohttp.ClientSession | None = None

    async def exchange(self, request: Request) -> Response:
        import aiohttp

        # With no limit, a step that waits on a hold delays no other.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_S)
        )
        silence = request.timeout_s
        try:
            async with self._session.request(
                request.method,
                self._endpoint.url + request.path,
                data=request.body,
                headers=request.headers,
                proxy=self._proxy,
                allow_redirects=False,
                # Only `total` covers a server that stops reading the request.
                timeout=aiohttp.ClientTimeout(15 * silence, connect=silence, sock_read=silence),
            ) as response:
                return Response(response.status, await response.read())
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise self._endpoint.unreachable(error) from None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


def send_once(endpoint: Endpoint, request: Request) -> Response:
    """For blocking code, whose own thread may already be running an event loop."""

    async def send() -> Response:
        async with aclosing(_Session(endpoint)) as http:
            return await http.exchange(request)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, send()).result()


class AsyncRun(RunFlows):
    check = RunFlows._check
    wait = RunFlows._wait
    scan = RunFlows._scan
    end = RunFlows._end


class AsyncClient(ClientFlows):
    """Opens runs, with a launcher's token, and decides holds too with an operator's."""

    _http: _Session

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._endpoint = Endpoint.for_operator(os.environ, url, token)
        self._http = _Session(self._endpoint)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def declare(self, goal: str, **fields: Unpack[Declaration]) -> AsyncRun:
        return AsyncRun(self._http, *await self._declare(goal, fields))

    @asynccontextmanager
    async def run(self, goal: str, **fields: Unpack[Declaration]) -> AsyncIterator[AsyncRun]:
        """Declare a run, and end it with the block."""
        run = await self.declare(goal, **fields)
        try:
            yield run
        except BaseException:
            with suppress(ZtError):  # It would hide the failure that matters.
                await asyncio.shield(run.end("error"))
            raise
        await run.end()

    holds = ClientFlows._holds
    approve = ClientFlows._approve
    refuse = ClientFlows._refuse
    reject = ClientFlows._reject


@asynccontextmanager
async def attach_async(url: str | None = None, token: str | None = None) -> AsyncIterator[AsyncRun]:
    """A run that something else declared, by its run token. It stays open after the block."""
    endpoint = Endpoint.for_run(os.environ, url, token)
    async with aclosing(_Session(endpoint)) as http:
        yield AsyncRun(http, endpoint, await identify(http, endpoint))


@asynccontextmanager
async def conversations(endpoint: Endpoint) -> AsyncIterator[Callable[[str], AsyncRun]]:
    """Gives a standing key's run for each name. A run token has its own, whatever the name."""
    async with aclosing(_Session(endpoint)) as http:
        yield lambda name: AsyncRun(http, replace(endpoint, conversation=name), {"run_id": ""})
