from contextlib import ExitStack

import pytest
from support.judge import Judge, verdict
from support.server import Server


@pytest.fixture(scope="session")
def shared_judge():
    with Judge() as judge:
        yield judge


@pytest.fixture
def judge(shared_judge):
    shared_judge.reset(verdict(False))
    return shared_judge


@pytest.fixture(scope="module")
def server_with(tmp_path_factory, shared_provider, shared_judge):
    """A server with the judge on and these further variables, shared by all who ask for it."""
    servers = {}

    def server(**variables):
        key = frozenset(variables.items())
        if key not in servers:
            folder, env = tmp_path_factory.mktemp("judged"), shared_judge.environment(**variables)
            servers[key] = stack.enter_context(Server(folder, shared_provider.url, env=env))
        return servers[key]

    with ExitStack() as stack:
        yield server
