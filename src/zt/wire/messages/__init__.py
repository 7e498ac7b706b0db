"""Anthropic Messages."""

from typing import Literal

from zt.jsontext import Json
from zt.wire.api import Api, Relay
from zt.wire.messages.read import read_reply, read_request
from zt.wire.messages.relay import MessagesRelay
from zt.wire.messages.rewrite import anchored, screened

__all__ = ["MESSAGES"]


class _Messages:
    name = "messages"
    family: Literal["anthropic"] = "anthropic"
    path = "/messages"

    read_request = staticmethod(read_request)
    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    read_reply = staticmethod(read_reply)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return MessagesRelay(live_text=live_text)


MESSAGES: Api = _Messages()
