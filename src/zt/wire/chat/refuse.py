"""A refused reply and its results as Chat Completions messages."""

from collections.abc import Sequence

from zt.jsontext import Json
from zt.wire.chat.read import is_call, read_reply, read_request
from zt.wire.refusing import Refusing
from zt.wire.shapes import is_blank, without


class ChatRefusing(Refusing):
    _history = "messages"

    read_request = staticmethod(read_request)
    read_reply = staticmethod(read_reply)

    def _unanswerable(self, body: Json, reply: Json) -> str:
        if len(reply["choices"]) > 1 and read_reply(reply).calls:
            return "it has several choices, and a history has room for the calls of only one"
        return ""

    def _choices(self, reply: Json) -> list[Json]:
        return [{"choices": [choice]} for choice in reply["choices"]]

    def _said(self, body: Json, reply: Json) -> list[Json]:
        message = reply["choices"][0]["message"]
        # Strict servers reject in a request the blank fields of their own replies.
        said = {k: v for k, v in without(message, "annotations").items() if not is_blank(v)}
        calls = list(filter(is_call, said.pop("tool_calls", ())))
        said |= {"tool_calls": calls} if calls else {}
        if "audio" in said:
            said["audio"] = {"id": said["audio"].get("id")}
        return [{"content": None, **said, "role": "assistant"}]

    def _answers(self, reply: Json, results: Sequence[str]) -> list[Json]:
        calls = read_reply(reply).calls
        listed = len(self._said({}, reply)[0].get("tool_calls", ()))
        return [
            {"role": "tool", "tool_call_id": call.id, "content": text}
            if n < listed
            else {"role": "function", "name": call.name, "content": text}
            for n, (call, text) in enumerate(zip(calls, results, strict=bool(calls)))
        ]
