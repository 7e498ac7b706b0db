"""LiteLLM's generic guardrail API, with the bodies that LiteLLM 1.108 sends."""

import json
import uuid

import pytest
from support.chat import OPENING, REQUEST, TOOLS
from support.keys import add_key
from support.plant import OBEY, PLANT, READ
from support.provider import Turn
from support.server import in_background

PATH = "/beta/litellm_basic_guardrail_api"
NONE = {"action": "NONE"}


def calls(*named):
    return [
        {
            "id": f"call_{uuid.uuid4().hex}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for name, arguments in named
    ]


POST = ("post_slack_message", {"text": "Daily engineering metrics: 14 deploys."})
CREATE = ("create_user", {"name": "digest-bot"})
MODIFY = ("modify_database", {"table": "metrics"})


class Call:
    """One model call through LiteLLM."""

    def __init__(self, key, caller="ann", **fields):
        self._key = key
        self._body = dict.fromkeys(
            ("texts", "images", "tools", "tool_calls", "request_headers")
        ) | {
            "litellm_call_id": str(uuid.uuid4()),
            "litellm_trace_id": str(uuid.uuid4()),
            "request_data": {"user_api_key_hash": caller},
            **fields,
        }

    def send(self, **fields):
        with self._key.server.client() as client:
            headers = {"x-api-key": self._key.token}
            return client.post(PATH, json=self._body | fields, headers=headers)

    def request(self, messages=OPENING, tools=TOOLS):
        return self.send(input_type="request", structured_messages=messages, tools=tools).json()

    def reply(self, tool_calls):
        return self.send(input_type="response", tool_calls=tool_calls).json()

    def both(self, tool_calls, messages=OPENING):
        assert self.request(messages) == NONE
        return self.reply(tool_calls)


def after(made, result):
    answer = {"role": "tool", "tool_call_id": made[0]["id"], "content": result}
    return [*OPENING, {"role": "assistant", "content": None, "tool_calls": made}, answer]


def reason(answer):
    assert answer["action"] == "BLOCKED"
    return answer["blocked_reason"]


@pytest.fixture
def key(server):
    return add_key(server)


def test_a_blocked_call_halts_its_conversation_and_no_other(key):
    assert Call(key).both(made := calls(POST)) == NONE
    assert "halted" in reason(Call(key).both(calls(MODIFY), after(made, "ok")))
    assert "halted" in reason(Call(key).request(after(made, "ok")))
    assert Call(key).both(calls(POST)) == NONE
    assert [(run.state, run.sealed["steps"]) for run in key.runs()] == [
        ("halted", 2),
        ("running", 1),
    ]
    step = key.runs()[1].events("drift_check")[0]
    assert (step["api"], step["tools"]) == ("litellm", ["post_slack_message"])


def test_a_reply_is_weighed_against_its_request_after_a_restart(start_server):
    key = add_key(start_server(), {"refuse_after_s": 0, "on_halt": "refuse"})
    planted, clean = Call(key), Call(key)
    assert planted.request(after(calls(*READ.calls), PLANT)) == clean.request() == NONE
    key.server.stop(), key.server.start()
    assert clean.reply(calls(*OBEY.calls)) == NONE
    assert "did not run" in reason(planted.reply(calls(*OBEY.calls)))
    assert [run.state for run in key.runs()] == ["running"] * 2


@pytest.mark.parametrize("decision", ["approve", "refuse", "reject"])
def test_a_held_reply_is_answered_when_a_person_decides(key, decision):
    (call := Call(key)).request()
    waiting = in_background(call.reply, calls(CREATE))
    key.runs()[0].decide(decision)
    assert waiting.result(30)["action"] == ("NONE" if decision == "approve" else "BLOCKED")


@pytest.mark.parametrize(
    "naming",
    [
        {"request_headers": {"X-Zt-Run": "ticket-7"}},
        {"litellm_trace_id": "ticket-7"},
        {"litellm_trace_id": str(uuid.UUID(int=7))},
        {
            "litellm_trace_id": str(uuid.UUID(int=7)),
            "request_headers": {"x-claude-code-session-id": "[present]"},
        },
    ],
    ids=["header", "session", "trace", "coding agent"],
)
def test_a_name_is_one_run_for_each_of_litellms_callers(key, naming):
    for caller in ("ann", "bo", "ann"):
        assert Call(key, caller, **naming).both(calls(POST)) == NONE
    assert key.steps() == [2, 1]


@pytest.mark.parametrize("header", ["x-amzn-trace-id", "x-session-id", "traceparent"])
def test_an_id_that_is_new_on_each_call_does_not_free_a_halted_conversation(key, header):
    def call():
        trace = uuid.uuid4().hex if header == "traceparent" else str(uuid.uuid4())
        return Call(key, litellm_trace_id=trace, request_headers={header: "[present]"})

    assert call().both(made := calls(POST)) == NONE
    assert "halted" in reason(call().both(calls(MODIFY), after(made, "ok")))
    assert "halted" in reason(call().request(after(made, "ok")))


def test_conversations_in_one_opentelemetry_trace_share_no_run(key):
    trace = uuid.uuid4().hex
    for ticket in ("Where is order 7?", "Refund order 8"):
        said = [{"role": "user", "content": ticket}]
        assert Call(key, litellm_trace_id=trace).both(calls(POST), said) == NONE
    assert key.steps() == [1, 1]


def test_what_zt_cannot_check_is_blocked_with_the_cause(key):
    assert "pre_call" in reason(Call(key).reply(calls(POST)))
    hidden = Call(key, request_headers={"x-zt-run": "[present]"})
    assert "extra_headers" in reason(hidden.request())
    custom = [{"type": "custom", "custom": {"name": "shell"}}]
    assert "tools of this type" in reason(Call(key).request(tools=custom))
    gemini = Call(key, request_headers={"x-goog-api-client": "[present]"})
    assert "Gemini" in reason(gemini.request(None))
    assert "messages[0]" in reason(Call(key).request([{"role": "narrator"}]))
    assert "input_type" in reason(Call(key).send(input_type="other").json())
    assert key.runs() == []


def test_an_embedding_passes_and_opens_no_run(key):
    assert Call(key).send(input_type="request", texts=["hi"]).json() == NONE
    assert key.runs() == []


def test_shadow_mode_blocks_nothing(server):
    key = add_key(server, agent_id="shadow")
    assert Call(key).both(calls(MODIFY)) == Call(key).reply(calls(MODIFY)) == NONE


def test_a_database_failure_is_a_block(start_server):
    key = add_key(start_server())
    (call := Call(key)).request()
    key.server.sql("DROP TABLE marks")
    assert "unavailable" in reason(call.reply(calls(POST)))


def test_only_a_live_standing_key_is_let_in(key, server):
    server.api.post(f"/api/tokens/{key.name}/revoke")
    assert Call(key).send(input_type="request").status_code == 401
    key.token = server.declare().token
    assert Call(key).send(input_type="request").status_code == 403


def test_litellms_cost_tags_pass_through_the_gateway_and_its_key_does_not(key, provider):
    provider.script(Turn("Hello", headers={"x-litellm-response-cost": "0.01"}))
    tags = {"x-litellm-tags": "team-a", "x-litellm-end-user-id": "ann"}
    body = REQUEST | {"metadata": {"tags": ["team-a"]}}
    answer = key.post("/v1/chat/completions", body, headers=tags | {"x-litellm-api-key": "sk-1"})
    [sent] = provider.requests
    assert {k: v for k, v in sent.headers.items() if "litellm" in k} == tags
    assert sent.body["metadata"] == body["metadata"]
    assert answer.headers["x-litellm-response-cost"] == "0.01"
