"""Every test here runs on each API, and each way that its official client can read a reply."""

from contextlib import ExitStack

import pytest
from support import clients
from support.chat import NAMES
from support.server import METRICS, Server


@pytest.fixture(params=clients.APIS)
def api(request):
    return request.param


@pytest.fixture(params=clients.MODES)
def mode(request):
    return request.param


@pytest.fixture
def connect():
    """Gives the metrics agent of a run, on an API and in a mode."""
    with ExitStack() as stack:

        def connected(run, api, mode, **options):
            url, options = run.server.url, {"timeout": 60} | options
            agent = clients.agent(api, mode, url, run.token, METRICS["goal"], NAMES, **options)
            stack.callback(agent.client.close)
            return agent

        yield connected


@pytest.fixture(scope="module")
def _brisk_server(tmp_path_factory, shared_provider):
    policy = {
        "server": {"keep_alive_s": 0.05, "header_wait_s": 0.05, "limits": {"body_bytes": 2**21}},
        "agents": {"live-text": {"intent_monitoring": {"live_text": True}}},
    }
    with Server(tmp_path_factory.mktemp("brisk"), shared_provider.url, policy) as server:
        yield server


@pytest.fixture
def brisk_server(_brisk_server, provider):
    """A server that starts its keep-alives almost at once."""
    return _brisk_server
