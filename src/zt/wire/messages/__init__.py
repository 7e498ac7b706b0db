"""Anthropic Messages: its settings, and a refused reply and its results as history."""

from collections.abc import Sequence

from zt import jsontext
from zt.jsontext import Json
from zt.transcript import Refusal
from zt.wire.api import Api
from zt.wire.content import THINKING
from zt.wire.messages.read import read_reply, read_request, usage
from zt.wire.messages.relay import MessagesRelay
from zt.wire.messages.rewrite import anchored, screened
from zt.wire.refusing import RefusingApi, digest
from zt.wire.shapes import as_text, members, type_of


class _Messages(RefusingApi):
    name = "messages"
    family = "anthropic"
    path = "/messages"
    count_path = "/messages/count_tokens"
    token_limits = ("max_tokens",)
    relay = MessagesRelay
    _history = "messages"

    read_request = staticmethod(read_request)
    read_reply = staticmethod(read_reply)
    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        messages = [{"role": "user", "content": text}]
        return {"model": model, "system": system, "messages": messages, **settings}

    def ran_out(self, reply: Json) -> bool:
        return reply.get("stop_reason") == "max_tokens"

    def asked_again(self, body: Json, refusals: Sequence[Refusal]) -> Json:
        """A thread that this request creates is created anew: it may lapse during a hold."""
        again = super().asked_again(body, refusals)
        container = jsontext.loads(refusals[-1].reply).get("container") if refusals else None
        if isinstance(container, dict) and not body.get("container"):
            # A call that the model's own code made is answered in that code's container.
            return {**again, "container": container.get("id")}
        return again

    def _unanswerable(self, body: Json, reply: Json) -> str:
        if isinstance(resumption := body.get("resumption"), dict) and resumption.get("token"):
            return "it goes on from a part of the turn that only the provider has"
        if not all(isinstance(call.get("id"), str) and call["id"] for call in _calls(reply)):
            return "one of its calls has no id"
        blocks = self._as_history(body, reply)[0]["content"]
        if reply.get("stop_reason") == "pause_turn" or not blocks:
            return "the provider has not finished this turn"
        return ""

    def _as_history(self, body: Json, reply: Json) -> list[Json]:
        # The provider writes empty text blocks, but takes none.
        blocks = [one for one in reply["content"] if type_of(one) != "text" or one["text"].strip()]
        return [{"role": "assistant", "content": blocks}]

    def _answers(self, reply: Json, results: Sequence[str]) -> list[Json]:
        calls = _calls(reply)
        blocks = [
            {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": True}
            for call, text in zip(calls, results, strict=bool(calls))
        ]
        return [{"role": "user", "content": blocks}] if blocks else []

    def _marks(self, entries: list[Json]) -> set[str]:
        blocks = (block for entry in entries for block in members(entry.get("content")))
        return {as_text(b.get("signature") or b.get("data")) for b in blocks if _is_thinking(b)}

    def _continues(self, body: Json) -> object:
        thread = body.get("thread")
        return body["thread"].get("previous_message_id") if type_of(thread) == "continue" else None

    def _continuing(self, body: Json, reply_id: object) -> Json:
        return {**body, "thread": {**body["thread"], "previous_message_id": reply_id}}

    def _prefix(self, body: Json, entries: list[Json]) -> str:
        """Of what is read, so that cache marks and a client's way of spelling do not count."""
        read = read_request({**body, "messages": entries})
        texts = [text for one in read.tools for text in one] + sorted(self._marks(entries))
        for message in read.messages:
            texts += message.text, *(call.id for call in message.calls)
        return digest("\n".join(filter(None, texts)))

    def _unsigned(self, entries: list[Json]) -> list[Json]:
        return [
            {**entry, "content": [block for block in entry["content"] if not _is_thinking(block)]}
            if entry["role"] == "assistant"
            else entry
            for entry in entries
        ]


def _calls(reply: Json) -> list[Json]:
    return [block for block in reply["content"] if type_of(block) == "tool_use"]


def _is_thinking(block: Json) -> bool:
    return type_of(block) in THINKING


MESSAGES: Api = _Messages()
