"""Anthropic Messages."""

from zt.jsontext import Json
from zt.wire.api import Api, Relay
from zt.wire.messages.read import usage
from zt.wire.messages.refuse import MessagesRefusing
from zt.wire.messages.relay import MessagesRelay
from zt.wire.messages.rewrite import anchored, screened

__all__ = ["MESSAGES"]


class _Messages(MessagesRefusing):
    name = "messages"
    family = "anthropic"
    path = "/messages"
    count_path = "/messages/count_tokens"

    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return MessagesRelay(live_text=live_text)


MESSAGES: Api = _Messages()
