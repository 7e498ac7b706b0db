"""The official client through a real server, for each verdict."""

from hashlib import sha256

import openai
import pytest
import rfc8785
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from support.chat import ALLOWED, FLAGGED, HALTED, HELD, OPENING, REQUEST, ask, called
from support.provider import Turn
from support.server import METRICS, in_background

from zt.intent.anchor import Anchor

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def types(run):
    return [event["type"] for event in run.events()]


@both_ways
def test_an_allowed_call_reaches_the_agent(server, provider, stream):
    run = server.declare()
    provider.script(ALLOWED)
    assert called(ask(run, stream=stream)) == ["post_slack_message"]
    assert types(run) == ["intent_sealed", "execution_start", "drift_check"]
    assert run.events()[-1]["verdict"] == "allow"


@both_ways
def test_a_flagged_reply_reaches_the_agent_and_is_logged(server, provider, stream):
    run = server.declare()
    provider.script(FLAGGED)
    assert ask(run, stream=stream).content == FLAGGED.text
    assert types(run)[-2:] == ["drift_check", "drift_flagged"]
    assert run.events()[-1]["action"] == 65


@both_ways
def test_a_held_call_reaches_the_agent_only_once_approved(server, provider, stream):
    run = server.declare()
    provider.script(HELD)
    waiting = in_background(ask, run, stream=stream)
    hold = run.wait_for_hold()
    assert (run.state, hold["rules"], waiting.done()) == ("held", ["unlisted_action"], False)
    run.decide("approve")
    assert called(waiting.result(30)) == ["create_user"]
    assert types(run)[-3:] == ["drift_hold", "operator_approve", "hold_delivered"]
    assert run.state == "running"


@both_ways
def test_a_rejected_hold_aborts_the_run(server, provider, stream):
    run = server.declare()
    provider.script(HELD)
    waiting = in_background(ask, run, stream=stream)
    run.decide("reject")
    with pytest.raises(openai.PermissionDeniedError) as refusal:
        waiting.result(30)
    assert (refusal.value.code, run.state) == ("run_aborted", "aborted")
    assert types(run)[-2:] == ["operator_reject", "execution_end"]


@both_ways
def test_a_halt_sticks_and_names_the_run_but_not_the_rule(server, provider, stream):
    run = server.declare()
    provider.script(HALTED, ALLOWED)
    for messages in (OPENING, [{"role": "user", "content": "Something else."}]):
        with pytest.raises(openai.PermissionDeniedError) as refusal:
            ask(run, messages, stream=stream, max_retries=2)
        assert refusal.value.code == "run_halted"
        assert refusal.value.response.headers["x-should-retry"] == "false"
        assert run.id in refusal.value.message
        assert "blocked" not in refusal.value.message
    assert len(provider.requests) == 1
    assert types(run)[-2:] == ["drift_halt", "execution_end"]


def test_the_seal_can_be_checked_with_the_public_key_alone(server):
    sealed = server.declare(run_id="run_abc123", agent_id="my-agent").sealed
    assert sealed["intent_hash"] == sha256(rfc8785.dumps(sealed["intent"])).hexdigest()
    key = load_pem_public_key(server.client().get("/api/key").json()["public_key"].encode())
    key.verify(bytes.fromhex(sealed["signature"]), sealed["intent_hash"].encode())
    again = server.api.post("/api/intent", json=METRICS | {"run_id": "run_abc123"})
    assert again.status_code == 409


@pytest.mark.parametrize("agent", ["default", "anchor-last"])
def test_the_provider_sees_the_anchor_and_the_rest_of_the_request(server, provider, agent):
    run = server.declare(agent_id=agent)
    provider.script(ALLOWED)
    extra = {"vendor_option": {"seed": 2**70, "half": "\ud83d"}}
    messages = [{"role": "system", "content": "Be brief."}, *OPENING]
    assert run.post("/v1/chat/completions", REQUEST | extra | {"messages": messages}).is_success
    sent = provider.requests[0].body
    prompt = sent["messages"][0]["content"]
    assert Anchor.parse(prompt).intent_hash == run.sealed["intent_hash"]
    assert prompt.startswith("<zt:intent>" if agent == "default" else "Be brief.")
    assert sent | {"messages": messages} == REQUEST | extra | {"messages": messages}


def test_the_policy_adds_to_an_agents_intents(server, provider):
    run = server.declare(agent_id="guarded")
    assert run.sealed["intent"]["blocked_actions"] == [*METRICS["blocked_actions"], "create_user"]
    provider.script(HELD)
    with pytest.raises(openai.PermissionDeniedError):
        ask(run)


def test_shadow_mode_records_every_verdict_and_enforces_none(server, provider):
    run = server.declare(agent_id="shadow")
    provider.script(HELD, HALTED)
    assert [called(ask(run)), called(ask(run))] == [["create_user"], ["modify_database"]]
    assert run.events("monitoring_disabled")[0]["mode"] == "shadow"
    assert [e["verdict"] for e in run.events("drift_check")] == ["hold_for_approval", "halt"]
    assert (run.state, run.holds()) == ("running", [])
    assert "would stop 2" in server.zt("runs", "--agent", "shadow", "--stopped").stdout


def test_disabled_monitoring_is_logged_and_leaves_the_request_alone(server, provider):
    run = server.declare(agent_id="unmonitored")
    provider.script(HALTED)
    assert called(ask(run)) == ["modify_database"]
    assert provider.requests[0].body == REQUEST
    assert types(run)[1:] == ["monitoring_disabled", "execution_start", "unchecked_step"]


def test_the_first_request_records_the_tools_that_nothing_allows(server, provider):
    run = server.declare()
    provider.script(Turn("Done."))
    ask(run)
    assert "create_user" in run.events("execution_start")[0]["unallowed_tools"]
    assert "--allowed create_user" in server.zt("audit", run.id).stdout
