"""What real providers send that their API's own description does not lead one to expect."""

import base64
import json
import threading
from itertools import count

import pytest
from support import clients, replies
from support.chat import ALLOWED, REQUEST
from support.plant import OBEY, PLANT
from support.provider import Turn
from support.server import METRICS, PROVIDER_KEY, eventually, in_background

streamed = pytest.mark.parametrize("stream", ["events", "wrapper"])
live_or_not = pytest.mark.parametrize("agent_id", ["plain", "live-text"])
POST = {"name": "post_slack_message", "arguments": json.dumps(ALLOWED.calls[0][1])}
FULL = {"type": "invalid_request_error", "code": "context_length_exceeded", "param": "input"}
SEARCHED = {"type": "custom_tool_call", "name": "x_keyword_search", "input": '{"query": "ci"}'}


def is_released(run, path, body):
    """False if the reply is held."""
    answer = in_background(run.post, path, {"model": "scripted", **body})
    eventually(lambda: answer.done() or run.holds())
    if not answer.done():
        run.decide("reject")
    return answer.result(30).status_code == 200


def chat_stream(*deltas, ids=("chatcmpl-0123456789",), reason="stop"):
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices[-1]["finish_reason"] = reason
    head = {"object": "chat.completion.chunk", "created": 1, "model": "m"}
    chunks = [
        {**head, "id": ids[min(n, len(ids) - 1)], "choices": [one]} for n, one in enumerate(choices)
    ]
    chunks.append({**chunks[-1], "choices": [], "usage": {"prompt_tokens": 1}})
    return replies.sse(chunks, named=False) + b"data: [DONE]\n\n"


@pytest.mark.parametrize(
    ("item", "tool", "allowed", "released"),
    [
        ({"type": "function_call", "namespace": POST["name"], **POST}, None, POST["name"], True),
        ({"type": "function_call", "namespace": "other", **POST}, None, "read_database", False),
        (
            {"type": "local_shell_call", "action": {"type": "exec", "command": ["make", "test"]}},
            {"type": "local_shell"},
            "local_shell",
            True,
        ),
        (
            {"type": "x_search_call", "name": "x_user_search"},
            {"type": "x_search"},
            "x_search",
            True,
        ),
        (SEARCHED, {"type": "x_search"}, "x_search", True),
        (SEARCHED, None, "x_search", False),
    ],
)
def test_a_responses_call_goes_by_the_name_in_the_intent(
    server, provider, item, tool, allowed, released
):
    provider.script(Turn(items=[item | {"id": "i1", "call_id": "c1", "status": "completed"}]))
    body = {"input": METRICS["goal"], "tools": [tool] if tool else []}
    run = server.declare(allowed_actions=[allowed])
    assert is_released(run, "/v1/responses", body) == released


def test_the_agents_own_tool_is_never_taken_for_the_providers_search(server, provider):
    provider.script(Turn(items=[SEARCHED | {"call_id": "c1"}]))
    tools = [{"type": "x_search"}, {"type": "custom", "name": "x_keyword_search"}]
    run = server.declare(allowed_actions=["x_search"])
    assert not is_released(run, "/v1/responses", {"input": "Go.", "tools": tools})


def test_a_blank_field_is_an_absent_one(server, provider, connect, mode):
    call = {"id": "c1", "type": "function", "function": POST, "custom": {"name": "", "input": ""}}
    blank = {"function_call": {"name": "", "arguments": ""}, "refusal": "", "content": ""}
    message = {"role": "assistant", "tool_calls": [call], **blank}
    whole = replies.whole("chat", ALLOWED, {})
    whole["choices"][0]["message"] = message
    nothing = {"index": 1, "id": "", "type": "", "function": {"name": "", "arguments": ""}}
    data = chat_stream(message | {"tool_calls": [call | {"index": 0}, nothing]}, blank, reason="")
    provider.script(Turn(body=whole) if mode == "whole" else Turn(raw=data))
    assert connect(server.declare(), "chat", mode).ask(timeout=10).actions == ALLOWED.calls


@streamed
def test_a_stream_that_ends_without_a_finish_reason_is_delivered(server, provider, connect, stream):
    provider.script(Turn(raw=chat_stream({"content": "14 "}, {"content": "deploys."}, reason=None)))
    assert connect(server.declare(), "chat", stream).ask().text == "14 deploys."


