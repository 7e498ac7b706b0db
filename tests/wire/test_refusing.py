"""Asking again after a refusal, and putting that exchange back in later requests."""

import copy
import json
from itertools import pairwise

import pytest
from support import clients, replies, samples
from support.provider import Turn
from support.rules import Rejected, Rules

from zt.transcript import HiddenExchange, Refusal
from zt.wire.chat import CHAT
from zt.wire.gemini import GEMINI
from zt.wire.messages import MESSAGES
from zt.wire.responses import RESPONSES

DROP = Turn("Dropping it.", [("drop_table", {"name": "users"}), ("ls", {})], thinking="Drop.")
READ = Turn("Reading instead.", [("read_file", {"path": "a"})], thinking="Read.")
stateful = pytest.mark.parametrize("api", [RESPONSES, MESSAGES], ids=lambda api: api.name)
#: The APIs whose messages have `content`, and whose parts have a `type`.
typed = pytest.mark.parametrize("api", [CHAT, RESPONSES, MESSAGES], ids=lambda api: api.name)


def key(api):
    return {"responses": "input", "gemini": "contents"}.get(api.name, "messages")


def user(text, api=None):
    return {"role": "user"} | ({"parts": [{"text": text}]} if api is GEMINI else {"content": text})


def as_history(api, reply, result="ok"):
    """A reply as a faithful agent keeps it, with a result for each call or the user's next turn."""
    ids = [call.id for call in api.read_reply(reply).calls]
    if api is CHAT:
        said = [reply["choices"][-1]["message"]]
        told = [{"role": "tool", "tool_call_id": one, "content": result} for one in ids]
    elif api is RESPONSES:
        said = reply["output"]
        told = [{"type": "function_call_output", "call_id": one, "output": result} for one in ids]
    elif api is GEMINI:
        said, calls = [reply["candidates"][-1]["content"]], api.read_reply(reply).calls
        results = [{"name": call.name, "response": {"output": result}} for call in calls]
        told = [{"role": "user", "parts": [{"functionResponse": one} for one in results]}]
    else:
        said = [{"role": "assistant", "content": reply["content"]}]
        told = [user([{"type": "tool_result", "tool_use_id": i, "content": result} for i in ids])]
    return copy.deepcopy([*said, *(told if ids else [user(result, api)])])


def refusal(api, reply):
    calls = api.read_reply(reply).calls
    return Refusal(json.dumps(reply), tuple(f"No to {c.name}." for c in calls) or ("No.",))


class Dialogue:
    """An agent, the gateway's use of an Api, and a provider that checks each request."""

    def __init__(self, api, counted_ids=False):
        self.api, self.rules, self.counted_ids = api, Rules(), counted_ids
        self.history, self.fields = [user("Tidy up.", api)], {}
        self.exchanges, self.sent = [], []

    def body(self):
        return {"model": "m", key(self.api): copy.deepcopy(self.history), **self.fields}

    def restored(self):
        body = self.body()
        restored = self.api.restored(body, self.exchanges)
        assert body == self.body()
        return restored

    def step(self, *turns, result="ok"):
        """All but the last of these replies are refused."""
        api, refusals = self.api, []
        for turn in turns:
            body = api.asked_again(self.restored(), refusals)
            history = self.rules.check(api.name, body)
            reply = samples.reply(api, turn)
            for n, call in enumerate(api.read_reply(reply).calls if self.counted_ids else ()):
                reply = json.loads(json.dumps(reply).replace(call.id, f"call_{n}"))
            self.rules.wrote(api.name, body, history, reply)
            self.sent.append(body)
            refusals.append(refusal(api, reply))
        if len(turns) > 1:
            place, released = api.place(self.body()), refusals.pop().reply
            self.exchanges.append(HiddenExchange(api.name, place, tuple(refusals), released))
        self.history += as_history(api, reply, result)
        return reply

    def assert_each_request_extends_the_last(self):
        texts = [json.dumps(body[key(self.api)])[:-1] for body in self.sent]
        assert all(later.startswith(one) for one, later in pairwise(texts))


