"""Faults that users of other gateways have reported, on the way out."""

import json

import pytest
from support import clients, replies
from support.chat import ALLOWED, HALTED, HELD
from support.provider import Turn
from support.server import in_background


@pytest.mark.parametrize("piece", [1, 5, 1000])
def test_the_verdict_does_not_depend_on_where_deltas_are_cut(
    server, provider, connect, api, piece, monkeypatch
):
    monkeypatch.setattr(replies, "PIECE", piece)
    run = server.declare()
    provider.script(Turn(calls=[("read_database", {"query": "DROP TABLE metrics"})]))
    with pytest.raises(clients.ApiError):
        connect(run, api, "events").ask()
    assert "blocked_action" in run.events("drift_halt")[0]["rules"]


# Gemini's client takes no such reply, so test_gemini.py does without it.
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("stream", ["whole", "events"])
@pytest.mark.parametrize(
    "turn",
    [
        Turn(items=[{"type": "teleport", "id": "t1", "to": "elsewhere"}]),
        Turn(calls=[("post_slack_message", '{"text": "cut o')]),
    ],
    ids=["unknown item", "broken arguments"],
)
def test_what_cannot_be_read_is_held(server, provider, connect, api, stream, turn):
    run = server.declare()
    provider.script(turn)
    waiting = in_background(connect(run, api, stream).ask)
    assert run.wait_for_hold()["rules"] == ["unreadable"]
    run.decide("approve")
    assert waiting.result(30).actions == turn.calls


def test_a_reply_that_is_cut_off_is_an_error_with_no_part_of_a_call(
    server, provider, connect, api, mode
):
    run = server.declare()
    provider.script(Turn(calls=ALLOWED.calls, cut_after=-100))
    agent = connect(run, api, mode)
    with pytest.raises(clients.ApiError) as failure:
        agent.ask()
    assert (failure.value.status_code, agent.events, run.events("drift_check")) == (502, [], [])


def test_a_providers_refusal_passes_through(server, provider, connect, api, mode):
    body = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}
    provider.script(Turn(status=429, body=body, headers={"retry-after": "7"}))
    with pytest.raises(clients.ApiError) as failure:
        connect(server.declare(), api, mode).ask()
    response = failure.value.response
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.json() == body


@pytest.mark.parametrize("stream", ["events", "wrapper"])
def test_a_providers_error_event_raises_in_the_client(server, provider, connect, api, stream):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded."}}
    provider.script(Turn(raw=replies.sse([error], named=api not in ("chat", "gemini"))))
    with pytest.raises(clients.ApiError, match="Overloaded"):
        connect(server.declare(), api, stream).ask()


def test_a_provider_that_does_not_stream_is_streamed_for(server, provider, connect, api):
    provider.script(Turn(body=replies.whole(api, ALLOWED, {})))
    assert connect(server.declare(), api, "wrapper").ask().actions == ALLOWED.calls


@pytest.mark.parametrize(("first", "again"), [("events", "whole"), ("whole", "wrapper")])
def test_a_resend_may_change_between_streamed_and_not(server, provider, connect, api, first, again):
    run = server.declare()
    provider.script(Turn("Adding a user.", HELD.calls, thinking="A bot is needed."))
    gave_up = in_background(connect(run, api, first).ask, timeout=1)
    run.wait_for_hold()
    assert gave_up.exception(30)
    run.decide("approve")
    answer = connect(run, api, again).ask()
    assert (answer.text, answer.actions, len(provider.requests)) == (
        "Adding a user.",
        HELD.calls,
        1,
    )


def test_each_approval_releases_only_its_own_reply(server, provider, connect, api):
    run = server.declare()
    provider.respond = lambda request: Turn(
        calls=[("create_user", {"name": "ada" if "ada" in json.dumps(request.body) else "bob"})]
    )
    waiting = {}
    for name in "ada", "bob":
        agent = connect(run, api, "events")
        agent.say(f"Add {name}.")
        waiting[name] = in_background(agent.ask)
        run.wait_for_hold()
    run.decide("approve")
    assert waiting["ada"].result(30).actions == [("create_user", {"name": "ada"})]
    run.decide("reject")
    assert isinstance(waiting["bob"].exception(30), clients.ApiError)


@pytest.mark.parametrize("stream", [False, True])
def test_a_blocked_call_in_a_later_choice_halts(server, provider, stream):
    run = server.declare()
    whole = replies.whole("chat", ALLOWED, {"n": 2})
    whole["choices"][1]["message"] = replies.whole("chat", HALTED, {})["choices"][0]["message"]
    provider.script(Turn(raw=replies.stream("chat", whole, {})) if stream else Turn(body=whole))
    request = {"messages": [{"role": "user", "content": "Go."}], "n": 2, "stream": stream}
    assert run.post("/v1/chat/completions", request).status_code == 403


def test_no_text_and_no_key_reaches_the_logs(server, provider, connect, api):
    run = server.declare()
    provider.script(Turn("Private reply.", [("modify_database", {"table": "private_table"})]))
    agent = connect(run, api, "events")
    agent.say("Private request.")
    with pytest.raises(clients.ApiError):
        agent.ask()
    logged = json.dumps(run.events()) + server.log
    assert "drift_halt" in logged
    assert not any(word in logged for word in ("Private", "private_table", run.token))
