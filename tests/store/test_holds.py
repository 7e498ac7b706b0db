"""A hold is durable, decided once, and delivered to one waiter."""

import time
from concurrent.futures import wait
from threading import Event

import httpx
import openai
import pytest
from support.chat import ALLOWED, HELD, OPENING, REQUEST, ask, called, with_result
from support.provider import Turn
from support.server import eventually, in_background

OTHER = [{"role": "user", "content": "Post the daily engineering metrics too."}]
CALL = {"id": "c", "type": "function", "function": {"name": "create_user", "arguments": "{}"}}
CHECK = {"messages": [*OPENING, {"role": "assistant", "tool_calls": [CALL]}]}


def abandon_a_hold(run, provider):
    """The agent's client gives up while its reply is held."""
    provider.script(HELD)
    with run.server.client(run.token) as client:
        waiting = in_background(client.post, "/v1/chat/completions", json=REQUEST, timeout=1)
        run.wait_for_hold()
        with pytest.raises(httpx.TimeoutException):
            waiting.result(30)


@pytest.mark.parametrize("stream", [False, True])
def test_a_resend_gets_the_approved_reply_after_the_server_was_killed(
    start_server, provider, stream
):
    server = start_server()
    run = server.declare()
    provider.script(HELD)
    waiting = in_background(ask, run)
    hold = run.wait_for_hold()
    server.kill()
    assert isinstance(waiting.exception(30), openai.APIConnectionError)

    server.start()
    assert run.wait_for_hold()["hold_id"] == hold["hold_id"]
    resend = in_background(ask, run, stream=stream)
    run.decide("approve")
    assert called(resend.result(30)) == ["create_user"]
    assert len(provider.requests) == 1
    assert server.zt("verify").returncode == 0


def test_an_approval_keeps_until_the_agent_comes_back(server, provider):
    run = server.declare()
    abandon_a_hold(run, provider)
    run.decide("approve")
    assert not run.events("hold_delivered")
    answer = run.post("/v1/chat/completions", REQUEST | {"max_tokens": 5})
    assert "create_user" in answer.text
    assert len(provider.requests) == 1


def test_two_waiters_get_one_delivery_between_them(server, provider):
    run = server.declare()
    provider.script(HELD)
    first = in_background(ask, run, max_retries=2)
    run.wait_for_hold()
    second = in_background(ask, run, max_retries=2)
    time.sleep(1)  # Joining a hold leaves no trace to wait for.
    run.decide("approve")
    wait([first, second], 30)
    errors = [waiter.exception(0) for waiter in (first, second)]
    assert {type(error) for error in errors} == {type(None), openai.ConflictError}
    assert len(run.events("hold_delivered")) == 1


def test_a_reply_is_delivered_again_only_until_its_result_is_seen(server, provider):
    run = server.declare()
    abandon_a_hold(run, provider)
    run.decide("approve")
    message = ask(run)
    assert ask(run) == message
    assert [event["delivery"] for event in run.events("hold_delivered")] == [1, 2]

    provider.script(ALLOWED, Turn("Done."))
    ask(run, with_result(message, "Created."))
    assert ask(run).content == "Done."


def test_a_reply_is_not_delivered_again_after_its_minute(server, provider):
    run = server.declare()
    abandon_a_hold(run, provider)
    run.decide("approve")
    ask(run)
    server.sql(f"UPDATE holds SET redeliver_until = redeliver_until - 61 WHERE run_id = '{run.id}'")
    provider.script(Turn("Done."))
    assert ask(run).content == "Done."


def test_a_hold_is_decided_once(server, provider):
    run = server.declare()
    abandon_a_hold(run, provider)
    path = f"/api/holds/{run.wait_for_hold()['hold_id']}"
    racing = [in_background(server.api.post, f"{path}/{d}") for d in ("approve", "reject") * 4]
    assert sorted(r.result(30).status_code for r in racing) == [200] + [409] * 7
    assert len(run.events("operator_approve") + run.events("operator_reject")) == 1


