"""The Gemini API."""

from zt.jsontext import Json
from zt.wire.api import Api, Relay
from zt.wire.gemini.google import GOOGLE
from zt.wire.gemini.read import usage
from zt.wire.gemini.refuse import GeminiRefusing
from zt.wire.gemini.relay import GeminiRelay
from zt.wire.gemini.rewrite import anchored, screened
from zt.wire.shapes import members

__all__ = ["GEMINI", "GOOGLE"]


class _Gemini(GeminiRefusing):
    name = family = "gemini"
    path = "/models/{model}:generateContent"
    count_path = "/models/{model}:countTokens"
    token_limits = ("maxOutputTokens",)

    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return GeminiRelay(live_text=live_text)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        body = {"contents": [{"role": "user", "parts": [{"text": text}]}]}
        return anchored({**body, "generationConfig": settings}, system, append=True)

    def ran_out(self, reply: Json) -> bool:
        return any(c.get("finishReason") == "MAX_TOKENS" for c in members(reply.get("candidates")))


GEMINI: Api = _Gemini()
