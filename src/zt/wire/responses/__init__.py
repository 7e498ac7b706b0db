"""OpenAI Responses."""

from zt.jsontext import Json
from zt.wire.api import Api, Relay
from zt.wire.responses.read import usage
from zt.wire.responses.refuse import ResponsesRefusing
from zt.wire.responses.relay import ResponsesRelay
from zt.wire.responses.rewrite import anchored, screened

__all__ = ["RESPONSES"]


class _Responses(ResponsesRefusing):
    name = "responses"
    family = "openai"
    path = "/responses"
    count_path = "/responses/input_tokens"

    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return ResponsesRelay(live_text=live_text)


RESPONSES: Api = _Responses()
