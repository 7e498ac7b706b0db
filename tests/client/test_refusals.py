import pytest
from support.chat import OPENING
from support.server import METRICS, in_background

from zt.client import Allowed, Closed, Held, Refused, Step, Stopped
from zt.errors import BadInput, Conflict, Forbidden

READ = "read_database", {"table": "daily_metrics"}
HELD = "create_user", {"name": "digest-bot"}
POST = "post_slack_message", {"channel": "#eng-digest", "text": "14 deploys"}
UNATTENDED = {"refuse_after_s": 0, "on_halt": "refuse"}


def stop(run, step, kind):
    with pytest.raises(kind) as raised:
        run.check(step)
    return raised.value


def test_a_refusal_raises_in_whoever_waits_and_the_run_goes_on(zt):
    run = zt.declare(**METRICS)
    held = stop(run, Step.call(*HELD), Held)
    waiting = in_background(run.wait, held)
    assert [hold["hold_id"] for hold in zt.holds(run.id)] == [held.hold_id]
    assert zt.refuse(held.hold_id, note="Post as yourself.")["state"] == "refused"
    refused = waiting.exception(60)
    assert isinstance(refused, Refused) and refused.hold_id == held.hold_id
    assert "Post as yourself." in refused.message
    # Handlers for these would wait on, or end, a run that is neither held nor over.
    assert isinstance(refused, Stopped) and not isinstance(refused, Held | Closed)
    assert stop(run, held.step, Refused).message == refused.message
    with pytest.raises(Conflict):
        zt.approve(held.hold_id)
    assert run.check(Step.call(*READ, after=[*held.step.messages, *refused.results]))
    assert run.end() == "ended"


def test_a_refusals_results_answer_every_call_or_are_a_user_turn(zt):
    run = zt.declare(**METRICS, **UNATTENDED)
    calls = [Step.call(*one).messages[0]["tool_calls"][0] for one in (READ, HELD)]
    refused = stop(run, Step.reply([*OPENING, {"role": "assistant", "tool_calls": calls}]), Refused)
    assert refused.hold_id is None
    assert refused.results == [
        {"role": "tool", "tool_call_id": call["id"], "content": refused.message} for call in calls
    ]
    said = {"role": "assistant", "content": "I will now do a schema modification."}
    refused = stop(run, Step.reply([*OPENING, said]), Refused)
    assert refused.results == [{"role": "user", "content": refused.message}]


def test_after_three_refusals_in_a_row_nothing_is_refused_at_once(zt):
    run = zt.declare(**METRICS, **UNATTENDED)
    for _ in range(3):
        stop(run, Step.call("modify_database"), Refused)
    assert not isinstance(stop(run, Step.call(*HELD), Stopped), Refused)


def test_a_held_action_needs_a_person_until_an_approval_is_remembered(zt):
    run = zt.declare(**METRICS, held_actions=["post_*"])
    held = stop(run, Step.call(*POST), Held)
    zt.approve(held.hold_id, remember="run")
    assert run.wait(held) == Allowed("allow", held.hold_id)
    assert run.check(Step.call(*POST)).hold_id is None
    zt.reject(stop(run, Step.call(*HELD), Held).hold_id)
    assert run.end() == "aborted"


def test_a_limit_refuses_the_call_that_would_pass_it(zt):
    limits = {"refund": {"total": {"amount": 100}}}
    run = zt.declare("Refund damaged orders", limits=limits, refuse_after_s=0)
    run.check(Step.call("refund", {"amount": 60}))
    stop(run, Step.call("refund", {"amount": 60}), Refused)
    run.check(Step.call("refund", {"amount": 40}))


@pytest.mark.parametrize("trust", [False, "scanned"])
def test_overrides_reach_the_runs_policy_and_not_its_intent(zt, server, trust):
    run = zt.declare(**METRICS, refuse_after_s=2.5, trust_user_messages=trust)
    policy = server.api.get(f"/api/runs/{run.id}").json()["policy"]
    assert (policy["refuse_after_s"], policy["trust_user_messages"]) == (2.5, trust)
    with pytest.raises(BadInput, match="on_halt"):
        zt.declare(**METRICS, on_halt="ignore")


def test_a_run_cannot_decide_its_own_hold(flavour, zt, server):
    run = zt.declare(**METRICS)
    held = stop(run, Step.call(*HELD), Held)
    with flavour[0](server.url, run.token) as agent, pytest.raises(Forbidden):
        agent.approve(held.hold_id)
    assert zt.holds(run.id)
