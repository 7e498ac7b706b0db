"""The client for asyncio."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

import httpx

from zt.client import flows
from zt.client.endpoint import NO_ANSWER, Endpoint
from zt.client.flows import Flow, IntentFields, RunFlows
from zt.errors import ZtError
from zt.jsontext import Json

P = ParamSpec("P")
T = TypeVar("T")


async def _carry_out(http: httpx.AsyncClient, endpoint: Endpoint, flow: Flow[T]) -> T:
    try:
        wanted = next(flow)
        while True:
            if not isinstance(wanted, httpx.Request):
                await asyncio.sleep(wanted)
                wanted = next(flow)
                continue
            try:
                response = await http.send(wanted)
            except NO_ANSWER as error:
                wanted = flow.throw(endpoint.unreachable(error))
            else:
                wanted = flow.send(response)
    except StopIteration as done:
        result: T = done.value
        return result


def _method(
    flow: Callable[Concatenate[RunFlows, P], Flow[T]],
) -> Callable[Concatenate["AsyncRun", P], Coroutine[Any, Any, T]]:
    @wraps(flow, assigned=("__doc__",))
    async def method(run: "AsyncRun", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _carry_out(run._http, run._endpoint, flow(run, *args, **kwargs))

    return method


class AsyncRun(RunFlows):
    def __init__(self, http: httpx.AsyncClient, endpoint: Endpoint, seal: Json) -> None:
        super().__init__(endpoint, seal)
        self._http = http

    check = _method(RunFlows._check)
    wait = _method(RunFlows._wait)
    scan = _method(RunFlows._scan)
    end = _method(RunFlows._end)


class AsyncClient:
    """Opens runs, with a launcher's or an operator's token."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._endpoint = Endpoint.for_operator(os.environ, url, token)
        self._http = httpx.AsyncClient(**self._endpoint.client_options())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def declare(self, goal: str, **fields: Unpack[IntentFields]) -> AsyncRun:
        flow = flows.declare(self._endpoint, goal, fields)
        return AsyncRun(self._http, *await _carry_out(self._http, self._endpoint, flow))

    @asynccontextmanager
    async def run(self, goal: str, **fields: Unpack[IntentFields]) -> AsyncIterator[AsyncRun]:
        """Declare a run, and end it with the block."""
        run = await self.declare(goal, **fields)
        try:
            yield run
        except BaseException:
            with suppress(ZtError):  # It would hide the failure that matters.
                await asyncio.shield(run.end("error"))
            raise
        await run.end()


@asynccontextmanager
async def attach_async(url: str | None = None, token: str | None = None) -> AsyncIterator[AsyncRun]:
    """A run that something else declared, by its run token. It stays open after the block."""
    endpoint = Endpoint.for_run(os.environ, url, token)
    async with httpx.AsyncClient(**endpoint.client_options()) as http:
        yield AsyncRun(http, endpoint, await _carry_out(http, endpoint, flows.identify(endpoint)))
