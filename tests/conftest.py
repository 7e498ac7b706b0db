import os
import ssl
from contextlib import ExitStack
from itertools import count

import pytest
from support import forking
from support.provider import Provider
from support.server import RUNS_MET, SHARED_POLICY, Server, interpreter_settings


def pytest_configure(config):
    # Each new HTTP client would read every certificate in a bundle, but none in a folder.
    if folder := ssl.get_default_verify_paths().capath:
        os.environ["SSL_CERT_DIR"] = folder
        os.environ.pop("SSL_CERT_FILE", None)
    stack = ExitStack()
    stack.enter_context(forking.parent(interpreter_settings()))
    config.add_cleanup(stack.close)


@pytest.fixture(scope="session")
def shared_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(shared_provider):
    """An agent that a test leaves waiting cannot take a later test's turn."""
    shared_provider.reset()
    RUNS_MET.clear()
    yield shared_provider
    shared_provider.turn_away(RUNS_MET)


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, shared_provider):
    folder = tmp_path_factory.mktemp("shared")
    with Server(folder, shared_provider.url, SHARED_POLICY, forked=False) as server:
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
