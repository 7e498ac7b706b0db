"""A refusal from end to end. The provider rejects any history that a real one would."""

import asyncio
import json

import pytest
from anthropic import beta_tool
from support import clients
from support.chat import ALLOWED, HELD
from support.plant import READ
from support.provider import Turn
from support.server import METRICS, eventually, in_background

NOTE = "Nobody needs a new account for this."
REFUSED = Turn("Making an account.", HELD.calls + READ.calls, thinking="An account would help.")
INSTEAD = Turn("Reading the metrics.", READ.calls, thinking="Read first.")
POSTING = Turn("Posting the metrics.", ALLOWED.calls, thinking="Now post.")
DONE = Turn("Done.")
streamed = pytest.mark.parametrize("stream", ["events", "wrapper"])
stateful = pytest.mark.parametrize("api", ["responses", "messages"])


def refuse(run, agent=None):
    """Refuse the next hold. Given a streaming agent, only once it has had more keep-alives."""
    hold = run.wait_for_hold()
    if agent and agent.mode != "whole":
        had = len(agent.events)
        eventually(lambda: len(agent.events) > had)
    url = f"/api/holds/{hold['hold_id']}/refuse"
    assert run.server.api.post(url, json={"note": NOTE}).json()["state"] == "refused"


def go_on(agent, answer, **fields):
    for call in answer.calls:
        agent.report(call, "14 deploys")
    if not answer.calls:
        agent.say("Go on.")
    return agent.ask(**fields)


def assert_all_is_well(agent, provider, refusals=1):
    """The model has each refusal once, in an unchanged history, and the agent has no trace."""
    assert all(request.reply for request in provider.requests)
    seen = [json.dumps(request.history) for request in provider.requests]
    assert (seen[-1].count(NOTE), seen[-1].count("digest-bot")) == (refusals, refusals)
    assert seen[-1].count(REFUSED.text) == refusals
    first_told = next(text for text in seen if NOTE in text)
    assert seen[-1].startswith(first_told.rstrip("]"))
    got = "".join(event.model_dump_json(warnings=False) for event in agent.events)
    got += json.dumps(agent.history)
    assert "create_user" not in got
    assert "digest-bot" not in got
    assert NOTE not in got


@pytest.mark.parametrize("instead", [INSTEAD, Turn("I may not.")], ids=["call", "text"])
def test_the_model_hears_the_note_and_the_agent_goes_on(
    server, provider, connect, api, mode, instead
):
    run = server.declare()
    provider.script(REFUSED, instead, POSTING, DONE)
    agent = connect(run, api, mode, faithful=True)
    waiting = in_background(agent.ask)
    refuse(run)
    answer = waiting.result(30)
    assert NOTE in json.dumps(provider.requests[1].body)
    assert (answer.text, answer.actions) == (instead.text, instead.calls)
    assert go_on(agent, go_on(agent, answer)).text == "Done."
    assert_all_is_well(agent, provider)
    assert REFUSED.text not in json.dumps(agent.history)


@streamed
@pytest.mark.parametrize("faithful", [True, False])
@pytest.mark.parametrize("agent_id", ["plain", "live-text"])
def test_a_stream_that_has_begun_carries_on_through_two_refusals(
    brisk_server, provider, connect, api, stream, agent_id, faithful
):
    run = brisk_server.declare(agent_id=agent_id)
    provider.script(REFUSED, REFUSED, INSTEAD, POSTING, DONE)
    agent = connect(run, api, stream, faithful=faithful)
    waiting = in_background(agent.ask)
    refuse(run, agent)
    refuse(run, agent)
    answer = waiting.result(30)
    assert answer.actions == INSTEAD.calls
    # Gemini's clients make no use of the id.
    assert api == "gemini" or answer.id == provider.requests[0].reply["id"]
    assert answer.text.count(REFUSED.text) == (2 if agent_id == "live-text" else 0)
    assert go_on(agent, go_on(agent, answer)).text == "Done."
    assert_all_is_well(agent, provider, refusals=2)


