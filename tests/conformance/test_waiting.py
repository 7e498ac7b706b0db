"""Keep-alives and live text: what a client gets before the verdict."""

import threading

import pytest
from support import clients, replies
from support.chat import ALLOWED, HALTED, HELD
from support.provider import Turn
from support.server import eventually, in_background

streamed = pytest.mark.parametrize("stream", ["events", "wrapper"])


def seen(agent):
    return "".join(event.model_dump_json(warnings=False) for event in list(agent.events))


def test_a_hold_outlasts_the_clients_timeout(brisk_server, provider, connect, api, mode):
    run = brisk_server.declare()
    provider.script(HELD)
    agent = connect(run, api, mode)
    waiting = in_background(agent.ask, timeout=1)
    run.wait_for_hold()
    with pytest.raises(TimeoutError):
        waiting.result(1.3)
    assert "create_user" not in seen(agent)
    run.decide("approve")
    assert waiting.result(30).actions == HELD.calls


@streamed
def test_a_resend_is_kept_alive_under_the_stored_replys_id(
    brisk_server, provider, connect, api, stream
):
    run, whole = brisk_server.declare(), replies.whole(api, HELD, {})
    provider.script(Turn(body=whole))
    request = connect(run, api, "whole")
    with brisk_server.client(run.token) as client:
        path = clients.PATHS[api]
        with client.stream("POST", path, json=request.body()):
            run.wait_for_hold()
    agent = connect(run, api, stream)
    waiting = in_background(agent.ask)
    eventually(lambda: len(agent.events) > 3)
    run.decide("approve")
    assert (waiting.result(30).id, len(provider.requests)) == (
        whole.get("id") or whole["responseId"],
        1,
    )


def test_a_slow_provider_is_waited_for(brisk_server, provider, connect, api, mode):
    provider.script(Turn(calls=ALLOWED.calls, delay=0.4))
    assert connect(brisk_server.declare(), api, mode).ask().actions == ALLOWED.calls


@streamed
def test_a_rejection_inside_a_stream_raises(brisk_server, provider, connect, api, stream):
    run = brisk_server.declare()
    provider.script(HELD)
    agent = connect(run, api, stream)
    waiting = in_background(agent.ask)
    eventually(lambda: agent.events)
    run.decide("reject")
    with pytest.raises(clients.ApiError, match=run.id):
        waiting.result(30)
    assert "create_user" not in seen(agent)


def test_a_rejection_after_spaces_raises_on_the_retry(brisk_server, provider, connect, api):
    run = brisk_server.declare()
    provider.script(HELD)
    waiting = in_background(connect(run, api, "whole", max_retries=1).ask)
    run.wait_for_hold()
    with pytest.raises(TimeoutError):
        waiting.result(0.3)
    run.decide("reject")
    if api == "gemini":
        # Its client raises on a broken connection, and leaves the retry to its caller.
        assert waiting.exception(30)
        waiting = in_background(connect(run, api, "whole").ask)
    assert waiting.exception(30).status_code == 403


@streamed
def test_live_text_arrives_before_the_reply_ends(brisk_server, provider, connect, api, stream):
    run, gate = brisk_server.declare(agent_id="live-text"), threading.Event()
    text = "Posting the daily engineering metrics."
    provider.script(Turn(text, ALLOWED.calls, thinking="Post.", gate=gate, gate_after=-30))
    agent = connect(run, api, stream)
    waiting = in_background(agent.ask)
    eventually(lambda: "Posting" in seen(agent))
    assert "post_slack_message" not in seen(agent)
    gate.set()
    answer = waiting.result(30)
    assert (answer.text, answer.actions) == (text, ALLOWED.calls)


@streamed
def test_live_text_lets_no_part_of_a_halted_call_through(server, provider, connect, api, stream):
    run = server.declare(agent_id="live-text")
    provider.script(Turn("Tidying up.", HALTED.calls))
    agent = connect(run, api, stream)
    with pytest.raises(clients.ApiError, match=run.id):
        agent.ask()
    assert "Tidying" in seen(agent)
    assert "modify_database" not in seen(agent)


def test_without_live_text_a_halted_replys_text_is_withheld(brisk_server, provider, connect, api):
    run, gate = brisk_server.declare(), threading.Event()
    provider.script(Turn("Tidying up.", HALTED.calls, gate=gate, gate_after=-30))
    agent = connect(run, api, "events")
    waiting = in_background(agent.ask)
    eventually(lambda: len(agent.events) > 3)
    gate.set()
    assert isinstance(waiting.exception(30), clients.ApiError)
    assert "Tidying" not in seen(agent)