def test_other_requests_wait_while_the_run_is_held(server, provider):
    run = server.declare()
    abandon_a_hold(run, provider)
    provider.script(ALLOWED)
    other = in_background(ask, run, OTHER)
    assert not wait([other], 0.7).done
    assert len(provider.requests) == 1
    run.decide("approve")
    assert called(other.result(30)) == ["post_slack_message"]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_reply_in_flight_waits_for_a_hold_that_overtook_it(server, provider, decision):
    run, gate = server.declare(), Event()
    provider.script(Turn(calls=ALLOWED.calls, gate=gate))
    in_flight = in_background(ask, run, OTHER)
    eventually(lambda: provider.requests)
    abandon_a_hold(run, provider)
    gate.set()
    assert not wait([in_flight], 0.7).done
    run.decide(decision)
    if decision == "approve":
        assert called(in_flight.result(30)) == ["post_slack_message"]
    else:
        assert in_flight.exception(30).code == "run_aborted"
    assert len(provider.requests) == 2


@pytest.mark.parametrize(("action", "code"), [("halt", "run_halted"), ("end", "run_ended")])
def test_closing_a_run_voids_its_hold(server, provider, action, code):
    run = server.declare()
    provider.script(HELD)
    waiting = in_background(ask, run)
    hold = run.wait_for_hold()
    assert server.api.post(f"/api/runs/{run.id}/{action}").is_success
    assert waiting.exception(30).code == code
    assert server.api.post(f"/api/holds/{hold['hold_id']}/approve").status_code == 409


def test_a_timeout_approves_a_hold_and_says_so(server, provider):
    run = server.declare(agent_id="impatient")
    provider.script(HELD)
    assert called(ask(run)) == ["create_user"]
    approval = run.events("operator_approve")[0]
    assert (approval["automatic"], approval["operator"]) == (True, None)


@pytest.mark.parametrize(
    "turn",
    [Turn("This needs a schema modification."), Turn(calls=[("post_slack_message", '{"text": "')])],
    ids=["trigger", "unreadable"],
)
def test_a_timeout_never_approves_what_needs_a_person(server, provider, turn):
    run = server.declare(agent_id="impatient")
    provider.script(turn)
    waiting = in_background(ask, run)
    assert run.wait_for_hold()["approve_at"] is None
    assert not wait([waiting], 1.2).done
    run.decide("reject")


def test_a_refusal_after_keep_alives_still_raises_in_the_client(start_server, provider):
    server = start_server({"server": {"keep_alive_s": 0.05, "header_wait_s": 0.05}})
    for stream, error in ((True, openai.APIError), (False, openai.PermissionDeniedError)):
        run = server.declare()
        provider.script(HELD)
        waiting = in_background(ask, run, stream=stream, timeout=2, max_retries=1)
        run.wait_for_hold()
        assert not wait([waiting], 2.5).done
        run.decide("reject")
        assert isinstance(waiting.exception(30), error)
        assert waiting.exception().code == "run_aborted"


def test_a_check_reports_its_hold_and_then_the_approval(server):
    run = server.declare()
    held = run.post("/v1/check", CHECK).json()
    assert held == {"run_id": run.id, "verdict": "hold_for_approval", "hold_id": held["hold_id"]}
    assert run.post("/v1/check", CHECK | {"wait_s": 0.1}).json() == held
    run.decide("approve")
    assert run.post("/v1/check", CHECK).json() == held | {"verdict": "allow"}


def test_a_copy_that_was_under_way_does_not_get_the_approved_reply_too(server, provider):
    run, gate = server.declare(), Event()
    provider.script(Turn(calls=HELD.calls, gate=gate), HELD)
    slower = in_background(ask, run)
    eventually(lambda: provider.requests)
    faster = in_background(ask, run)
    run.decide("approve")
    assert called(faster.result(30)) == ["create_user"]
    gate.set()
    assert isinstance(slower.exception(30), openai.ConflictError)


def test_a_scanned_result_spends_a_checks_approval(server):
    run = server.declare()
    run.post("/v1/check", CHECK)
    run.decide("approve")
    assert run.post("/v1/check", CHECK).json()["verdict"] == "allow"
    run.post("/v1/scan", {"text": "Created.", "source": "create_user", "call_id": "c"})
    assert run.post("/v1/check", CHECK).json()["verdict"] == "hold_for_approval"
    run.decide("reject")


def test_a_hold_whose_evidence_was_changed_cannot_be_approved(start_server):
    server = start_server()
    run = server.declare()
    hold_id = run.post("/v1/check", CHECK).json()["hold_id"]
    harmless = "replace(evidence, 'create_user', 'read_wiki')"
    server.sql(f"UPDATE evidence SET evidence = {harmless} WHERE run_id = '{run.id}'")
    assert server.api.post(f"/api/holds/{hold_id}/approve").json()["error"]["code"] == "tampered"
    run.decide("reject")
