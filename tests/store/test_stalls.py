"""Every wait on the database is bounded, and only those who must wait do."""

import sqlite3
import sys
import time
from contextlib import closing, contextmanager

import psycopg
import pytest
from support.chat import ALLOWED, REQUEST, ask, called
from support.server import Server, eventually, in_background


@contextmanager
def within(seconds):
    began = time.monotonic()
    yield
    assert time.monotonic() - began < seconds


def step(run):
    return run.post("/v1/chat/completions", REQUEST)


def unavailable(answer):
    return (answer.status_code, answer.headers.get("x-should-retry")) == (503, "true")


@pytest.fixture
def on_postgresql(tmp_path, provider, postgres):
    provider.respond = lambda request: ALLOWED
    with Server(tmp_path, provider.url, env={"ZT_DATABASE_URL": postgres.create()}) as server:
        yield server


@pytest.mark.skipif(sys.platform != "linux", reason="finds PostgreSQL's processes in /proc")
def test_a_frozen_postgresql_gets_503_and_zt_still_stops_when_told(on_postgresql, postgres):
    server, run = on_postgresql, on_postgresql.declare()
    with postgres.frozen():
        with within(12):
            assert unavailable(step(run))
        with within(3):
            assert "does not answer" in server.client().get("/readyz").text
    eventually(lambda: server.client().get("/readyz").is_success)
    assert called(ask(run)) == ["post_slack_message"]
    with postgres.frozen(), within(20):
        server.stop()


def test_a_locked_run_keeps_only_itself_waiting(on_postgresql, provider):
    locked, other = on_postgresql.declare(), on_postgresql.declare()
    with psycopg.connect(on_postgresql.env["ZT_DATABASE_URL"]) as holder:
        holder.execute("SELECT 1 FROM runs WHERE run_id = %s FOR UPDATE", [locked.id])
        stuck = [in_background(step, locked) for _ in range(5)]
        eventually(lambda: len(provider.requests) == 5)
        assert step(other).status_code == 200
        assert not any(each.done() for each in stuck)
        with within(8):
            assert all(unavailable(each.result(30)) for each in stuck)
        patient = in_background(step, locked)
        eventually(lambda: len(provider.requests) == 7)
        time.sleep(0.3)
    assert patient.result(30).status_code == 200


def test_sqlite_locked_by_another_program_gets_503_in_seconds(tmp_path, provider):
    provider.respond = lambda request: ALLOWED
    with Server(tmp_path, provider.url) as server:
        runs = [server.declare() for _ in range(5)]
        with closing(sqlite3.connect(server.home / "zt.db", 30)) as other, within(9):
            other.execute("BEGIN IMMEDIATE")
            asked = [in_background(step, run) for run in runs]
            asked += [in_background(server.client().get, "/readyz")]
            asked += [in_background(server.api.post, "/api/checkpoints") for _ in range(4)]
            assert all(unavailable(each.result(60)) for each in asked)
        assert step(runs[0]).status_code == 200
