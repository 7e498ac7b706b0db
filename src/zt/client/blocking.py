"""The client for ordinary code. Its objects can be shared between threads."""

import os
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar, Unpack, cast

from zt.client.connections import Connections
from zt.client.endpoint import Endpoint, Request, Response
from zt.client.flows import ClientFlows, Declaration, RunFlows, identify
from zt.errors import ZtError

P = ParamSpec("P")
T = TypeVar("T")


class _Blocking(Connections):
    """It never suspends, so an operation runs to its end with no event loop."""

    async def exchange(self, request: Request) -> Response:
        return self.send(request)

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251


def _blocking(flow: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(flow, assigned=("__doc__",))
    def carry_out(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            flow(*args, **kwargs).send(None)
        except StopIteration as done:
            return cast(T, done.value)
        raise AssertionError("a blocking operation was suspended")

    return carry_out


class Run(RunFlows):
    check = _blocking(RunFlows._check)
    wait = _blocking(RunFlows._wait)
    scan = _blocking(RunFlows._scan)
    end = _blocking(RunFlows._end)


class Client(ClientFlows):
    """Opens runs, with a launcher's token, and decides holds too with an operator's."""

    _http: _Blocking

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._endpoint = Endpoint.for_operator(os.environ, url, token)
        self._http = _Blocking(self._endpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def declare(self, goal: str, **fields: Unpack[Declaration]) -> Run:
        return Run(self._http, *_blocking(self._declare)(goal, fields))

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

    holds = _blocking(ClientFlows._holds)
    approve = _blocking(ClientFlows._approve)
    refuse = _blocking(ClientFlows._refuse)
    reject = _blocking(ClientFlows._reject)


@contextmanager
def attach(url: str | None = None, token: str | None = None) -> Iterator[Run]:
    """A run that something else declared, by its run token. It stays open after the block."""
    endpoint = Endpoint.for_run(os.environ, url, token)
    with closing(_Blocking(endpoint)) as http:
        yield Run(http, endpoint, _blocking(identify)(http, endpoint))
