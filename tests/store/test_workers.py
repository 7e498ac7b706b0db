"""`zt serve --workers` is one server, whichever worker answers."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import pytest
from support.chat import ALLOWED, HELD, REQUEST, ask, called
from support.checks import verdict
from support.console import Visitor, new_link
from support.provider import Turn
from support.server import (
    OPERATOR_TOKEN,
    clean_environment,
    eventually,
    in_background,
    run_zt,
)
from support.slack import Receiver
from support.stops import halted, metric, notifying
from support.workers import Workers

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="workers are forked")
MB = 1024 * 1024


def step(run, **more):
    return run.post("/v1/chat/completions", REQUEST | more)


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


def one_on_each(server, provider, gate, **more):
    """Requests that stay in flight until the gate opens."""
    provider.respond = lambda request: Turn(calls=ALLOWED.calls, gate=gate)
    runs, taken = [server.declare() for _ in range(2)], []
    for number, run in enumerate(runs):
        with server.only(number):
            taken.append(in_background(step, run, **more))
            eventually(lambda: len(provider.requests) == len(taken))
    return taken


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def server(tmp_path_factory, shared_provider, new_database, receiver):
    folder = tmp_path_factory.mktemp("workers")
    limits = {"requests_in_flight": 3, "bytes_in_flight": 5 * MB, "body_bytes": 3 * MB}
    policy = {"server": {"limits": limits}, "agents": {"watched": notifying("webhook")}}
    hook = {"ZT_WEBHOOK_URL": receiver.url, "ZT_WEBHOOK_SECRET": "whsec_" + "bWFkZS11cC1z" * 4}
    server = Workers(folder, shared_provider.url, policy, new_database() | hook)
    server.flags += "--record", str(folder / "runs")
    with server:
        yield server


def test_a_hold_that_is_decided_through_one_releases_a_request_on_the_other(server, provider):
    run = server.declare()
    provider.script(HELD)
    with server.only(0):
        waiting = in_background(ask, run)
        eventually(lambda: provider.requests)
    path = f"/api/holds/{run.wait_for_hold()['hold_id']}/approve"
    with server.only(1), server.client(OPERATOR_TOKEN) as operator:
        assert operator.post(path).is_success
    assert called(waiting.result(30)) == ["create_user"]


def test_metrics_count_every_worker_and_outlast_one_that_is_replaced(server):
    def allowed():
        return metric(server, "zt_verdicts_total", verdict="allow", mode="enforce") or 0

    before, run = allowed(), server.declare()
    for number in (0, 1, 1):
        with server.only(number):
            assert verdict(run, "format_report") == "allow"
    eventually(lambda: allowed() == before + 3)
    server.kill_workers(0, 1)
    assert verdict(run, "format_report") == "allow"
    eventually(lambda: allowed() == before + 4)
    assert metric(server, "zt_pending_holds") == 0
    assert [line["status"] for line in server.logged("worker_ended")][-2:] == [-9, -9]


def test_a_sign_in_holds_on_every_worker_and_its_link_works_once(server):
    link = new_link(server)
    with server.only(0):
        visitor = Visitor(server, link=link)
    with server.only(1), server.client() as client:
        assert client.get(f"{visitor.base}/runs", headers={"cookie": visitor.cookie}).is_success
        assert not Visitor(server, link=link).signed_in


def test_limits_are_for_all_workers_together(server, provider):
    gate, run, large = Event(), server.declare(), "x" * 2 * MB
    taken = one_on_each(server, provider, gate, user=large)
    assert "bytes_in_flight" in step(run, user=large).text
    taken.append(in_background(step, run))
    eventually(lambda: len(provider.requests) == 3)
    for number in (0, 1):
        with server.only(number):
            assert "requests_in_flight" in step(run).text
            assert server.client().get("/readyz").status_code == 503

    server.kill_workers(0, 1)
    assert all(each.exception(30) for each in taken)
    gate.set()
    assert server.client().get("/readyz").is_success
    assert step(run, user=large).is_success


@pytest.mark.skipif(sys.platform != "linux", reason="counts open files in /proc")
def test_a_burst_of_connections_is_shared(server):
    def files():
        return [len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in server.pids]

    before = files()
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        eventually(lambda: sum(files()) - sum(before) >= 190)
        assert all(now - then > 50 for now, then in zip(files(), before, strict=True))


def test_each_notification_is_sent_once(server, provider, receiver):
    runs = [halted(server, provider, agent_id="watched") for _ in range(5)]
    eventually(lambda: not server.sql("SELECT 1 FROM outbox"))
    assert [len(receiver.about(run.id)) for run in runs] == [1] * 5


def test_a_recording_has_the_steps_that_every_worker_took(server, provider):
    gate, run = Event(), server.declare()
    provider.script(Turn("The slow one.", gate=gate), Turn("The quick one."))
    with server.only(0):
        slow = in_background(ask, run)
        eventually(lambda: provider.requests)
    with server.only(1):
        ask(run, [{"role": "user", "content": "Meanwhile, say hello."}])
    gate.set()
    slow.result(30)
    line = json.loads((server.folder / "runs" / f"{run.id}.jsonl").read_text())
    said = [message["content"] for message in line["messages"] if message["role"] == "assistant"]
    assert said == ["The quick one.", "The slow one."]


def test_they_start_as_one_and_drain_as_one(tmp_path, provider, new_database):
    kept, gate = tmp_path / "checkpoints", Event()
    policy = {"server": {"checkpoints": {"folder": str(kept), "interval_s": 0}}}
    with Workers(tmp_path, provider.url, policy, new_database()) as server:
        events = [json.loads(line)["event"] for line in server.log.splitlines()]
        assert events == ["worker_ready", "worker_ready", "ready"]
        taken = one_on_each(server, provider, gate)
        server.process.terminate()
        eventually(lambda: not is_listening(server))
        gate.set()
        assert [each.result(30).status_code for each in taken] == [200, 200]
        assert server.process.wait(30) == 0
        assert server.process.stdout.read() == ""
    (last,) = kept.iterdir()
    assert [head["seq"] for head in json.loads(last.read_text())["open_runs"]] == [2, 2]
    assert not (server.home / "server.url").exists()


def test_one_makes_the_checkpoints_and_none_outlives_a_killed_parent(tmp_path, provider):
    policy = {"server": {"checkpoints": {"interval_s": 1}}}
    (scratch := tmp_path / "scratch").mkdir()
    with Workers(tmp_path, provider.url, policy, {"TMPDIR": str(scratch)}) as server:
        eventually(lambda: server.logged("checkpoint_made"))
        began = time.monotonic()
        eventually(lambda: len(server.logged("checkpoint_made")) >= 3)
        assert time.monotonic() - began > 1.5
        server.process.kill()
        # The pipe ends when the last process that has it does.
        assert in_background(server.process.stdout.read).result(30) == ""
    assert not is_listening(server)
    assert not list(scratch.iterdir())


def test_a_worker_that_cannot_start_is_tried_again(tmp_path, provider):
    with Workers(tmp_path, provider.url) as server:
        (key := server.home / "signing.key").rename(away := tmp_path / "away")
        replaced = in_background(server.kill_workers, 1)
        assert "signing.key" in eventually(lambda: server.logged("worker_failed"))[0]["message"]
        assert server.client().get("/readyz").is_success
        away.rename(key)
        replaced.result(30)


def test_a_mistake_is_reported_once(tmp_path):
    def serve(workers, **env):
        result = run_zt("serve", "--port", 0, "--workers", workers, home=tmp_path / "zt", env=env)
        assert result.returncode == 2
        return result.stderr

    for number in (0, -1, 1_000, "two"):
        assert "--workers" in serve(number)
    (line,) = serve(3, ZT_DATABASE_URL="mysql://").splitlines()
    assert "ZT_DATABASE_URL should look like" in line


def test_a_platform_without_fork_is_told_what_to_do(tmp_path):
    program = "import os, zt.cli; del os.fork; exit(zt.cli.main(['serve', '--workers', '2']))"
    env = clean_environment(tmp_path / "zt")
    result = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True)
    assert result.returncode == 2
    assert b"cannot fork" in result.stderr
