"""What zt writes, as the official clients read it."""

import json

import pytest
from support import clients, replies, samples
from support.provider import Turn

from zt.errors import BrokenReply, RunClosed, Unavailable
from zt.wire import error_body
from zt.wire.chat import CHAT
from zt.wire.messages import MESSAGES
from zt.wire.responses import RESPONSES

streamed = pytest.mark.parametrize("mode", ["events", "wrapper"])


def reader(playback, api, mode, frames):
    playback.script(Turn(raw=frames))
    return clients.agent(api.name, mode, playback.url, "made-up")


def assert_is_the_sample(answer, whole):
    assert (answer.id, answer.text) == (whole.get("id") or whole["responseId"], samples.TEXT)
    assert answer.actions == samples.TURN.calls


def frames_of(data):
    return [frame + b"\n\n" for frame in data.split(b"\n\n")[:-1]]


@streamed
@pytest.mark.parametrize("live_text", [False, True])
def test_a_client_gets_the_reply_with_keep_alives_at_every_point(playback, api, mode, live_text):
    whole, relay = samples.reply(api), samples.relay(api, live_text)
    out = relay.keep_alive()
    for frame in frames_of(samples.stream(api, whole)):
        out += relay.feed(frame) + relay.keep_alive()
    assert b"read_file" not in out
    assert b"notes/" not in out
    assert (b"Lecture" in out) == live_text
    out += relay.release(relay.reply())
    assert_is_the_sample(reader(playback, api, mode, out).ask(), whole)


@streamed
def test_a_stored_reply_is_streamed_by_a_fresh_relay(playback, api, mode):
    whole, relay = samples.reply(api), samples.relay(api)
    out = relay.keep_alive()
    relay.expect(whole)
    out += relay.keep_alive() + relay.keep_alive() + relay.release(whole)
    assert_is_the_sample(reader(playback, api, mode, out).ask(), whole)


def test_a_long_wait_for_a_chat_reply_is_filled_with_chunks(playback):
    relay = samples.relay(CHAT)
    waiting = [relay.keep_alive() for _ in range(8)]
    assert waiting[-1].startswith(b"data: ")
    out = b"".join(waiting) + relay.release(samples.reply(CHAT))
    assert reader(playback, CHAT, "wrapper", out).ask().actions == samples.TURN.calls


@streamed
@pytest.mark.parametrize("begun", [False, True])
def test_a_failure_makes_the_client_raise(playback, api, mode, begun):
    relay = samples.relay(api)
    if begun:
        relay.expect(samples.reply(api))
    out = relay.keep_alive() + relay.fail(RunClosed("run_1", "halted"))
    with pytest.raises(clients.ApiError, match="run_1") as failure:
        reader(playback, api, mode, out).ask()
    assert "run_halted" in json.dumps(failure.value.body)


def test_codex_is_told_to_stop_only_when_a_resend_cannot_succeed():
    def code(error):
        last = frames_of(samples.relay(RESPONSES).fail(error))[-1]
        return json.loads(last.partition(b"data: ")[2])["response"]["error"]["code"]

    assert code(RunClosed("run_1", "halted")) == "invalid_prompt"
    assert code(Unavailable("Busy.")) == "unavailable"


@pytest.mark.parametrize("api", [CHAT, RESPONSES, MESSAGES], ids=lambda api: api.name)
def test_every_client_reads_the_error_body(playback, api):
    playback.script(Turn(status=403, body=error_body(RunClosed("run_1", "halted"))))
    with pytest.raises(clients.ApiError, match="run_1") as failure:
        clients.agent(api.name, "whole", playback.url, "made-up").ask()
    assert type(failure.value).__name__ == "PermissionDeniedError"
    assert "permission_error" in json.dumps(failure.value.body)


def test_a_reply_other_than_the_one_whose_text_went_out_is_refused(api):
    whole, relay = samples.reply(api, Turn("One answer.")), samples.relay(api, live_text=True)
    assert relay.feed(samples.stream(api, whole))
    with pytest.raises(BrokenReply, match="another reply"):
        relay.release(json.loads(json.dumps(whole).replace("One", "Two")))


@pytest.mark.parametrize("api", [RESPONSES, MESSAGES], ids=lambda api: api.name)
def test_a_reply_other_than_the_one_whose_id_went_out_is_refused(api):
    relay = samples.relay(api)
    relay.expect(samples.reply(api))
    relay.keep_alive()
    with pytest.raises(BrokenReply, match="another reply"):
        relay.release(samples.reply(api))


@pytest.mark.parametrize(("api", "key"), [(RESPONSES, "output"), (MESSAGES, "content")])
def test_text_that_follows_a_call_waits_for_it(api, key):
    whole, relay = samples.reply(api), samples.relay(api, live_text=True)
    whole[key].reverse()
    assert relay.feed(samples.stream(api, whole)) == b""
    assert samples.assembled(api, relay.release(relay.reply())) == whole


