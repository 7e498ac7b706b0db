"""While a decision cannot be stored nothing is released, and zt recovers by itself."""

import resource
import sys
from threading import Event

import psycopg
import pytest
from support.chat import ALLOWED, HELD, REQUEST, ask, called
from support.provider import Turn
from support.server import Server, eventually, in_background


def refused(run, cause):
    for stream in (False, True):
        answer = run.post("/v1/chat/completions", REQUEST | {"stream": stream})
        assert (answer.status_code, answer.headers["x-should-retry"]) == (503, "true")
        assert "post_slack_message" not in answer.text
    readiness = run.server.client().get("/readyz")
    assert readiness.status_code == 503
    assert cause in readiness.json()["error"]["message"]
    assert run.server.client().get("/healthz").status_code == 200


def recovered(run):
    eventually(lambda: run.server.client().get("/readyz").is_success)
    assert called(ask(run)) == ["post_slack_message"]
    assert run.server.zt("verify").returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_takes_no_more(tmp_path, provider):
    provider.respond = lambda request: ALLOWED
    with Server(tmp_path, provider.url) as server:
        run = server.declare()
        # Room for a small write, but not for a step: readiness must not be fooled.
        room = (server.home / "zt.db-wal").stat().st_size + 9_000
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, before[1]))
        refused(run, "disk")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        recovered(run)


def test_postgresql_stopped(tmp_path, provider, postgres):
    provider.respond = lambda request: ALLOWED
    with Server(tmp_path, provider.url, env={"ZT_DATABASE_URL": postgres.create()}) as server:
        run, held, gate = server.declare(), server.declare(), Event()
        provider.script(HELD, Turn(calls=ALLOWED.calls, gate=gate))
        waiting = in_background(ask, held)
        held.wait_for_hold()
        in_flight = in_background(ask, run)
        eventually(lambda: len(provider.requests) == 2)
        postgres.stop()
        try:
            gate.set()
            assert in_flight.exception(30).status_code == 503
            refused(run, "PostgreSQL")
        finally:
            postgres.start()
        recovered(run)
        held.decide("approve")
        assert called(waiting.result(30)) == ["create_user"]


def test_sigterm_lets_steps_finish_and_keeps_holds(start_server, provider):
    server = start_server()
    run, held, gate = server.declare(), server.declare(), Event()
    provider.script(HELD, Turn(calls=ALLOWED.calls, gate=gate))
    waiting = in_background(ask, held)
    held.wait_for_hold()
    in_flight = in_background(ask, run)
    eventually(lambda: len(provider.requests) == 2)
    server.process.terminate()
    assert waiting.exception(30).status_code == 503
    gate.set()
    assert called(in_flight.result(30)) == ["post_slack_message"]
    assert server.process.wait(30) == 0

    server.stop()
    server.start()
    held.decide("approve")
    assert called(ask(held)) == ["create_user"]


def test_a_lock_that_is_never_freed_stalls_other_runs_only_briefly(tmp_path, provider, postgres):
    provider.respond = lambda request: ALLOWED
    url = postgres.create()
    with Server(tmp_path, provider.url, env={"ZT_DATABASE_URL": url}) as server:
        stuck, other = server.declare(), server.declare()
        with psycopg.connect(url) as frozen:
            frozen.execute("SELECT 1 FROM runs WHERE run_id = %s FOR UPDATE", [stuck.id])
            waiting = in_background(ask, stuck)
            eventually(lambda: provider.requests)
            assert called(ask(other)) == ["post_slack_message"]
            assert waiting.exception(30).status_code == 503
