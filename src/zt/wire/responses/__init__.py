"""OpenAI Responses."""

from zt.jsontext import Json
from zt.wire.api import Api, Relay
from zt.wire.responses.read import usage
from zt.wire.responses.refuse import ResponsesRefusing
from zt.wire.responses.relay import ResponsesRelay
from zt.wire.responses.rewrite import anchored, screened
from zt.wire.shapes import members

__all__ = ["RESPONSES"]


class _Responses(ResponsesRefusing):
    name = "responses"
    family = "openai"
    path = "/responses"
    count_path = "/responses/input_tokens"
    token_limits = ("max_output_tokens",)

    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return ResponsesRelay(live_text=live_text)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        said = [{"role": "user", "content": text}]
        return {"model": model, "instructions": system, "input": said, "store": False, **settings}

    def ran_out(self, reply: Json) -> bool:
        return any(
            why.get("reason") == "max_output_tokens"
            for why in members([reply.get("incomplete_details")])
        )


RESPONSES: Api = _Responses()