def test_an_unstreamed_reply_that_has_begun_with_spaces(brisk_server, provider, connect, api):
    run = brisk_server.declare()
    provider.script(REFUSED, Turn(calls=READ.calls, delay=0.2), DONE)
    agent = connect(run, api, "whole", faithful=True)
    waiting = in_background(agent.ask)
    refuse(run)
    assert go_on(agent, waiting.result(30)).text == "Done."
    assert_all_is_well(agent, provider)


def after(agent, api, answer):
    """The next request's fields, for an agent that leaves its history with the provider."""
    agent.history.clear()
    if api == "responses":
        return {"previous_response_id": answer.id}
    agent.tools = []
    return {"extra_body": {"thread": {"type": "continue", "previous_message_id": answer.id}}}


@stateful
@pytest.mark.parametrize("agent_id", ["plain", "live-text"])
def test_history_that_the_provider_holds_gets_each_refusal_once(
    brisk_server, provider, connect, api, mode, agent_id
):
    run = brisk_server.declare(agent_id=agent_id)
    provider.script(REFUSED, INSTEAD, REFUSED, POSTING, DONE)
    agent = connect(run, api, mode)
    opening = {"extra_body": {"thread": {"type": "create"}}} if api == "messages" else {}
    waiting = in_background(agent.ask, **opening)
    refuse(run, agent)
    answer = waiting.result(30)
    waiting = in_background(go_on, agent, answer, **after(agent, api, answer))
    refuse(run, agent)
    answer = waiting.result(30)
    assert go_on(agent, answer, **after(agent, api, answer)).text == "Done."
    assert_all_is_well(agent, provider, refusals=2)


def test_no_item_of_a_refused_response_can_be_fetched_by_reference(server, provider, connect):
    run = server.declare()
    provider.script(REFUSED, DONE)
    agent = connect(run, "responses", "whole", faithful=True)
    waiting = in_background(agent.ask)
    refuse(run)
    waiting.result(30)
    agent.history.append(
        {"type": "item_reference", "id": provider.requests[0].reply["output"][2]["id"]}
    )
    with pytest.raises(clients.ApiError, match="did not release"):
        agent.ask()


@streamed
def test_a_resend_that_joined_the_hold_gets_the_next_reply(
    brisk_server, provider, connect, api, stream
):
    run = brisk_server.declare(agent_id="live-text")
    provider.script(REFUSED, INSTEAD, DONE)
    agent = connect(run, api, stream, faithful=True)
    path = clients.PATHS[api]
    with brisk_server.client(run.token) as client, client.stream("POST", path, json=agent.body()):
        run.wait_for_hold()
    waiting = in_background(agent.ask)
    eventually(lambda: len(agent.events) > 2)
    refuse(run)
    answer = waiting.result(30)
    assert answer.text == INSTEAD.text
    assert go_on(agent, answer).text == "Done."
    assert_all_is_well(agent, provider)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("lapses", [False, True])
def test_anthropics_tool_runner_goes_on_with_its_thread(server, provider, connect, stream, lapses):
    run, ran = server.declare(), []

    @beta_tool
    def read_database(table: str) -> str:
        """Reads a table."""
        ran.append(table)
        if lapses and len(ran) == 2:
            provider.rules.lapsed.update(provider.rules.stored)
        return "14 deploys"

    provider.script(INSTEAD, REFUSED, INSTEAD, DONE)
    agent = connect(run, "messages", "whole")
    runner = agent.client.beta.messages.tool_runner(
        model="m", max_tokens=100, tools=[read_database], messages=agent.history, stream=stream
    )
    waiting = in_background(runner.until_done)
    refuse(run)
    assert (waiting.result(30).content[0].text, len(ran)) == ("Done.", 2)
    last = provider.requests[-1]
    assert last.body["thread"]["type"] == ("create" if lapses else "continue")
    assert json.dumps(last.history).count(NOTE) == 1


