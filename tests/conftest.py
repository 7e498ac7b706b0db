import gc
import os
import ssl
from contextlib import ExitStack
from itertools import count

import pytest
from support import forking
from support.provider import Provider
from support.server import RUNS_MET, SHARED_POLICY, Server, interpreter_settings

#: The files that take longest, which start first so that none is left to run alone at the end.
#: Those that mostly wait stand apart, or the cores would be idle.
LONGEST = (
    "store/test_outbox.py",
    "notify/test_delivery.py",
    "console/test_in_a_browser.py",
    "hooks/test_sessions.py",
    "console/test_for_a_team.py",
    "store/test_verification.py",
    "notify/test_slack.py",
    "store/test_crashes.py",
    "judge/test_second_stage.py",
    "store/test_standing_keys.py",
    "server/test_load.py",
    "conformance/test_verdicts_agree.py",
    "test_documentation.py",
    "conformance/test_refusals.py",
    "store/test_holds.py",
    "store/test_refusals.py",
    "server/test_limits.py",
    "store/test_replicas.py",
    "conformance/test_waiting.py",
    "server/test_access.py",
    "console/test_runs_and_overview.py",
    "store/test_memory.py",
    "store/test_stalls.py",
    "console/test_deciding.py",
    "store/test_workers.py",
    "hooks/test_server.py",
    "store/test_outages.py",
)


def pytest_xdist_auto_num_workers():
    """A test spends half its time waiting for a timeout or a poll, and others can use the core."""
    return min((os.cpu_count() or 1) + 4, 8)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported and collected lives to the end, so the collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {f"tests/{name}": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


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
