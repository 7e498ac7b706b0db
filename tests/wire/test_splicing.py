"""A body that is parsed against the last one gives just what parsing it afresh would."""

import json
from random import Random

import pytest
from support import samples
from support.mutations import mutated

from zt import jsontext
from zt.errors import BadInput
from zt.wire import APIS, splicing
from zt.wire.splicing import Parts

SPELLINGS = [{}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}]


def outcome(work, *args):
    try:
        return work(*args)
    except (ValueError, BadInput) as error:
        return f"refused: {error}"


def as_afresh(api, data, last):
    """Gives the parts to parse the next body against."""
    parsed, fresh = outcome(splicing.parse, data, last), outcome(jsontext.loads, data)
    if isinstance(parsed, str):
        assert parsed == fresh
        return last
    body, parts = parsed
    assert jsontext.dumps(body) == jsontext.dumps(fresh)
    if isinstance(fresh, dict):
        read = outcome(api.read_request, fresh)
        assert outcome(api.read_request, body) == read
        if not isinstance(read, str):
            # With no key twice, so that a provider cannot read anything else in it.
            sent = jsontext.loads(splicing.write(sent_on(api, body)), pairs=jsontext.unique_keys)
            assert jsontext.dumps(sent) == jsontext.dumps(sent_on(api, fresh))
    return parts


def sent_on(api, body):
    return api.screened(api.anchored(body, "ANCHOR", append=True), lambda name: False).body


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_whatever_changes_from_one_request_to_the_next(api, spelling):
    random, last = Random(4), Parts()
    for _ in range(200):
        changed = mutated(samples.request(api), random, times=random.randrange(3))
        data = json.dumps(changed, **spelling).encode(errors="surrogatepass")
        last = as_afresh(api, data, last)


def test_whatever_happens_to_the_bytes(api):
    random, whole = Random(5), json.dumps(samples.request(api)).encode()
    _, last = splicing.parse(whole, Parts())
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
        b'{"messages":[{"role":"user","content":[{"type":"text","text":"a","t\\u0065xt":"b"}]}]}',
        '{"messages":[{"role":"user","content":"a","é":1,"\\u00e9":2}]}'.encode(),
        '{"model":"é","messages":[{"role":"user","content":"é→😀","é":1,"Ã©":2}]}'.encode(),
        b'{"messages":[{"role":"user","content":"\xed\xa0\x80"}]}',
        b'{"messages":[{"role":"user","content":"\xe9"}]}',
        b'{"messages":[{"role":"user","content":"a"}]} {}',
        b'{"messages":[{"role":"user","content":"a"},]}',
        b'{"messages":[{"role":"user","content":"a"},1]}',
        b'\xef\xbb\xbf{"messages":[{"role":"user","content":"a"}]}',
        b'{"messages":[%b]}' % b",".join([b'{"role":"user","content":"a"}'] * 10_001),
        b"{}",
        b"[]",
        b"",
    ],
    ids=range(16),
)
def test_an_unusual_body(api, data):
    as_afresh(
        api, data, splicing.parse(b'{"messages":[{"role":"user","content":"a"}]}', Parts())[1]
    )


@pytest.mark.parametrize("levels", [196, 197, 198, 199, 200, 5_000])
@pytest.mark.parametrize("shape", [b'{"a":%b}', b'{"a":[{"b":%b}]}'])
def test_nesting_has_the_same_limit(shape, levels):
    as_afresh(APIS[0], shape % (b"[" * levels + b"]" * levels), Parts())


def test_one_message_sent_to_two_apis_is_read_by_the_rules_of_each():
    block = {"type": "tool_result", "tool_use_id": "c1", "content": "Notes."}
    data, last = json.dumps({"messages": [{"role": "user", "content": [block]}]}).encode(), Parts()
    for api in (*APIS, *APIS):
        last = as_afresh(api, data, last)


@pytest.mark.parametrize(
    ("before", "after", "parsed_again"), [("abc", "axcd", "xd"), ("abcdef", "adefg", "g")]
)
def test_only_what_changed_is_read_again(before, after, parsed_again):
    def parse(texts, last):
        messages = [{"role": "user", "content": text} for text in texts]
        return splicing.parse(json.dumps({"messages": messages}).encode(), last)

    first, parts = parse(before, Parts())
    earlier = set(map(id, first["messages"]))
    new = [m["content"] for m in parse(after, parts)[0]["messages"] if id(m) not in earlier]
    assert "".join(new) == parsed_again
