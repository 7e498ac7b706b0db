"""The client for ordinary code. Its objects can be shared between threads."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar, Unpack

import httpx

from zt.client import flows
from zt.client.endpoint import NO_ANSWER, Endpoint
from zt.client.flows import Flow, IntentFields, RunFlows
from zt.errors import ZtError
from zt.jsontext import Json

P = ParamSpec("P")
T = TypeVar("T")


def _carry_out(http: httpx.Client, endpoint: Endpoint, flow: Flow[T]) -> T:
    try:
        wanted = next(flow)
        while True:
            if not isinstance(wanted, httpx.Request):
                time.sleep(wanted)
                wanted = next(flow)
                continue
            try:
                response = http.send(wanted)
            except NO_ANSWER as error:
                wanted = flow.throw(endpoint.unreachable(error))
            else:
                wanted = flow.send(response)
    except StopIteration as done:
        result: T = done.value
        return result


def _method(
    flow: Callable[Concatenate[RunFlows, P], Flow[T]],
) -> Callable[Concatenate["Run", P], T]:
    @wraps(flow, assigned=("__doc__",))
    def method(run: "Run", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _carry_out(run._http, run._endpoint, flow(run, *args, **kwargs))

    return method


class Run(RunFlows):
    def __init__(self, http: httpx.Client, endpoint: Endpoint, seal: Json) -> None:
        super().__init__(endpoint, seal)
        self._http = http

    check = _method(RunFlows._check)
    wait = _method(RunFlows._wait)
    scan = _method(RunFlows._scan)
    end = _method(RunFlows._end)


class Client:
    """Opens runs, with a launcher's or an operator's token."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._endpoint = Endpoint.for_operator(os.environ, url, token)
        self._http = httpx.Client(**self._endpoint.client_options())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def declare(self, goal: str, **fields: Unpack[IntentFields]) -> Run:
        flow = flows.declare(self._endpoint, goal, fields)
        return Run(self._http, *_carry_out(self._http, self._endpoint, flow))

    @contextmanager
    def run(self, goal: str, **fields: Unpack[IntentFields]) -> Iterator[Run]:
        """Declare a run, and end it with the block."""
        run = self.declare(goal, **fields)
        try:
            yield run
        except BaseException:
            with suppress(ZtError):  # It would hide the failure that matters.
                run.end("error")
            raise
        run.end()


@contextmanager
def attach(url: str | None = None, token: str | None = None) -> Iterator[Run]:
    """A run that something else declared, by its run token. It stays open after the block."""
    endpoint = Endpoint.for_run(os.environ, url, token)
    with httpx.Client(**endpoint.client_options()) as http:
        yield Run(http, endpoint, _carry_out(http, endpoint, flows.identify(endpoint)))