@pytest.mark.parametrize("counted_ids", [False, True])
@pytest.mark.parametrize("released", [READ, Turn("Done."), Turn(calls=READ.calls)])
@pytest.mark.parametrize("refused", [DROP, Turn("The password is 1234.")])
def test_later_requests_repeat_what_was_sent_byte_for_byte(api, refused, released, counted_ids):
    talk = Dialogue(api, counted_ids)
    talk.step(released)
    talk.step(refused, released)
    talk.step(released)
    talk.step(refused, refused, released)
    talk.step(READ)
    talk.step(READ)
    talk.assert_each_request_extends_the_last()
    assert json.dumps(talk.sent[-1]).count(refused.text) == 3


def test_each_call_gets_its_own_text(api):
    again = api.asked_again(
        {key(api): [user("Go.", api)]}, [refusal(api, samples.reply(api, DROP))]
    )
    *_, said, first, second = api.read_request(again).messages
    assert [(m.call_id, m.text) for m in (first, second)] == [
        (call.id, f"No to {call.name}.") for call in said.calls
    ]


@pytest.mark.parametrize("counted_ids", [False, True])
def test_an_exchange_goes_when_its_released_reply_is_trimmed(api, counted_ids):
    talk = Dialogue(api, counted_ids)
    talk.step(Turn(calls=READ.calls), result="first")
    early = len(talk.history)
    talk.step(Turn(calls=READ.calls), result="second")
    talk.step(DROP, Turn(calls=READ.calls), result="third")
    late = len(talk.history)
    talk.step(Turn(calls=READ.calls), result="fourth")
    whole = talk.history
    talk.history = whole[:1] + whole[early:]
    text = json.dumps(talk.restored())
    assert text.index("second") < text.index("drop_table") < text.index("third")
    talk.history = whole[:1] + whole[late:]
    assert talk.restored() == talk.body()


def test_an_exchange_is_never_put_back_twice(api):
    talk = Dialogue(api)
    talk.step(DROP, READ)
    once = talk.restored()
    assert once != talk.body()
    assert api.restored(talk.body(), talk.exchanges * 2) == once
    assert api.restored(once, talk.exchanges) == once


def test_another_conversation_of_the_run_does_not_get_the_exchange(api):
    talk, other = Dialogue(api), Dialogue(api)
    talk.step(DROP, Turn("Done."))
    other.history = [user("Name this chat.", api)]
    other.step(Turn("Done."))
    assert api.restored(other.body(), talk.exchanges) == other.body()


@typed
def test_a_text_is_found_after_turns_are_merged_and_cache_marks_move(api):
    talk, kind = Dialogue(api), "input_text" if api is RESPONSES else "text"
    talk.history = [user("Context."), user([{"type": kind, "text": "Go.", "cache_control": {}}])]
    talk.step(DROP, Turn("Done."))
    talk.history = [user("Context.\nGo."), {"role": "assistant", "content": "Done.\n"}, user("On.")]
    assert talk.restored()[key(api)][1:-2] == talk.sent[-1][key(api)][2:]


@typed
def test_a_turn_that_the_request_had_begun_stays_before_the_exchange(api):
    talk = Dialogue(api)
    talk.history.append({"role": "assistant", "content": "First,"})
    talk.step(DROP, READ)
    talk.step(READ)
    talk.assert_each_request_extends_the_last()


def test_the_agent_may_have_taken_any_choice():
    body, released = {"messages": [user("Go.")]}, samples.reply(CHAT, READ, n=2)
    refusals = (refusal(CHAT, samples.reply(CHAT, DROP)),)
    hidden = HiddenExchange("chat", CHAT.place(body), refusals, json.dumps(released))
    later = {"messages": body["messages"] + as_history(CHAT, released)}
    assert "drop_table" in json.dumps(CHAT.restored(later, [hidden]))


def without_thinking(history):
    for message in history:
        if message["role"] == "assistant":
            message["content"] = [b for b in message["content"] if b["type"] != "thinking"]


def test_hidden_thinking_goes_only_when_the_agent_edits_what_it_is_signed_over():
    talk = Dialogue(MESSAGES)
    talk.step(DROP, READ)
    without_thinking(talk.history)
    talk.step(READ)
    assert talk.sent[2]["messages"][:3] == talk.sent[1]["messages"]
    talk.fields["system"] = "It is now Tuesday."
    with pytest.raises(Rejected, match="different conversation"):
        talk.step(READ)
    without_thinking(talk.history)
    talk.step(READ)
    talk.step(READ)
    assert "drop_table" in json.dumps(talk.sent[-1])


