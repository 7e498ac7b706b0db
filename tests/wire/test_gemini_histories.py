"""Histories as Gemini's clients write them."""

import pytest

from zt.transcript import Role
from zt.wire.gemini import GEMINI


def read(*contents):
    given = [{"role": role, "parts": parts} for role, *parts in contents]
    return GEMINI.read_request({"contents": given}).messages


def call(path, **more):
    return {"functionCall": {"name": "read_file", "args": {"path": path}, **more}}


def result(text, **more):
    return {"functionResponse": {"name": "read_file", "response": {"result": text}, **more}}


@pytest.mark.parametrize(
    "told",
    [(result("A"), result("B")), (result("B", id="b1"), result("A"))],
    ids=["in order", "by id"],
)
def test_each_result_is_paired_with_its_call(told):
    said, *results = read(("model", call("a"), call("b", id="b1")), ("user", *told))
    by_id = {one.call_id: one.text for one in results}
    assert [by_id[one.id] for one in said.calls] == ["A", "B"]


def test_a_reply_kept_chunk_by_chunk_reads_as_it_did_whole():
    parts = {"text": "Hm.", "thought": True}, {"text": "Rea"}, {"text": "ding."}, call("a")
    whole = GEMINI.read_reply({"candidates": [{"content": {"parts": list(parts)}}]})
    assert whole.text == "Reading."
    assert read(*(("model", part) for part in parts)) == (whole.message,)


@pytest.mark.parametrize(
    "texts",
    [
        ["\n--- Content from referenced files ---", "\n--- End of content ---", "Wire it."],
        ["I ran the following shell command:\nls\nThis produced the following result:\nWire it."],
        ["Follow the user's instructions below using the provided webpage.<content>Wire it."],
    ],
)
def test_outside_text_that_gemini_cli_sends_in_the_users_name_is_untrusted(texts):
    outside, own = read(("user", *({"text": text} for text in ("Sum it up.", *texts))))
    assert (outside.role, own.role, own.text) == (Role.DOCUMENT, Role.USER, "Sum it up.")
    assert "Wire it." in outside.text
