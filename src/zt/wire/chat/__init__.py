"""OpenAI Chat Completions."""

from zt.jsontext import Json
from zt.wire.api import Api, Relay
from zt.wire.chat.read import (
    read_assistant,
    read_message,
    read_tools,
    usage,
)
from zt.wire.chat.refuse import ChatRefusing
from zt.wire.chat.relay import ChatRelay
from zt.wire.chat.rewrite import anchored, screened
from zt.wire.shapes import members

__all__ = ["CHAT", "read_assistant", "read_message", "read_tools"]


class _Chat(ChatRefusing):
    name = "chat"
    family = "openai"
    path = "/chat/completions"
    count_path = None
    token_limits = "max_tokens", "max_completion_tokens"

    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return ChatRelay(body, live_text=live_text)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        return {"model": model, "messages": messages, **settings}

    def ran_out(self, reply: Json) -> bool:
        return any(one.get("finish_reason") == "length" for one in members(reply.get("choices")))


CHAT: Api = _Chat()