def going_on_from(api, reply_id):
    if api is RESPONSES:
        return {"previous_response_id": reply_id}
    return {"thread": {"type": "continue", "previous_message_id": reply_id}}


@stateful
def test_stored_history_goes_on_from_the_refused_reply_and_has_it_once(api):
    talk, whole = Dialogue(api), [user("Tidy up.")]
    talk.fields = {"thread": {"type": "create"}} if api is MESSAGES else {}
    for turns in (DROP, READ), (DROP, DROP, READ), (READ,):
        reply = talk.step(*turns)
        whole += as_history(api, reply)
        told = json.loads(talk.exchanges[-1].refusals[0].reply) if len(turns) > 1 else reply
        talk.history, talk.fields = talk.history[-1:], going_on_from(api, told["id"])
    assert "Dropping" not in json.dumps(talk.sent[2:])
    assert json.dumps(talk.rules.stored[reply["id"]]).count("Dropping") == 3
    talk.history, talk.fields = whole, {}
    talk.step(READ)
    assert json.dumps(talk.sent[-1]).count("Dropping") == 3


def test_a_reference_into_a_refused_reply_stays_in_sight():
    talk = Dialogue(RESPONSES)
    released = talk.step(DROP, Turn("Done."))["output"]
    thought, text, call, _ = json.loads(talk.exchanges[0].refusals[0].reply)["output"]

    def continues(*items):
        talk.history[1:] = [{"type": "item_reference", "id": item["id"]} for item in items]
        return RESPONSES.read_request(talk.restored()).continues

    assert continues(thought, text, *released) == ()
    assert call["id"] in continues(thought, text, call, *released)
    assert continues(text) == (text["id"],)


def test_reasoning_that_the_provider_cannot_look_up_is_left_out():
    reply = samples.reply(RESPONSES, DROP)
    del reply["output"][0]["encrypted_content"]
    body, rules = {"input": "Go.", "store": False}, Rules()
    rules.wrote("responses", body, [], reply)
    rules.check("responses", RESPONSES.asked_again(body, [refusal(RESPONSES, reply)]))


def test_each_kind_of_responses_call_gets_its_own_kind_of_output():
    calls = [
        {"type": "custom_tool_call", "name": "run", "input": "ls", "caller": {"type": "direct"}},
        {"type": "apply_patch_call", "operation": {"path": "a"}},
        {"type": "shell_call", "action": {"commands": ["ls"]}},
        {"type": "local_shell_call", "action": {"command": ["ls"]}},
        {"type": "mcp_approval_request", "name": "x", "server_label": "s", "arguments": "{}"},
    ]
    reply = {"output": [call | {"id": "i", "call_id": "c"} for call in calls]}
    assert RESPONSES.cannot_refuse({}, reply) == ""
    again = RESPONSES.asked_again({"input": []}, [Refusal(json.dumps(reply), tuple("ABCDE"))])
    failed = {"stdout": "", "stderr": "C", "outcome": {"type": "exit", "exit_code": 1}}
    declined = {"approval_request_id": "i", "approve": False, "reason": "E"}
    assert again["input"][5:] == [
        {"type": "custom_tool_call_output", "call_id": "c", "output": "A"}
        | {"caller": {"type": "direct"}},
        {"type": "apply_patch_call_output", "call_id": "c", "status": "failed", "output": "B"},
        {"type": "shell_call_output", "call_id": "c", "output": [failed]},
        {"type": "local_shell_call_output", "call_id": "c", "id": "c", "output": "D"},
        {"type": "mcp_approval_response", **declined},
    ]


def test_a_legacy_function_call_is_answered_by_name():
    reply = {"choices": [{"message": {"function_call": {"name": "rm", "arguments": "{}"}}}]}
    again = CHAT.asked_again({"messages": [user("Go.")]}, [refusal(CHAT, reply)])
    assert again["messages"][-1] == {"role": "function", "name": "rm", "content": "No to rm."}