@pytest.mark.parametrize("api", ["responses", "messages", "gemini"])
def test_tokens_are_counted_with_the_hidden_exchange_in(server, provider, connect, api):
    run = server.declare()
    provider.script(REFUSED, Turn("I may not.", thinking="Stop."))
    agent = connect(run, api, "whole", faithful=True)
    waiting = in_background(agent.ask)
    refuse(run)
    waiting.result(30)
    path = {
        "responses": "/v1/responses/input_tokens",
        "messages": "/v1/messages/count_tokens",
        "gemini": "/v1beta/models/scripted:countTokens",
    }[api]
    assert run.post(path, agent.body()).status_code == 200
    assert NOTE in json.dumps(provider.requests[-1].body)


def test_a_reply_that_cannot_carry_a_refusal_says_so(server, provider, connect):
    run = server.declare()
    click = {"type": "computer_call", "id": "i1", "call_id": "c1", "action": {"type": "click"}}
    provider.script(Turn(items=[click]))
    waiting = in_background(connect(run, "responses", "whole").ask)
    hold = run.wait_for_hold()
    assert "computer_call" in hold["cannot_refuse"]
    assert server.api.post(f"/api/holds/{hold['hold_id']}/refuse").status_code == 409
    run.decide("reject")
    assert isinstance(waiting.exception(30), clients.ApiError)


def agents_sdk(run, api):
    import agents
    import openai

    @agents.function_tool
    def read_database(table: str) -> str:
        return "14 deploys"

    async def work():
        async with openai.AsyncOpenAI(base_url=f"{run.server.url}/v1", api_key=run.token) as client:
            kind = (
                agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
            )
            agent = agents.Agent("metrics", model=kind("scripted", client), tools=[read_database])
            config = agents.RunConfig(tracing_disabled=True)
            result = agents.Runner.run_streamed(agent, METRICS["goal"], run_config=config)
            async for _ in result.stream_events():
                pass
            return result.final_output

    return asyncio.run(work())


def langchain(run, api):
    from langchain_openai import ChatOpenAI

    url = f"{run.server.url}/v1"
    model = ChatOpenAI(
        model="m", base_url=url, api_key=run.token, use_responses_api=api != "chat", streaming=True
    )
    history = [METRICS["goal"]]
    while (reply := model.invoke(history)).tool_calls:
        told = {"role": "tool", "tool_call_id": reply.tool_calls[0]["id"], "content": "14 deploys"}
        history += reply, told
    return reply.text


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("framework", [agents_sdk, langchain])
@pytest.mark.parametrize("agent_id", ["plain", "live-text"])
def test_a_framework_that_rewrites_replies_goes_on(server, provider, api, framework, agent_id):
    run = server.declare(agent_id=agent_id)
    provider.script(REFUSED, INSTEAD, INSTEAD, DONE)
    waiting = in_background(framework, run, api)
    refuse(run)
    assert waiting.result(60) == "Done."
    asked, *later = (json.dumps(request.history) for request in provider.requests[1:])
    assert all(text.startswith(asked.rstrip("]")) for text in later)
    assert [text.count(REFUSED.text) for text in later] == [1, 1]


def test_a_thread_that_lapses_during_a_hold_is_started_anew(server, provider, connect):
    run = server.declare()

    @beta_tool
    def read_database(table: str) -> str:
        """Reads a table."""
        return "14 deploys"

    provider.script(INSTEAD, REFUSED, DONE)
    agent = connect(run, "messages", "whole")
    runner = agent.client.beta.messages.tool_runner(
        model="m", max_tokens=100, tools=[read_database], messages=agent.history
    )
    waiting = in_background(runner.until_done)
    run.wait_for_hold()
    provider.rules.lapsed.update(provider.rules.stored)
    refuse(run)
    assert waiting.result(30).content[0].text == "Done."
