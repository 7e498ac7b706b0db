"""Past a stated limit the refusal is quick and clear, and below it large input works."""

import httpx
import pytest
from support.chat import ALLOWED, HELD, OPENING, REQUEST, ask, called, with_result
from support.provider import Turn
from support.server import eventually, in_background


def test_a_32_mb_result_is_read_while_other_runs_go_on(start_server, provider):
    server = start_server()
    large, other = server.declare(), server.declare()
    provider.respond = lambda request: ALLOWED
    lines = (f"Build {n} of the nightly pipeline passed every check.\n" for n in range(600_000))
    result = "".join(lines)
    assert len(result) > 32 * 2**20
    provider.script(Turn(calls=[("read_database", {"table": "builds"})]))
    reading = in_background(ask, large, with_result(ask(large), result), timeout=170)
    meanwhile = 0
    while not reading.done():
        ask(other)
        meanwhile += 1
    assert called(reading.result()) == ["post_slack_message"]
    assert meanwhile > 3


def test_sql_that_is_slow_to_parse_is_read_while_other_runs_go_on(start_server, provider):
    server = start_server()
    slow, other = server.declare(), server.declare()
    provider.respond = lambda request: ALLOWED
    tangled = ("read_database", {"sql": f"SELECT {'date(' * 20}day{', 1)' * 20}"})
    provider.script(Turn(calls=[tangled] * 10))
    waiting = in_background(ask, slow)
    eventually(lambda: provider.requests)
    for _ in range(2):
        ask(other)
    assert not slow.events("drift_check")
    slow.decide("reject")
    waiting.exception(30)
    assert "unreadable" in slow.events("drift_hold")[0]["rules"]


def test_a_run_cannot_outgrow_its_memory(start_server, provider):
    run = start_server({"server": {"limits": {"run_memory_bytes": 5_000}}}).declare()
    provider.script(ALLOWED)
    messages = [*OPENING, {"role": "user", "content": "More. " * 1_000}]
    answer = run.post("/v1/chat/completions", REQUEST | {"messages": messages})
    assert answer.status_code == 413
    assert "run_memory_bytes" in answer.text
    assert called(ask(run)) == ["post_slack_message"]


def test_only_so_many_requests_wait_on_one_run(start_server, provider):
    run = start_server({"server": {"limits": {"waiting_requests": 2}}}).declare()
    provider.script(HELD)
    waiting = [in_background(ask, run)]
    run.wait_for_hold()
    waiting += [in_background(ask, run) for _ in range(2)]
    refused = eventually(lambda: [request for request in waiting if request.done()])
    assert [request.exception().status_code for request in refused] == [429]
    run.decide("reject")


@pytest.mark.parametrize("stream", [False, True])
def test_an_agent_that_hangs_up_gives_its_place_to_its_resend(start_server, provider, stream):
    run = start_server({"server": {"limits": {"waiting_requests": 1}}}).declare()
    provider.script(HELD)
    with pytest.raises(httpx.ReadTimeout):
        run.post("/v1/chat/completions", REQUEST | {"stream": stream}, timeout=2)
    run.wait_for_hold()
    resend = in_background(ask, run)
    with pytest.raises(TimeoutError):
        resend.result(1)
    run.decide("approve")
    assert called(resend.result(30)) == ["create_user"]
    assert len(run.events("hold_delivered")) == 1
