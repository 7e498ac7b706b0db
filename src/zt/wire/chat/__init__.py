"""OpenAI Chat Completions: its settings, and a refused reply and its results as history."""

from collections.abc import Sequence

from zt.jsontext import Json
from zt.wire.api import Api
from zt.wire.chat.read import (
    is_call,
    read_assistant,
    read_message,
    read_reply,
    read_request,
    read_tools,
    usage,
)
from zt.wire.chat.relay import ChatRelay
from zt.wire.chat.rewrite import anchored, screened
from zt.wire.refusing import RefusingApi
from zt.wire.shapes import is_blank, members, without

__all__ = ["CHAT", "read_assistant", "read_message", "read_tools"]


class _Chat(RefusingApi):
    name = "chat"
    family = "openai"
    path = "/chat/completions"
    token_limits = "max_tokens", "max_completion_tokens"
    relay = ChatRelay
    _history = "messages"

    read_request = staticmethod(read_request)
    read_reply = staticmethod(read_reply)
    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        return {"model": model, "messages": messages, **settings}

    def ran_out(self, reply: Json) -> bool:
        return any(one.get("finish_reason") == "length" for one in members(reply.get("choices")))

    def _unanswerable(self, body: Json, reply: Json) -> str:
        if len(reply["choices"]) > 1 and read_reply(reply).calls:
            return "it has several choices, and a history has room for the calls of only one"
        return ""

    def _choices(self, reply: Json) -> list[Json]:
        return [{"choices": [choice]} for choice in reply["choices"]]

    def _as_history(self, body: Json, reply: Json) -> list[Json]:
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
        listed = len(self._as_history({}, reply)[0].get("tool_calls", ()))
        return [
            {"role": "tool", "tool_call_id": call.id, "content": text}
            if n < listed
            else {"role": "function", "name": call.name, "content": text}
            for n, (call, text) in enumerate(zip(calls, results, strict=bool(calls)))
        ]


CHAT: Api = _Chat()
