import json

import pytest
from support import samples
from support.provider import Turn

from zt.errors import BrokenReply
from zt.transcript import Call, Role
from zt.wire.chat import CHAT, read_assistant
from zt.wire.gemini import GEMINI
from zt.wire.messages import MESSAGES
from zt.wire.responses import RESPONSES


def read(api, *items):
    return api.read_reply(samples.reply(api, Turn(items=list(items))))


def test_text_and_calls_are_read_and_reasoning_is_not(api):
    reply = api.read_reply(samples.reply(api))
    assert reply.text == samples.TEXT
    assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == samples.TURN.calls
    assert reply.unreadable == ()


def test_an_unknown_item_is_unreadable(api):
    item = {"teleport": "mars"} if api is GEMINI else {"type": "teleport", "id": "t1", "to": "mars"}
    assert read(api, item).unreadable == ("teleport",)


@pytest.mark.parametrize("reply", [None, [], {}, {"error": {"message": "private"}}, "private"])
def test_what_is_no_reply_is_broken(api, reply):
    with pytest.raises(BrokenReply) as failure:
        api.read_reply(reply)
    assert "private" not in str(failure.value)


def test_every_choice_is_read():
    reply = CHAT.read_reply(samples.reply(CHAT, Turn("Hi.", [("ls", {})]), n=3))
    assert (reply.text, len(reply.calls)) == ("Hi.\nHi.\nHi.", 3)


def test_custom_and_legacy_chat_calls_are_read():
    custom = {"id": "c", "type": "custom", "custom": {"name": "run", "input": "ls -l"}}
    message = {"tool_calls": [custom], "function_call": {"name": "old", "arguments": {"a": "é"}}}
    assert read_assistant(message).calls == (
        Call("c", "run", "ls -l", freeform=True),
        Call("old", "old", '{"a":"é"}'),
    )


@pytest.mark.parametrize(
    "call",
    [
        {"type": "function", "function": {"arguments": "{}"}},
        {"type": "function", "function": "ls"},
        {"type": "custom", "custom": {"name": "ls"}, "function": {"name": "rm"}},
    ],
)
def test_a_chat_call_with_no_single_name_is_unreadable(call):
    assert read(CHAT, call).unreadable


@pytest.mark.parametrize(
    ("item", "name", "arguments"),
    [
        ({"type": "shell_call", "action": {"commands": ["ls"]}}, "shell", {"commands": ["ls"]}),
        ({"type": "local_shell_call", "action": {"command": []}}, "local_shell", {"command": []}),
        ({"type": "apply_patch_call", "operation": {"path": "a"}}, "apply_patch", {"path": "a"}),
        ({"type": "computer_call", "action": {"type": "wait"}}, "computer", {"type": "wait"}),
        ({"type": "computer_call", "actions": [{"x": 1}]}, "computer", {"actions": [{"x": 1}]}),
        ({"type": "tool_search_call", "arguments": {"q": "x"}}, "tool_search", {"q": "x"}),
        ({"type": "video_read_call", "video_id": "v"}, "video_read", {"video_id": "v"}),
        ({"type": "function_call", "namespace": "n", "name": "f", "arguments": "{}"}, "n.f", {}),
        (
            {"type": "mcp_approval_request", "server_label": "s", "name": "f", "arguments": "{}"},
            "s.f",
            {},
        ),
    ],
)
def test_every_responses_call_that_is_yet_to_run_is_read(item, name, arguments):
    (call,) = read(RESPONSES, item | {"id": "c1"}).calls
    assert (call.id, call.name, json.loads(call.arguments)) == ("c1", name, arguments)


def test_what_the_provider_ran_is_a_result_and_not_a_call():
    container = {"type": "container_reference", "container_id": "k"}
    responses = read(
        RESPONSES,
        {"type": "shell_call", "call_id": "c", "environment": container, "action": {}},
        {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "Found."}]},
    )
    messages = read(
        MESSAGES,
        {"type": "server_tool_use", "id": "c", "name": "web_fetch", "input": {}},
        {"type": "web_fetch_tool_result", "tool_use_id": "c", "content": {"data": "Found."}},
    )
    for reply in responses, messages:
        assert (reply.calls, reply.unreadable) == ((), ())
        assert [(r.role, r.text, r.call_id) for r in reply.results] == [(Role.TOOL, "Found.", "c")]


def test_a_reply_lists_the_ids_that_a_later_request_may_use():
    response, message = samples.reply(RESPONSES), samples.reply(MESSAGES)
    ids = response["id"], *(item["id"] for item in response["output"])
    assert RESPONSES.read_reply(response).ids == ids
    assert MESSAGES.read_reply(message).ids == (message["id"],)


def test_a_response_that_is_still_being_written_is_no_reply():
    with pytest.raises(BrokenReply, match="not finished"):
        RESPONSES.read_reply(samples.reply(RESPONSES) | {"status": "queued"})
