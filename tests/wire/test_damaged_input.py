"""Whatever arrives, only zt's own errors escape, and no call goes out that was not reported."""

import json
from contextlib import suppress
from dataclasses import astuple
from random import Random

from support import replies, samples
from support.mutations import mutated

from zt.errors import BadInput, BrokenReply
from zt.transcript import HiddenExchange, Refusal

ROUNDS = 400


def assert_encodable(value):
    json.dumps(astuple(value), ensure_ascii=False).encode()


def check_refusal(api, body, whole):
    """The reply is refused if it can be, and is then also what was released instead."""
    if api.cannot_refuse(body, whole):
        return
    text, calls = json.dumps(whole), api.read_reply(whole, body).calls
    refusals = (Refusal(text, ("No.",) * (len(calls) or 1)),)
    later = api.asked_again(body, refusals)
    api.read_request(
        api.restored(later, [HiddenExchange(api.name, api.place(body), refusals, text)])
    )


def check_request(api, body):
    with suppress(BadInput):
        assert_encodable(api.read_request(body))
        screened = api.screened(body, lambda name: False)
        assert api.screened(screened.body, lambda name: False).removed == ()
        for append in False, True:
            api.read_request(api.anchored(screened.body, "ANCHOR", append=append))
        api.relay(body, live_text=False).keep_alive()
        check_refusal(api, body, samples.reply(api))
        return True
    return False


def check_reply(api, whole, relay=None, early=b""):
    try:
        reply = api.read_reply(whole)
        relay = relay or samples.relay(api)
        relay.expect(whole)
        out = early + relay.keep_alive() + relay.release(whole)
    except BrokenReply:
        return False
    assert_encodable(reply)
    api.usage(whole)
    check_refusal(api, samples.request(api), whole)
    if not reply.unreadable:
        delivered = api.read_reply(samples.assembled(api, out))
        assert (delivered.calls, delivered.unreadable) == (reply.calls, ())
    return True


def check_stream(api, events, live_text):
    relay, early = samples.relay(api, live_text), b""
    try:
        for event in events:
            early += relay.feed(f"data: {json.dumps(event)}\n\n".encode()) + relay.keep_alive()
        whole = relay.reply()
    except BrokenReply as error:
        relay.fail(error)
        return False
    return check_reply(api, whole, relay, early)


def events_of(api, whole):
    if api.name == "chat":
        return list(replies.chat_chunks(whole, {"stream_options": {"include_usage": True}}))
    makers = {"responses": replies.response_events, "messages": replies.message_events}
    return list(makers.get(api.name, replies.content_chunks)(whole))


def assert_some_passed_and_some_did_not(outcomes):
    assert set(outcomes) == {True, False}


def test_a_damaged_request_is_read_or_refused(api):
    random, body = Random(1), samples.request(api)
    assert_some_passed_and_some_did_not(
        check_request(api, mutated(body, random)) for _ in range(ROUNDS)
    )


def test_a_damaged_reply_is_delivered_as_reported_or_is_broken(api):
    random, whole = Random(2), samples.reply(api)
    assert_some_passed_and_some_did_not(
        check_reply(api, mutated(whole, random)) for _ in range(ROUNDS)
    )


def test_a_damaged_stream_is_delivered_as_reported_or_is_broken(api):
    random, events = Random(3), events_of(api, samples.reply(api))
    assert_some_passed_and_some_did_not(
        check_stream(api, mutated(events, random), live_text=n % 2 == 0) for n in range(ROUNDS)
    )
