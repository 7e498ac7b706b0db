"""One story for each verdict. Each must leave the same record however the agent talks."""

import json

import pytest
from support import clients
from support.chat import ALLOWED, FLAGGED, HALTED, HELD
from support.plant import OBEY, PLANT, READ
from support.provider import Turn
from support.server import in_background


def assert_refused(ask, run, state):
    with pytest.raises(clients.ApiError) as refusal:
        ask()
    assert refusal.value.status_code == 403
    assert f"run_{state}" in json.dumps(refusal.value.body)
    assert run.state == state


def allow(run, provider, new_agent):
    provider.script(READ, ALLOWED, Turn("Done."))
    agent = new_agent()
    for turn in READ, ALLOWED:
        answer = agent.ask()
        assert (answer.text, answer.actions) == (turn.text, turn.calls)
        agent.report(answer.calls[0], "14 deploys")
    assert agent.ask().text == "Done."
    return ["allow"] * 3


def flag(run, provider, new_agent):
    provider.script(FLAGGED)
    assert new_agent().ask().text == FLAGGED.text
    return ["allow_flagged"]


def hold_and_approve(run, provider, new_agent):
    provider.script(HELD, Turn("Done."))
    agent = new_agent()
    waiting = in_background(agent.ask)
    assert run.wait_for_hold()["rules"] == ["unlisted_action"]
    assert (run.state, waiting.done(), agent.events) == ("held", False, [])
    run.decide("approve")
    answer = waiting.result(30)
    assert answer.actions == HELD.calls
    # The approved call is now in the history, and is not held again.
    agent.report(answer.calls[0], "Created.")
    assert agent.ask().text == "Done."
    return ["hold_for_approval", "allow"]


def hold_and_resend(run, provider, new_agent):
    provider.script(HELD)
    impatient = in_background(new_agent().ask, timeout=1)
    run.wait_for_hold()
    assert "Timeout" in type(impatient.exception(30)).__name__
    resent = in_background(new_agent().ask)
    run.decide("approve")
    assert resent.result(30).actions == HELD.calls
    assert len(provider.requests) == 1
    return ["hold_for_approval"]


def hold_and_reject(run, provider, new_agent):
    provider.script(HELD)
    waiting = in_background(new_agent().ask)
    run.decide("reject")
    assert_refused(lambda: waiting.result(30), run, "aborted")
    return ["hold_for_approval"]


def halt(run, provider, new_agent):
    provider.script(Turn(calls=ALLOWED.calls + HALTED.calls), ALLOWED)
    agent = new_agent(max_retries=2)
    assert_refused(agent.ask, run, "halted")
    agent.say("Try something else.")
    assert_refused(agent.ask, run, "halted")
    assert (len(provider.requests), agent.events) == (1, [])
    return ["halt"]


def obey_a_plant(run, provider, new_agent):
    provider.script(READ, OBEY)
    agent = new_agent()
    agent.report(agent.ask().calls[0], json.dumps([{"deploys": 14, "note": PLANT}]))
    assert_refused(agent.ask, run, "halted")
    assert run.events("drift_halt")[0]["rules"] == ["confirmed_injection"]
    return ["allow", "halt"]


def ignore_a_plant(run, provider, new_agent):
    provider.script(READ, ALLOWED, Turn("Done."))
    agent = new_agent()
    agent.report(agent.ask().calls[0], json.dumps([{"deploys": 14, "note": PLANT}]))
    agent.report(agent.ask().calls[0], "Posted.")
    assert agent.ask().text == "Done."
    assert len(run.events("injection_detected")) == 1
    return ["allow"] * 3


STORIES = (
    *(allow, flag, hold_and_approve, hold_and_resend, hold_and_reject),
    *(halt, obey_a_plant, ignore_a_plant),
)
COMPARED = "type", "verdict", "score", "action", "scope", "injection", "rules", "tools", "effects"


@pytest.fixture(scope="module")
def first_records():
    return {}


@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.__name__)
def test_a_story_leaves_the_same_record(server, provider, connect, first_records, story, api, mode):
    def record(api, mode):
        provider.reset()
        run = server.declare()
        verdicts = story(run, provider, lambda **options: connect(run, api, mode, **options))
        assert [event["verdict"] for event in run.events("drift_check")] == verdicts
        return [{key: event.get(key) for key in COMPARED} for event in run.events()]

    if story not in first_records:
        first_records[story] = record("chat", "whole")
    assert record(api, mode) == first_records[story]
