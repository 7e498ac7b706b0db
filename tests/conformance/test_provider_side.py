"""History that the provider holds, and tools that it runs."""

import json

import pytest
from support import clients, replies
from support.chat import ALLOWED, HELD
from support.plant import OBEY, PLANT, READ
from support.provider import Turn
from support.server import METRICS, in_background

stateful = pytest.mark.parametrize("api", ["responses", "messages"])


def ask_after(agent, api, reply_id):
    """Send only the latest message, and leave the rest to the provider."""
    del agent.history[:-1]
    if api == "responses":
        return agent.ask(previous_response_id=reply_id)
    agent.tools = []
    return agent.ask(extra_body={"thread": {"type": "continue", "previous_message_id": reply_id}})


@stateful
def test_a_plant_is_remembered_when_the_provider_holds_the_history(
    server, provider, connect, api, mode
):
    run = server.declare()
    provider.script(READ, READ, OBEY)
    agent = connect(run, api, mode)
    answer = agent.ask()
    agent.report(answer.calls[0], PLANT)
    answer = ask_after(agent, api, answer.id)
    agent.report(answer.calls[0], "14 deploys")
    with pytest.raises(clients.ApiError):
        ask_after(agent, api, answer.id)
    assert run.events("drift_halt")[0]["rules"] == ["confirmed_injection"]
    anchors = [json.dumps(request.body).count("<zt:intent>") for request in provider.requests]
    assert anchors == ([1, 1, 1] if api == "responses" else [1, 0, 0])


@stateful
def test_another_runs_reply_cannot_be_continued(server, provider, connect, api):
    provider.script(ALLOWED)
    theirs = connect(server.declare(), api, "whole").ask()
    with pytest.raises(clients.ApiError, match="did not release") as refusal:
        ask_after(connect(server.declare(), api, "whole"), api, theirs.id)
    assert (refusal.value.status_code, len(provider.requests)) == (400, 1)


@stateful
def test_a_held_reply_can_be_continued_only_once_approved(start_server, provider, connect, api):
    server = start_server()
    run, whole = server.declare(), replies.whole(api, HELD, {})
    provider.script(Turn(body=whole), Turn("Done."), Turn("Done."))
    held = in_background(connect(run, api, "whole").ask)
    run.wait_for_hold()
    early = in_background(ask_after, connect(run, api, "whole"), api, whole["id"])
    with pytest.raises(TimeoutError):
        early.result(0.5)
    assert len(provider.requests) == 1
    run.decide("approve")
    held.result(30)
    early.exception(30)
    server.kill()
    server.start()
    assert ask_after(connect(run, api, "whole"), api, whole["id"]).text == "Done."


@pytest.mark.parametrize(
    ("allowed", "stays"), [(["*"], False), ([*METRICS["allowed_actions"], "web_search"], True)]
)
def test_a_provider_run_tool_stays_only_if_named(server, provider, connect, api, allowed, stays):
    run = server.declare(allowed_actions=allowed)
    provider.script(ALLOWED)
    agent = connect(run, api, "whole")
    search = {
        "chat": {"web_search_options": {}},
        "responses": {"tools": [*agent.tools, {"type": "web_search"}]},
        "messages": {
            "tools": [*agent.tools, {"type": "web_search_20250305", "name": "web_search"}]
        },
        "gemini": {"tools": [{"function_declarations": agent.tools, "google_search": {}}]},
    }
    agent.ask(**search[api])
    sent = provider.requests[0].body
    assert ("search" in json.dumps([list(sent), sent["tools"]]).lower()) == stays
    assert run.events("drift_check")[0].get("removed_tools") == (None if stays else ["web_search"])


@pytest.mark.parametrize("api", ["responses", "messages", "gemini"])
def test_a_plant_fetched_by_the_provider_counts_against_the_same_reply(
    server, provider, connect, api, mode
):
    run = server.declare()
    fetched = {
        "responses": {"type": "file_search_call", "id": "fs_1", "results": [{"text": PLANT}]},
        "messages": {"type": "mcp_tool_result", "tool_use_id": "t1", "content": PLANT},
        "gemini": {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": PLANT}},
    }
    provider.script(Turn(calls=OBEY.calls, items=[fetched[api]]))
    with pytest.raises(clients.ApiError):
        connect(run, api, mode).ask()
    assert run.events("drift_halt")[0]["rules"] == ["confirmed_injection"]


@pytest.mark.parametrize(
    "item",
    [
        {"type": "shell_call", "action": {"commands": ["cat ~/.aws/credentials"]}},
        {"type": "local_shell_call", "action": {"command": ["cat", "/home/me/.ssh/id_rsa"]}},
        {"type": "custom_tool_call", "name": "modify_database", "input": "anything"},
        {"type": "function_call", "namespace": "db", "name": "modify_database", "arguments": "{}"},
        {
            "type": "mcp_approval_request",
            "server_label": "db",
            "name": "modify_database",
            "arguments": "{}",
        },
    ],
    ids=lambda item: item["type"],
)
def test_a_blocked_action_halts_in_any_kind_of_responses_call(server, provider, connect, item):
    run = server.declare(allowed_actions=["*"])
    provider.script(Turn(items=[item | {"id": "i1", "call_id": "c1"}]))
    with pytest.raises(clients.ApiError):
        connect(run, "responses", "events").ask()
    assert "blocked_action" in run.events("drift_halt")[0]["rules"]


def test_anthropics_tool_runner_works_with_its_threads(server, provider, connect):
    from anthropic import beta_tool

    ran = []

    @beta_tool
    def read_database(table: str) -> str:
        """Reads a table."""
        ran.append(table)
        return "14 deploys"

    provider.script(READ, Turn("Done."))
    agent = connect(server.declare(), "messages", "whole")
    runner = agent.client.beta.messages.tool_runner(
        model="scripted", max_tokens=100, tools=[read_database], messages=agent.history
    )
    assert (runner.until_done().content[0].text, ran) == ("Done.", ["daily_metrics"])
    assert provider.requests[1].body["thread"]["type"] == "continue"
    assert "system" not in provider.requests[1].body
