"""OpenAI Responses."""

from typing import Literal

from zt.jsontext import Json
from zt.wire.api import Api, Relay
from zt.wire.responses.read import read_reply, read_request
from zt.wire.responses.relay import ResponsesRelay
from zt.wire.responses.rewrite import anchored, screened

__all__ = ["RESPONSES"]


class _Responses:
    name = "responses"
    family: Literal["openai"] = "openai"
    path = "/responses"

    read_request = staticmethod(read_request)
    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    read_reply = staticmethod(read_reply)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return ResponsesRelay(live_text=live_text)


RESPONSES: Api = _Responses()
