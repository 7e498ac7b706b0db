import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import replies, samples
from support.provider import Turn

from zt.errors import BrokenReply
from zt.transcript import Call
from zt.wire import APIS
from zt.wire.chat import CHAT
from zt.wire.messages import MESSAGES
from zt.wire.relay import ProviderStreamError
from zt.wire.responses import RESPONSES


def chat_stream(*deltas):
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls"})
    chunks = [{"id": "", "choices": []}, *({"id": "r1", "choices": [one]} for one in choices)]
    return replies.sse(chunks, named=False) + b"data: [DONE]"


def piece(**function):
    return {"tool_calls": [{"index": 0, "id": function.pop("id", None), "function": function}]}


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    api=st.sampled_from(APIS),
    newline=st.sampled_from([b"\n", b"\r\n", b"\r"]),
    cuts=st.lists(st.floats(0, 1), max_size=40),
    live_text=st.booleans(),
)
def test_a_stream_cut_anywhere_gives_the_same_reply(api, newline, cuts, live_text):
    whole = samples.reply(api)
    data = samples.stream(api, whole).replace(b"\n\n", b"\n: comment\n\n").replace(b"\n", newline)
    edges = [0, *sorted(int(cut * len(data)) for cut in cuts), None]
    relay = samples.relay(api, live_text)
    for n in range(len(edges) - 1):
        relay.feed(data[edges[n] : edges[n + 1]])
    assert relay.reply() == whole


def test_a_stream_fed_byte_by_byte_gives_the_same_reply(api):
    whole, relay = samples.reply(api), samples.relay(api)
    data = b"\xef\xbb\xbf" + samples.stream(api, whole).replace(b"\n", b"\r\n")
    assert b"".join(relay.feed(bytes([byte])) for byte in data) == b""
    assert relay.reply() == whole


def test_a_stream_that_ends_at_any_earlier_byte_is_broken(api):
    whole = samples.reply(api, Turn(calls=[("ls", {})]))
    data = samples.stream(api, whole)
    for end in range(data.rindex(b"}") + 1):
        with pytest.raises(BrokenReply, match="ended before"):
            samples.assembled(api, data[:end])


def test_a_chat_stream_that_lacks_a_choice_is_broken():
    relay = CHAT.relay({"n": 2}, live_text=False)
    relay.feed(chat_stream({"content": "Hi."}).removesuffix(b"data: [DONE]"))
    with pytest.raises(BrokenReply):
        relay.reply()


@pytest.mark.parametrize(
    "deltas",
    [
        [piece(id="c", name="drop_"), piece(name="table", arguments="{"), piece(arguments="}")],
        [piece(id="c", name="drop_table", arguments="{"), piece(name="drop_table", arguments="}")],
        [piece(id="c", name="drop_table"), piece(id="", name="", arguments="{}")],
    ],
    ids=["split", "repeated", "blank"],
)
def test_a_name_is_the_same_however_a_server_sends_it(deltas):
    reply = samples.assembled(CHAT, chat_stream(*deltas))
    assert CHAT.read_reply(reply).calls == (Call("c", "drop_table", "{}"),)
    assert reply["id"] == "r1"


def test_calls_that_share_an_index_stay_apart():
    data = chat_stream(piece(id="a", name="ls", arguments="{}"), piece(id="b", name="rm"))
    calls = CHAT.read_reply(samples.assembled(CHAT, data)).calls
    assert calls == (Call("a", "ls", "{}"), Call("b", "rm", ""))


def test_a_legacy_call_is_put_together():
    deltas = (
        {"function_call": {"name": "rm", "arguments": "{"}},
        {"function_call": {"arguments": "}"}},
    )
    assert CHAT.read_reply(samples.assembled(CHAT, chat_stream(*deltas))).calls == (
        Call("rm", "rm", "{}"),
    )


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("response.output_item.added", "read_file", "drop_table"),
        ("response.output_item.done", "read_file", "drop_table"),
        ("response.output_item.done", "lines", "limes"),
        ("response.function_call_arguments.delta", "path", "bath"),
        ("response.function_call_arguments.done", "path", "bath"),
        ("response.output_text.delta", "Lect", "Lent"),
        ("response.completed", "read_file", "drop_table"),
        ("response.created", "resp_", "other_"),
    ],
)
def test_copies_of_a_response_that_disagree_are_broken(kind, old, new):
    events = [
        json.loads(json.dumps(event).replace(old, new)) if event["type"] == kind else event
        for event in replies.response_events(samples.reply(RESPONSES))
    ]
    with pytest.raises(BrokenReply, match="contradicts"):
        samples.assembled(RESPONSES, replies.sse(events))


def test_a_final_response_without_output_takes_the_streamed_items():
    whole = samples.reply(RESPONSES)
    *events, last = replies.response_events(whole)
    last["response"] = {"id": whole["id"], "usage": whole["usage"]}
    assert samples.assembled(RESPONSES, replies.sse([*events, last])) == whole


def test_a_call_given_whole_at_the_start_of_a_message_or_block_is_read():
    whole = samples.reply(MESSAGES, Turn(calls=[("rm", {"path": "a"})]))
    events = [e for e in replies.message_events(whole) if e["type"] != "content_block_delta"]
    events[0]["message"]["content"] = whole["content"]
    events[2]["content_block"] = whole["content"][0]
    assert samples.assembled(MESSAGES, replies.sse(events))["content"] == whole["content"] * 2


def test_an_input_given_twice_over_must_agree():
    events = list(replies.message_events(samples.reply(MESSAGES, Turn(calls=[("rm", {"a": 1})]))))
    events[2]["content_block"]["input"] = {"a": 2}
    with pytest.raises(BrokenReply, match="contradicts"):
        samples.assembled(MESSAGES, replies.sse(events))


def test_an_input_that_is_not_json_is_unreadable():
    data = samples.stream(MESSAGES, samples.reply(MESSAGES, Turn(calls=[("rm", '{"path": "a')])))
    reply = MESSAGES.read_reply(samples.assembled(MESSAGES, data))
    assert (reply.unreadable, reply.calls[0].arguments) == (("tool_use",), '{"path": "a')


def test_a_providers_error_is_passed_on_with_no_part_of_a_call(api):
    whole, error = samples.reply(api), {"code": "overloaded", "message": "Try later."}
    data = samples.stream(api, whole)
    begun = data[: data.index(b"\n\n", data.index(b"read_file")) + 2]
    last = {
        "chat": {"error": error, "choices": whole.get("choices")},
        "responses": {"type": "response.failed", "response": whole | {"error": error}},
        "messages": {"type": "error", "error": error},
        "gemini": {"type": "error", "error": error, "candidates": whole.get("candidates")},
    }[api.name]
    with pytest.raises(ProviderStreamError) as failure:
        samples.assembled(api, begun + replies.sse([last], named=api is not CHAT))
    # Gemini's clients take only a number as the code.
    code = b'"code":502' if api.name == "gemini" else b'"code":"overloaded"'
    assert code in failure.value.frames
    assert b'"message":"Try later."' in failure.value.frames
    assert b"read_file" not in failure.value.frames
