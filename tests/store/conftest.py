"""Every test in this folder runs on SQLite and on PostgreSQL."""

import os
import shutil

import pytest
from support.postgres import Postgres, find_programs
from support.server import SHARED_POLICY, Server


@pytest.fixture(scope="session")
def postgres():
    if not (programs := find_programs()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with Postgres(programs) as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request):
    """Gives the variables that select a new database: empty, or a copy of the one `like`."""
    if request.param == "sqlite":
        return lambda like=None: {}
    cluster = request.getfixturevalue("postgres")
    return lambda like=None: {"ZT_DATABASE_URL": cluster.create(like and like["ZT_DATABASE_URL"])}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, shared_provider, new_database):
    folder = tmp_path_factory.mktemp("store")
    with Server(folder, shared_provider.url, SHARED_POLICY, new_database()) as server:
        yield server


@pytest.fixture
def start_server(start_server, new_database):
    return lambda policy=None, env=None: start_server(policy, new_database() | (env or {}))


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, shared_provider, new_database):
    env = new_database()
    one, two = (
        Server(tmp_path_factory.mktemp("replica"), shared_provider.url, env=env) for _ in "12"
    )
    two.forked = False
    with one:
        if env:
            two.home.mkdir()
            shutil.copy(one.home / "signing.key", two.home)
        else:
            two.home = one.home
        with two:
            yield one, two