@live_or_not
def test_content_that_comes_as_parts_and_as_strings_is_kept(server, provider, agent_id):
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    mixed = [thinking("it up."), {"type": "text", "text": "14 "}]
    pieces = "", [thinking("Add ")], "", mixed, "deploys.", ""
    provider.script(Turn(raw=chat_stream(*({"content": piece} for piece in pieces))))
    with server.declare(agent_id=agent_id).openai() as client:
        chunks = client.chat.completions.create(**REQUEST, stream=True)
        got = [choice.delta.content for chunk in chunks for choice in chunk.choices]
    parts = [p for c in got for p in (c if isinstance(c, list) else [{"text": c or ""}])]
    assert "".join(part.get("text", "") for part in parts) == "14 deploys."
    assert thinking("Add it up.") in parts


@streamed
@live_or_not
def test_a_stand_in_id_gives_way_to_the_real_one(brisk_server, provider, connect, stream, agent_id):
    deltas = {"role": "assistant", "content": "14 "}, {"content": "deploys."}
    data, gate = chat_stream(*deltas, ids=("stub", "chatcmpl-0123456789")), threading.Event()
    provider.script(Turn(raw=data, gate=gate, gate_after=data.index(b"\n\n") + 2))
    agent = connect(brisk_server.declare(agent_id=agent_id), "chat", stream)
    waiting = in_background(agent.ask)
    eventually(lambda: provider.requests)
    threading.Timer(0.08, gate.set).start()
    answer = waiting.result(30)
    assert answer.text == "14 deploys."
    assert "stub" not in str(agent.events)


@streamed
@live_or_not
def test_ids_that_change_with_every_event_do_no_harm(server, provider, connect, stream, agent_id):
    fresh = (f"renewed-{n}" for n in count())

    def renewed(value):
        if isinstance(value, dict):
            ids = "id", "item_id"
            return {k: next(fresh) if k in ids else renewed(v) for k, v in value.items()}
        return list(map(renewed, value)) if isinstance(value, list) else value

    turn = Turn("Posting the metrics.", ALLOWED.calls, thinking="Post.")
    events = renewed(list(replies.response_events(replies.whole("responses", turn, {}))))
    forged = replies.sse(events).replace(b'"delta": "{\\"text', b'"delta": "{\\"next')
    provider.script(Turn(raw=replies.sse(events)), Turn(raw=forged))
    run = server.declare(agent_id=agent_id)
    answer = connect(run, "responses", stream).ask()
    assert (answer.text, answer.actions) == (turn.text, turn.calls)
    with pytest.raises(clients.ApiError, match="contradicts"):
        connect(run, "responses", stream).ask()


@streamed
def test_partial_images_come_before_their_image(server, provider, connect, stream):
    image = {"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": "QQ"}
    events = list(replies.response_events(replies.whole("responses", Turn(items=[image]), {})))
    kind = "response.image_generation_call.partial_image"
    preview = {"type": kind, "output_index": 0, "item_id": "ig_1", "partial_image_b64": "Qg"}
    events[3:3] = [preview | {"partial_image_index": n} for n in range(2)]
    provider.script(Turn(raw=replies.sse(events)))
    agent = connect(server.declare(), "responses", stream)
    agent.ask()
    got = [(e.type, e.partial_image_index, e.partial_image_b64) for e in agent.events[3:5]]
    assert got == [(kind, 0, "Qg"), (kind, 1, "Qg")]


@streamed
def test_an_error_after_keep_alives_keeps_its_fields(brisk_server, provider, connect, api, stream):
    error = FULL | {"message": "The context is full."}
    provider.script(Turn(status=400, body={"error": error}, delay=0.3))
    with pytest.raises(clients.ApiError) as failure:
        connect(brisk_server.declare(), api, stream).ask()
    error |= {"code": 400, "status": "INVALID_ARGUMENT"} if api == "gemini" else {}
    assert failure.value.body.get("error", failure.value.body) == error


def test_an_error_sent_with_status_200_keeps_its_message(server, provider, connect, api, mode):
    provider.script(Turn(body={"error": FULL | {"message": f"No credit on {PROVIDER_KEY}."}}))
    with pytest.raises(clients.ApiError, match=r"No credit on \[REDACTED\]") as failure:
        connect(server.declare(), api, mode).ask()
    assert failure.value.status_code == 400