def test_a_chat_stream_keeps_logprobs_reasoning_usage_and_unknown_fields(playback):
    whole = samples.reply(CHAT, n=2) | {"vendor": {"region": "eu"}}
    for choice in whole["choices"]:
        choice["logprobs"] = {"content": [{"token": "L", "logprob": -0.5, "top_logprobs": []}]}
        choice["message"]["tool_calls"][0]["extra_content"] = {"signature": "c2ln"}
        choice["content_filter_results"] = {"hate": {"filtered": False}}
    out = samples.relay(CHAT).release(whole)
    assert samples.assembled(CHAT, out) == whole
    client = reader(playback, CHAT, "wrapper", out).client
    with client.chat.completions.stream(model="m", messages=[]) as stream:
        final = stream.get_final_completion()
    assert (final.usage.total_tokens, final.vendor) == (18, {"region": "eu"})
    for choice in final.choices:
        assert [entry.token for entry in choice.logprobs.content] == ["L"]
        assert choice.message.reasoning == samples.TURN.thinking
        assert choice.message.tool_calls[0].extra_content == {"signature": "c2ln"}


@pytest.mark.parametrize("live_text", [False, True])
def test_a_messages_stream_keeps_signatures_citations_and_provider_blocks(playback, live_text):
    citation = {"type": "web_search_result_location", "url": "u", "cited_text": "c"}
    items = [
        {"type": "redacted_thinking", "data": "c2VhbGVk"},
        {"type": "text", "text": "Cited.", "citations": [citation]},
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []},
        {"type": "compaction", "content": "So far.", "encrypted_content": "c2Vh"},
    ]
    whole = samples.reply(MESSAGES, Turn("Hello.", thinking="Hm.", items=items))
    whole["usage"]["cache_read_input_tokens"] = 5
    relay = samples.relay(MESSAGES, live_text)
    out = relay.feed(samples.stream(MESSAGES, whole)) + relay.keep_alive()
    late = {"container": {"id": "k"}, "context_management": {"applied_edits": []}}
    out += relay.release(relay.reply() | late)
    client = reader(playback, MESSAGES, "wrapper", out).client
    with client.beta.messages.stream(model="m", messages=[], max_tokens=9) as stream:
        final = stream.get_final_message().to_dict(exclude_none=True)
    assert final | {"stop_sequence": None} == whole | late


@pytest.mark.parametrize("live_text", [False, True])
@pytest.mark.parametrize("turn", [Turn("Cut off."), Turn("Whole.", [("rm", {"path": "a"})])])
def test_an_incomplete_block_stays_out_of_the_content(playback, turn, live_text):
    whole = samples.reply(MESSAGES, turn)
    events = list(replies.message_events(whole))
    events[-3]["incomplete"] = True
    relay = samples.relay(MESSAGES, live_text)
    out = relay.feed(replies.sse(events)) + relay.release(relay.reply())
    assert b'"rm"' not in out
    assert out.count(b"Cut off") == (not turn.calls)
    client = reader(playback, MESSAGES, "wrapper", out).client
    with client.beta.messages.stream(model="m", messages=[], max_tokens=9) as stream:
        assert len(stream.get_final_message().content) == len(whole["content"]) - 1


def test_a_responses_stream_builds_every_item_from_its_deltas(playback):
    note = {"type": "url_citation", "url": "u", "title": "t", "start_index": 0, "end_index": 1}
    part = {"type": "output_text", "text": "Cited.", "annotations": [note]}
    items = [
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {}},
        {"type": "message", "id": "m_1", "role": "assistant", "content": [part]},
        {"type": "custom_tool_call", "id": "ct_1", "call_id": "c", "name": "run", "input": "ls"},
    ]
    whole = samples.reply(RESPONSES, Turn(thinking="Hm.", items=items))
    agent = reader(playback, RESPONSES, "events", samples.relay(RESPONSES).release(whole))
    agent.ask()
    events = {event.type.removeprefix("response."): event for event in agent.events}
    assert [event.sequence_number for event in agent.events] == list(range(len(agent.events)))
    assert events["reasoning_summary_text.delta"].delta == "Hm."
    assert events["custom_tool_call_input.delta"].delta == "ls"
    assert events["web_search_call.completed"].item_id == "ws_1"
    assert events["output_text.annotation.added"].to_dict()["annotation"] == note
    assert events["completed"].response.to_dict() == whole


def test_a_keep_alive_does_not_restate_a_response_whose_text_has_begun():
    relay = samples.relay(RESPONSES, live_text=True)
    relay.feed(samples.stream(RESPONSES, samples.reply(RESPONSES)))
    alive = json.loads(relay.keep_alive().partition(b"data: ")[2])
    assert (alive["type"], alive["delta"]) == ("response.output_text.delta", "")
