import asyncio
import inspect
from contextlib import contextmanager
from threading import Thread

import pytest
from support.server import OPERATOR_TOKEN

from zt.client import AsyncClient, AsyncRun, Client, attach, attach_async


class Awaited:
    """The async client behind blocking calls, so that each test covers both clients."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return Awaited(found, self._loop) if callable(found) else found

    def __call__(self, *args, **kwargs):
        result = self._target(*args, **kwargs)
        if inspect.iscoroutine(result):
            result = asyncio.run_coroutine_threadsafe(result, self._loop).result()
        wrap = isinstance(result, AsyncRun | AsyncClient) or hasattr(result, "__aenter__")
        return Awaited(result, self._loop) if wrap else result

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *failure):
        return self.__aexit__(*failure)


@contextmanager
def event_loop():
    loop = asyncio.new_event_loop()
    (thread := Thread(target=loop.run_forever, daemon=True)).start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=["blocking", "async"])
def flavour(request):
    """`Client` and `attach`, or their async twins."""
    if request.param == "blocking":
        yield Client, attach
        return
    with event_loop() as loop:
        yield Awaited(AsyncClient, loop), Awaited(attach_async, loop)


@pytest.fixture
def zt(flavour, server):
    with flavour[0](server.url, OPERATOR_TOKEN) as client:
        yield client