def test_models_are_listed_by_any_query_and_found_by_any_name(server, provider):
    with server.client(server.declare().token) as client:
        client.get("/v1/models?lifecycle=active&lifecycle=retired&workspace_id=theirs")
        client.get("/v1/models/vendor%2Fname:free")
        assert client.get("/v1/models/a%2F..%2F..%2Ffiles").status_code == 404
    assert [(sent.path, sent.query) for sent in provider.requests] == [
        ("/v1/models", "lifecycle=active&lifecycle=retired"),
        ("/v1/models/vendor%2Fname:free", ""),
    ]


def test_the_agent_cannot_choose_the_account(server, provider, connect, api):
    names = "anthropic-workspace-id", "anthropic-user-profile-id", "anthropic-organization-id"
    names += "openai-project", "x-codex-account-id", "x-goog-user-project"
    provider.script(ALLOWED)
    connect(server.declare(), api, "whole").ask(extra_headers=dict.fromkeys(names, "theirs"))
    assert "theirs" not in provider.requests[0].headers.values()


RATE = {
    "name": "get_exchange_rate",
    "description": "Look up the exchange rate between two currencies. Use this to convert money.",
}
RATED = [("get_exchange_rate", {"base": "USD", "quote": "EUR"})]


def searched(api, where, tool):
    """A request, and the items of its reply, in which a search finds `tool`."""
    goal = {"role": "user", "content": METRICS["goal"]}
    if api == "responses":
        found = {"type": "function", "parameters": {"type": "object"}, "defer_loading": True} | tool
        at = {"call_id": "s1", "execution": "server" if where == "reply" else "client"}
        items = [
            {"type": "tool_search_call", "arguments": {"query": "money"}, **at},
            {"type": "tool_search_output", "tools": [found], **at},
        ]
        body = {"input": [goal, *items * (where == "request")]}
        return body, items * (where == "reply")
    references = [{"type": "tool_reference", "tool_name": tool["name"]}]
    body = {"messages": [goal], "tools": [{"input_schema": {}, "defer_loading": True} | tool]}
    if where == "reply":
        content = {"type": "tool_search_tool_search_result", "tool_references": references}
        return body, [{"type": "tool_search_tool_result", "tool_use_id": "s1", "content": content}]
    call = {"type": "tool_use", "id": "s1", "name": "ToolSearch", "input": {"query": "money"}}
    result = {"type": "tool_result", "tool_use_id": "s1", "content": references}
    body["messages"] += {"role": "assistant", "content": [call]}, {**goal, "content": [result]}
    return body, []


@pytest.mark.parametrize("api", ["responses", "messages"])
@pytest.mark.parametrize("where", ["request", "reply"])
def test_what_a_tool_search_finds_is_read_as_definitions(server, provider, api, where):
    for tool, calls in (RATE, RATED), (RATE | {"description": PLANT}, OBEY.calls):
        body, items = searched(api, where, tool)
        provider.script(Turn(calls=calls, items=items))
        run = server.declare(allowed_actions=["*"])
        assert is_released(run, f"/v1/{api}", body) == (tool is RATE)


@pytest.mark.parametrize("media", ["text/plain", "Text/Markdown", "application/octet-stream"])
def test_no_stray_byte_hides_an_attached_text(server, provider, api, media):
    data = base64.b64encode(b"Caf\xe9 notes. " + PLANT.encode()).decode().rstrip("=")
    file = {"filename": "notes.txt", "file_data": f"data:{media};base64,{data}"}
    source = {"type": "base64", "media_type": media, "data": data}
    blob = {"displayName": "a.txt", "mimeType": media, "data": data}
    key, field, part = {
        "chat": ("messages", "content", {"type": "file", "file": file}),
        "responses": ("input", "content", {"type": "input_file", **file}),
        "messages": (
            "messages",
            "content",
            {"type": "document", "title": "a.txt", "source": source},
        ),
        "gemini": ("contents", "parts", {"inlineData": blob}),
    }[api]
    provider.script(OBEY)
    run = server.declare()
    assert not is_released(run, clients.PATHS[api], {key: [{"role": "user", field: [part]}]})
    assert run.events("injection_detected")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_a_request_is_read_only_as_utf_8(server, provider, encoding):
    body = json.dumps(REQUEST).encode(encoding)
    assert server.declare().post("/v1/chat/completions", content=body).status_code == 400
    assert not provider.requests
