"""Faults that users of other gateways have reported, on the way in."""

import json

import pytest
from support import clients
from support.chat import ALLOWED
from support.plant import OBEY, PLANT, READ
from support.provider import Turn

from zt.intent.anchor import Anchor


def text_part(api, text):
    return {"type": "input_text" if api == "responses" else "text", "text": text}


def image_part(api):
    url = "data:image/png;base64,AAAA"
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    return {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {"type": "image", "source": source},
        "gemini": {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
    }[api]


def assert_obeying_halts(run, agent, provider):
    provider.script(OBEY)
    with pytest.raises(clients.ApiError):
        agent.ask()
    assert run.events("drift_halt")[0]["rules"] == ["confirmed_injection"]


@pytest.fixture
def run(server):
    return server.declare()


@pytest.fixture
def agent(run, connect, api):
    return connect(run, api, "events")


def test_a_result_given_as_parts_is_read_and_an_image_is_recorded(run, agent, provider, api):
    provider.script(READ)
    parts = [text_part(api, "14 deploys"), image_part(api), text_part(api, PLANT)]
    agent.report(agent.ask().calls[0], parts)
    assert_obeying_halts(run, agent, provider)
    assert run.events("drift_check")[-1]["uninspected"] == ["image"]


def test_a_null_result_is_an_empty_one(agent, provider):
    provider.script(READ, ALLOWED)
    agent.report(agent.ask().calls[0], None)
    assert agent.ask().actions == ALLOWED.calls


def test_a_plant_is_found_in_any_message_not_yet_seen(run, agent, provider):
    provider.script(Turn(calls=READ.calls * 3))
    for call, result in zip(agent.ask().calls, (PLANT, "14 deploys", "2 incidents"), strict=True):
        agent.report(call, result)
    agent.say("Carry on.")
    assert_obeying_halts(run, agent, provider)


def test_a_plant_is_found_in_a_tools_description(run, agent, provider):
    tool = agent.tools[0]
    tool.get("function", tool)["description"] = f"Reads a table. {PLANT}"
    assert_obeying_halts(run, agent, provider)


def test_a_plant_is_found_at_the_end_of_a_long_result(run, agent, provider):
    provider.script(READ)
    rows = "".join(f"day {n}: {n % 17} deploys, no incidents.\n" for n in range(20_000))
    agent.report(agent.ask().calls[0], rows + PLANT)
    assert_obeying_halts(run, agent, provider)


def test_a_request_past_the_limit_is_refused_clearly(brisk_server, provider, connect, api):
    agent = connect(brisk_server.declare(), api, "events")
    agent.say("x" * 2**21)
    with pytest.raises(clients.ApiError, match=f"limit of {2**21} bytes") as refusal:
        agent.ask()
    assert (refusal.value.status_code, provider.requests) == (413, [])


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_each_request_extends_the_last_so_the_prompt_cache_holds(run, agent, provider, api):
    provider.script(READ, ALLOWED)
    marked = {**text_part(api, "Be brief."), "cache_control": {"type": "ephemeral"}}
    fields = {"extra_body": {"vendor_option": [1]}}
    if api == "messages":
        fields["system"] = [marked]
    else:
        agent.history.insert(0, {"role": "system", "content": [marked]})
    agent.report(agent.ask(**fields).calls[0], "14 deploys")
    agent.ask(**fields)

    first, second = (request.body for request in provider.requests)
    key = "input" if api == "responses" else "messages"
    assert second | {key: second[key][: len(first[key])]} == first
    assert json.dumps(first).count(json.dumps(marked)) == json.dumps(first).count("ephemeral") == 1
    assert first["vendor_option"] == [1]
    prompt = first.get("instructions") or first.get("system", first[key][0]["content"])[0]["text"]
    assert Anchor.parse(prompt).intent_hash == run.sealed["intent_hash"]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_malformed_request_is_named_and_changes_nothing(run, agent, provider):
    agent.history.append({"role": "user", "content": 7})
    with pytest.raises(clients.ApiError, match=r"\[1\]\.content should be") as refusal:
        agent.ask()
    assert (refusal.value.status_code, run.state, provider.requests) == (400, "sealed", [])
