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
    token_limits = ("max_tokens",)

    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def relay(self, body: Json, *, live_text: bool) -> Relay:
        return MessagesRelay(live_text=live_text)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        messages = [{"role": "user", "content": text}]
        return {"model": model, "system": system, "messages": messages, **settings}

    def ran_out(self, reply: Json) -> bool:
        return reply.get("stop_reason") == "max_tokens"


MESSAGES: Api = _Messages()
