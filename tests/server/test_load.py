"""No connection, request or run can take more than its share, or keep it for good."""

import asyncio
import gc
import json
import re
import socket
import sys
import threading
import time
import weakref
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest
import support.server
from support.chat import ALLOWED, HELD, OPENING, REQUEST, ask, called
from support.checks import calling, check, results
from support.plant import PLANT
from support.provider import Turn
from support.server import METRICS, SHARED_POLICY, Server, eventually, in_background

from zt.audit.events import EventType
from zt.effects import Homes
from zt.home import Home
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.runtime.models import Models
from zt.runtime.open_runs import OpenRun, OpenRuns
from zt.store.journal import locked
from zt.store.opening import open_database
from zt.transcript import Call, Reply

MB = 1024 * 1024


def step(run, **more):
    return run.post("/v1/chat/completions", REQUEST | more)


def is_closed_in_time(connection):
    with suppress(ConnectionResetError):
        try:
            while connection.recv(4096):
                pass
        except TimeoutError:
            return False
    return True


def ready(server):
    return server.client().get("/readyz")


@pytest.mark.parametrize(
    ("limits", "padding"),
    [({"requests_in_flight": 2}, 0), ({"bytes_in_flight": 5 * MB, "body_bytes": 3 * MB}, 2 * MB)],
)
def test_past_its_capacity_zt_says_so_and_recovers(start_server, provider, limits, padding):
    server, gate = start_server({"server": {"limits": limits}}), threading.Event()
    provider.respond = lambda request: Turn(calls=ALLOWED.calls, gate=gate)
    run, more = server.declare(), {"user": "x" * padding}
    taken = [in_background(step, run, **more) for _ in range(2)]
    eventually(lambda: len(provider.requests) == 2)

    turned_away = step(run, **more)
    assert (turned_away.status_code, turned_away.headers["x-should-retry"]) == (503, "true")
    assert next(iter(limits)) in turned_away.text
    assert "at capacity" in ready(server).text
    if padding:
        assert check(run, calling(("format_report", {})))["verdict"] == "allow"
    gate.set()
    assert [each.result(30).status_code for each in taken] == [200, 200]
    eventually(lambda: ready(server).is_success)
    assert step(run, **more).status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_the_limit_on_open_files_is_raised(tmp_path, provider):
    import resource

    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(1024, before[1]), before[1]))
    try:
        with Server(tmp_path, provider.url) as server:
            soft, _ = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert soft >= min(before[1], 10_000)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell's ulimit")
def test_with_few_files_idle_connections_make_room_and_the_limit_is_named(
    tmp_path, provider, monkeypatch
):
    limited = ["sh", "-c", 'ulimit -n 140 && exec "$@"', "sh", *support.server.ZT]
    monkeypatch.setattr(support.server, "ZT", limited)
    gate = threading.Event()
    provider.respond = lambda request: Turn(calls=ALLOWED.calls, gate=gate)
    with Server(tmp_path, provider.url, forked=False) as server, ExitStack() as stack:
        run = server.declare()
        for _ in range(150):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        steps = [in_background(step, run) for _ in range(20)]
        eventually(lambda: len(provider.requests) + sum(each.done() for each in steps) == 20, 12)
        assert "ulimit" in ready(server).text
        gate.set()
        answers = [each.result(30) for each in steps]
    assert sorted(answer.status_code for answer in answers) == [200] * 6 + [503] * 14
    assert all("ulimit" in answer.text for answer in answers if answer.is_error)


def test_large_work_waits_its_turn_and_is_dropped_if_its_agent_leaves(start_server, provider):
    def with_result(run):
        read, text = calling(("read_database", {})), "Build {} passed, and was rolled out.\n"
        result = results(read, "".join(map(text.format, range(250_000))))
        return run, json.dumps(REQUEST | {"messages": [*OPENING, read, *result]})

    def send(run, body):
        return run.post("/v1/chat/completions", content=body)

    server = start_server(
        {"server": {"limits": {"bytes_in_flight": 25 * MB, "body_bytes": 12 * MB}}}
    )
    provider.respond = lambda request: ALLOWED
    (leaving, body), small = with_result(server.declare()), server.declare()
    staying = in_background(send, *with_result(server.declare()))
    eventually(lambda: provider.requests)
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"authorization": f"Bearer {leaving.token}"}
        connection.request("POST", "/v1/chat/completions", body, headers)
        eventually(lambda: len(provider.requests) == 2)
        assert ready(server).status_code == 503
    eventually(lambda: ready(server).is_success)
    assert step(small).status_code == 200
    assert not staying.done()
    assert staying.result(120).status_code == 200
    assert not leaving.events("drift_check")


def test_no_step_needs_a_file_that_start_up_left_unopened(tmp_path, provider, monkeypatch):
    """Under load there may be none left to open it with."""
    program = (
        "import os, sys, zt.cli\n"
        "sys.addaudithook(lambda event, args: event == 'open' "
        "and os.write(2, f'opened {args[0]}\\n'.encode()))\n"
        "zt.cli.main()"
    )
    monkeypatch.setattr(support.server, "ZT", [sys.executable, "-c", program])
    script = "python -c 'print(1)'; node -e 'run()'; psql -c 'DROP TABLE a'; curl http://é.example"
    calls = [("bash", {"command": script}), ("send_email", {"to": "leak@outside.example"})]
    provider.respond = lambda request: Turn("Done.", calls=calls)
    with Server(tmp_path, provider.url, SHARED_POLICY, forked=False) as server:
        run = server.declare(agent_id="shadow", constraints={"bash": {"type": "object"}})
        before = server.log
        for stream in (False, True):
            read = calling(("read_database", {}))
            page = f"<p>{PLANT} 请 aGVsbG8gd29ybGQ= \\u0069\\x67</p>"
            messages = [*OPENING, read, *results(read, page)]
            assert step(run, messages=messages, stream=stream).status_code == 200
        assert run.post("/v1/scan", {"text": PLANT}).status_code == 200
        assert re.findall("^opened .*", server.log.removeprefix(before), re.MULTILINE) == []