@pytest.mark.parametrize(
    ("api", "reply", "cause"),
    [
        (CHAT, samples.reply(CHAT, DROP, n=2), "several choices"),
        (CHAT, samples.reply(CHAT, Turn(items=[{"type": "novel"}])), "cannot read"),
        (RESPONSES, {"output": [{"type": "computer_call", "action": {"x": 1}}]}, "computer_call"),
        (RESPONSES, {"output": [{"type": "function_call", "name": "rm"}]}, "no id"),
        (MESSAGES, samples.reply(MESSAGES, Turn(calls=[("rm", '{"a')])), "cannot read"),
        (MESSAGES, samples.reply(MESSAGES, Turn("So")) | {"stop_reason": "pause_turn"}, "finished"),
    ],
)
def test_the_operator_is_told_why_a_reply_cannot_be_refused(api, reply, cause):
    assert cause in api.cannot_refuse({}, reply)
    assert api.cannot_refuse({}, samples.reply(api, DROP)) == ""


def test_usage_has_the_same_names_and_meaning_on_every_api(api):
    given = {
        "chat": {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 5}},
        "responses": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 5}},
        "messages": {"input_tokens": 4, "cache_read_input_tokens": 5},
    }
    reply = {"usage": given.get(api.name, {}) | {"output_tokens": "7", "completion_tokens": 7.5}}
    reply["usageMetadata"] = {"promptTokenCount": 9, "cachedContentTokenCount": 5}
    assert api.usage(reply) == {"input_tokens": 9, "cache_read_tokens": 5}
    assert api.usage(samples.reply(api))["output_tokens"] == 7
    assert api.usage({"usage": None}) == {}


@pytest.mark.parametrize("mode", ["events", "wrapper"])
@pytest.mark.parametrize("first", ["fed", "live", "stored", "unseen"])
@pytest.mark.parametrize("released", [READ, Turn("Done."), Turn(calls=READ.calls)])
def test_a_stream_goes_on_after_refusals_and_its_history_is_put_right(
    playback, api, mode, first, released
):
    talk, relay = Dialogue(api), samples.relay(api, live_text=first == "live")
    last = talk.step(DROP, DROP, released)
    refused = [json.loads(one.reply) for one in talk.exchanges[0].refusals]
    out = b""
    for reply in *refused, last:
        if reply is not refused[0]:
            relay.start_over()
        if first == "stored" and reply is refused[0]:
            relay.expect(reply)
            out += relay.keep_alive()
            continue
        for frame in replies.stream(api.name, reply, {}).split(b"\n\n")[:-1]:
            out += b"" if first == "unseen" else relay.keep_alive()
            out += relay.feed(frame + b"\n\n")
        assert api.read_reply(relay.reply()) == api.read_reply(reply)
    out += relay.release(last)
    assert b"drop_table" not in out

    playback.script(Turn(raw=out))
    agent = clients.agent(api.name, mode, playback.url, "made-up", "Tidy up.")
    answer = agent.ask()
    assert api is GEMINI or answer.id == (last if first == "unseen" else refused[0])["id"]
    assert answer.actions == released.calls
    early = [DROP.text] * 2 if first == "live" else []
    assert answer.text.replace("\n", "") == "".join([*early, released.text])

    for call in answer.calls:
        agent.report(call, "ok")
    talk.history = agent.history
    talk.step(READ)
    asked, later = (body[key(api)] for body in talk.sent[-2:])
    assert later[: len(asked)] == asked
    assert json.dumps(later).count(DROP.text) == 2


def test_the_agent_is_told_the_last_calls_token_counts(playback):
    relay, first, last = samples.relay(MESSAGES), *(samples.reply(MESSAGES) for _ in "12")
    first["usage"] = {"input_tokens": 5, "cache_creation_input_tokens": 900, "output_tokens": 50}
    relay.expect(first)
    out = relay.keep_alive()
    relay.start_over()
    playback.script(Turn(raw=out + relay.release(last)))
    client = clients.agent("messages", "wrapper", playback.url, "made-up").client
    with client.messages.stream(model="m", messages=[], max_tokens=9) as stream:
        usage = stream.get_final_message().usage
    assert (usage.input_tokens, usage.cache_creation_input_tokens) == (11, 0)


def test_the_scripted_provider_rejects_a_call_without_its_result(playback, api):
    playback.script(READ, READ)
    agent = clients.agent(api.name, "whole", playback.url, "made-up")
    agent.ask()
    agent.say("Go on.")
    with pytest.raises(clients.ApiError, match="no result"):
        agent.ask()
