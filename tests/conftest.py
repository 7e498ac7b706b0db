from contextlib import ExitStack
from itertools import count

import pytest
from support.provider import Provider
from support.server import SHARED_POLICY, Server


@pytest.fixture(scope="session")
def shared_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(shared_provider):
    shared_provider.reset()
    return shared_provider


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, shared_provider):
    with Server(tmp_path_factory.mktemp("shared"), shared_provider.url, SHARED_POLICY) as server:
        yield server


@pytest.fixture
def server(shared_server, provider):
    return shared_server


@pytest.fixture
def start_server(tmp_path, provider):
    """For a test that needs its own policy or variables, or that stops its server."""
    numbers = count()
    with ExitStack() as stack:
        yield lambda policy=None, env=None: stack.enter_context(
            Server(tmp_path / f"server{next(numbers)}", provider.url, policy, env)
        )