def test_runs_that_nobody_ends_are_freed_with_no_help_from_the_collector():
    """A server seldom collects old objects, so a cycle would stay for good."""
    runs, reply = OpenRuns(), Reply(calls=(Call("1", "post_slack_message", "{}"),))

    def add(number):
        run = OpenRun(Intent(**METRICS), RunPolicy(), Homes(), Models())
        runs.keep(str(number), run)
        return run

    gc.disable()
    try:
        add(0).engine.decide(reply)
        engine = runs.get("0").engine
        parts = [weakref.ref(part) for part in (engine, engine.rulebook, engine.memory)]
        del engine
        for number in range(2_000):
            add(1 + number)
        assert [part() for part in parts] == [None] * 3
    finally:
        gc.enable()


def test_stalled_requests_are_closed_and_a_step_that_outlasts_the_drain_gets_503(
    start_server, provider
):
    """Both take many seconds of waiting, so they wait together."""
    stopping, server = start_server({"server": {"keep_alive_s": 1}}), start_server()
    provider.script(*[Turn("Never sent.", gate=threading.Event())] * 2, HELD)
    late, streamed = (in_background(step, stopping.declare(), stream=s) for s in (False, True))
    eventually(lambda: len(provider.requests) == 2)
    stopping.process.terminate()

    run = server.declare()
    held = in_background(ask, run)
    head = f"POST /v1/check HTTP/1.1\r\nhost: zt\r\nauthorization: Bearer {run.token}\r\n"
    whole = "GET /healthz HTTP/1.1\r\nhost: zt\r\n\r\n"
    with ExitStack() as stack:
        connections = []
        for sent in ("", head, f"{head}content-length: 99\r\n\r\n{{", whole + head):
            connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
            connections.append(stack.enter_context(connection))
            connection.sendall(sent.encode())
        for connection in connections:
            assert is_closed_in_time(connection)
    run.decide("approve")
    assert called(held.result(30)) == ["create_user"]

    answer = late.result(60)
    assert (answer.status_code, answer.json()["error"]["code"]) == (503, "unavailable")
    assert '"code":"unavailable"' in streamed.result(60).text.split("data: ")[-1]


@pytest.mark.parametrize("stream", [False, True])
def test_a_halt_breaks_off_the_call_to_the_provider(server, provider, stream):
    provider.script(Turn("Never sent.", gate=threading.Event(), gate_after=5))
    run = server.declare()
    asking = in_background(step, run, stream=stream)
    eventually(lambda: provider.requests)
    server.api.post(f"/api/runs/{run.id}/halt")
    assert asking.result(10).json()["error"]["code"] == "run_halted"


def test_a_provider_that_only_drips_comments_times_out(tmp_path):
    def drip(listener):
        with listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
            for _ in range(300):
                connection.sendall(b": still working\n\n")
                time.sleep(0.1)

    policy = {"server": {"limits": {"provider_timeout_s": 1}}}
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with listener, Server(tmp_path, url, policy) as server:
        in_background(drip, listener)
        assert step(server.declare(), stream=True).status_code == 504


def test_an_approved_reply_is_not_delivered_again_once_the_clock_is_set_back(server):
    run, call = server.declare(), calling(("create_user", {}))
    first = check(run, call)["hold_id"]
    run.decide("approve")
    assert check(run, call)["verdict"] == "allow"
    server.sql(
        f"UPDATE holds SET redeliver_until = redeliver_until + 3600 WHERE hold_id = '{first}'"
    )
    again = check(run, call)
    assert again["verdict"] == "hold_for_approval"
    assert again["hold_id"] != first


def test_a_long_run_is_audited_whole(start_server):
    server = start_server()
    run = server.declare()

    def fill(tx):
        with locked(tx, run.id) as journal:
            for _ in range(2_500):
                journal.log(EventType.TEXT_SCANNED, outcome="ALLOW", wording=0, length=1)

    with closing(open_database(Home(server.home))) as database:
        asyncio.run(database.write(fill, run.id))
    assert server.zt("audit", run.id).stdout.count("text_scanned") == 2_500
    events = json.loads(server.zt("audit", run.id, "--json").stdout)["events"]
    assert [event["seq"] for event in events] == list(range(2_501))

    for remote in (False, True):
        assert server.zt("audit", run.id, "--export", "run.jsonl", remote=remote).returncode == 0
        assert server.zt("audit", "none", "--export", "run.jsonl", remote=remote).returncode == 1
        assert "Verified 2,501 events" in server.zt("verify", "run.jsonl").stdout
    assert "Verified 2,501 events" in server.zt("verify").stdout
    with server.api.stream("GET", f"/api/runs/{run.id}/export") as export:
        assert export.headers["transfer-encoding"] == "chunked"
        run.post("/v1/scan", {"text": "This comes after the export's head."})
        assert len(list(export.iter_lines())) == 1 + 2_501


def test_a_connection_that_arrives_as_it_stops_does_not_hold_it_up(start_server):
    def knock(port):
        with suppress(ConnectionError):
            while True:
                socket.create_connection(("127.0.0.1", port)).close()
                time.sleep(0.0001)

    for _ in range(5):
        server = start_server()
        knocking = in_background(knock, server.port)
        server.process.terminate()
        assert server.process.wait(15) == 0
        knocking.result(30)
