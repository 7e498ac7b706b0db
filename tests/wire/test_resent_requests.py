"""A body that is parsed against the last one gives just what parsing it afresh would."""

import json
from random import Random

import pytest
from support import samples
from support.mutations import mutated

from zt import jsontext
from zt.errors import BadInput
from zt.wire import APIS, resent
from zt.wire.resent import Body

SPELLINGS = [{}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}]


def outcome(work, *args):
    try:
        return work(*args)
    except (ValueError, BadInput) as error:
        return f"refused: {error}"


def as_afresh(api, data, last):
    """Gives the body to parse the next one against."""
    body, fresh = outcome(resent.parse, data, last), outcome(jsontext.loads, data)
    if not isinstance(body, Body):
        assert body == fresh
        return last
    assert jsontext.dumps(body.value) == jsontext.dumps(fresh)
    if isinstance(fresh, dict):
        read = outcome(api.read_request, fresh)
        assert outcome(api.read_request, body.value) == read
        if not isinstance(read, str):
            assert resent.write(sent_on(api, body.value)).decode() == jsontext.dumps(
                sent_on(api, fresh)
            )
    return body


def sent_on(api, body):
    return api.screened(api.anchored(body, "ANCHOR", append=True), lambda name: False).body


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_whatever_changes_from_one_request_to_the_next(api, spelling):
    random, last = Random(4), Body()
    for _ in range(200):
        changed = mutated(samples.request(api), random, times=random.randrange(3))
        data = json.dumps(changed, **spelling).encode(errors="surrogatepass")
        last = as_afresh(api, data, last)


def test_whatever_happens_to_the_bytes(api):
    random, whole = Random(5), json.dumps(samples.request(api)).encode()
    last = resent.parse(whole, Body())
    marks = [at for at, byte in enumerate(whole) if byte in b"[]{},:"]
    for _ in range(1500):
        at = random.choice(marks) + random.randrange(2)
        put = random.choice(
            [b"", b" ", b"\f", b"\xff", b"0", b"{}", *(b"%c" % c for c in b'[]{},"')]
        )
        as_afresh(api, whole[:at] + put + whole[at + random.randrange(2) :], last)


@pytest.mark.parametrize(
    "data",
    [
        b'{"messages":[{"role":"user","content":"a"}],"messages":[{"role":"user","content":"b"}]}',
        b'{"messages":[{"role":"user","content":"a"}],"m\\u0065ssages":[]}',
        b'{"messages":[{"role":"user","content":"a","content":"b"}]}',
        b'{"messages":[{"role":"user","content":"a"}]} {}',
        b'{"messages":[{"role":"user","content":"a"},]}',
        b'{"messages":[{"role":"user","content":"a"},1]}',
        b'\xef\xbb\xbf{"messages":[{"role":"user","content":"a"}]}',
        b'{"messages":[%b]}' % b",".join([b'{"role":"user","content":"a"}'] * 10_001),
        b"{}",
        b"[]",
        b"",
    ],
    ids=range(11),
)
def test_an_unusual_body(api, data):
    as_afresh(api, data, resent.parse(b'{"messages":[{"role":"user","content":"a"}]}', Body()))


@pytest.mark.parametrize("levels", [196, 197, 198, 199, 200, 5_000])
@pytest.mark.parametrize("shape", [b'{"a":%b}', b'{"a":[{"b":%b}]}'])
def test_nesting_has_the_same_limit(shape, levels):
    as_afresh(APIS[0], shape % (b"[" * levels + b"]" * levels), Body())


def test_one_message_sent_to_two_apis_is_read_by_the_rules_of_each():
    block = {"type": "tool_result", "tool_use_id": "c1", "content": "Notes."}
    data, last = json.dumps({"messages": [{"role": "user", "content": [block]}]}).encode(), Body()
    for api in (*APIS, *APIS):
        last = as_afresh(api, data, last)


def test_only_what_changed_is_parsed_again():
    messages = [{"role": "user", "content": text} for text in "abcd"]
    first = resent.parse(json.dumps({"messages": messages[:3]}).encode(), Body())
    messages[1]["content"] = "edited"
    second = resent.parse(json.dumps({"model": "m", "messages": messages}).encode(), first)
    earlier = [id(message) for message in first.value["messages"]]
    assert [id(m) in earlier for m in second.value["messages"]] == [True, False, True, False]
