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

__all__ = ["CHAT", "read_assistant", "read_message", "read_tools"]


class _Chat(ChatRefusing):
    name = "chat"
    family = "openai"
    path = "/chat/completions"
    count_path = None

    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return ChatRelay(body, live_text=live_text)


CHAT: Api = _Chat()
