"""The client for ordinary code. Its objects can be shared between threads."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from zt.client.connections import Connections
from zt.client.endpoint import Endpoint, Request
from zt.client.flows import ClientFlows, Declaration, Flow, RunFlows, identify
from zt.errors import Unavailable, ZtError
from zt.jsontext import Json

P = ParamSpec("P")
T = TypeVar("T")


def _carry_out(http: Connections, flow: Flow[T]) -> T:
    try:
        wanted = next(flow)
        while True:
            if not isinstance(wanted, Request):
                time.sleep(wanted)
                wanted = next(flow)
                continue
            try:
                response = http.send(wanted)
            except Unavailable as error:
                wanted = flow.throw(error)
            else:
                wanted = flow.send(response)
    except StopIteration as done:
        result: T = done.value
        return result


def _method(flow: Callable[Concatenate[Any, P], Flow[T]]) -> Callable[Concatenate[Any, P], T]:
    @wraps(flow, assigned=("__doc__",))
    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _carry_out(self._http, flow(self, *args, **kwargs))

    return method


class Run(RunFlows):
    def __init__(self, http: Connections, endpoint: Endpoint, seal: Json) -> None:
        super().__init__(endpoint, seal)
        self._http = http

    check = _method(RunFlows._check)
    wait = _method(RunFlows._wait)
    scan = _method(RunFlows._scan)
    end = _method(RunFlows._end)


class Client(ClientFlows):
    """Opens runs, with a launcher's token, and decides holds too with an operator's."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._endpoint = Endpoint.for_operator(os.environ, url, token)
        self._http = Connections(self._endpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def declare(self, goal: str, **fields: Unpack[Declaration]) -> Run:
        return Run(self._http, *_carry_out(self._http, self._declare(goal, fields)))

    @contextmanager
    def run(self, goal: str, **fields: Unpack[Declaration]) -> Iterator[Run]:
        """Declare a run, and end it with the block."""
        run = self.declare(goal, **fields)
        try:
            yield run
        except BaseException:
            with suppress(ZtError):  # It would hide the failure that matters.
                run.end("error")
            raise
        run.end()

    holds = _method(ClientFlows._holds)
    approve = _method(ClientFlows._approve)
    refuse = _method(ClientFlows._refuse)
    reject = _method(ClientFlows._reject)


@contextmanager
def attach(url: str | None = None, token: str | None = None) -> Iterator[Run]:
    """A run that something else declared, by its run token. It stays open after the block."""
    endpoint = Endpoint.for_run(os.environ, url, token)
    with closing(Connections(endpoint)) as http:
        yield Run(http, endpoint, _carry_out(http, identify(endpoint)))
