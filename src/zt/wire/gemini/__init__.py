"""The Gemini API: its settings, and a refused reply and its results as history."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from zt.errors import BadInput
from zt.jsontext import Json
from zt.wire.api import Api
from zt.wire.gemini.read import candidates_of, parts_of, read_reply, read_request, usage
from zt.wire.gemini.relay import GeminiRelay
from zt.wire.gemini.rewrite import anchored, screened
from zt.wire.gemini.spelling import canonical_base64, lone_as_list, parts_in
from zt.wire.refusing import RefusingApi
from zt.wire.shapes import as_text, members

#: What clients put in place of a signature that they have lost.
_STAND_INS = {"", "skip_thought_signature_validator", "context_engineering_is_the_way_to_go"}


class _Gemini(RefusingApi):
    name = family = "gemini"
    path = "/models/{model}:generateContent"
    count_path = "/models/{model}:countTokens"
    token_limits = ("maxOutputTokens",)
    relay = GeminiRelay
    _history = "contents"

    read_request = staticmethod(read_request)
    read_reply = staticmethod(read_reply)
    anchored = staticmethod(anchored)
    screened = staticmethod(screened)
    usage = staticmethod(usage)

    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        body = {"contents": [{"role": "user", "parts": [{"text": text}]}]}
        return anchored({**body, "generationConfig": settings}, system, append=True)

    def ran_out(self, reply: Json) -> bool:
        return any(c.get("finishReason") == "MAX_TOKENS" for c in members(reply.get("candidates")))

    def _unanswerable(self, body: Json, reply: Json) -> str:
        read = read_reply(reply)
        if read.ids or body.get("continuationToken"):
            return "it is part of a turn that only the provider has whole"
        if len(candidates_of(reply)) > 1 and read.calls:
            return "it has several candidates, and a history has room for the calls of only one"
        return ""

    def _entries(self, body: Json) -> list[Json]:
        return members(lone_as_list(body.get("contents")))

    def _are_the_models(self, entries: list[Json]) -> Iterable[bool]:
        return (as_text(entry.get("role")).lower() == "model" for entry in entries)

    def _choices(self, reply: Json) -> list[Json]:
        return [{"candidates": [candidate]} for candidate, _ in candidates_of(reply)]

    def _as_history(self, body: Json, reply: Json) -> list[Json]:
        parts = [part for part, _ in parts_of(*candidates_of(reply)[0]) if part != {"text": ""}]
        return [{"role": "model", "parts": parts}]

    def _answers(self, reply: Json, results: Sequence[str]) -> list[Json]:
        said = self._as_history({}, reply)[0]["parts"]
        calls = [part["functionCall"] for part in said if part.get("functionCall")]
        parts: list[Json] = []
        for call, text in zip(calls, results, strict=bool(calls)):
            whose = {key: call[key] for key in ("id", "name") if call.get(key)}
            parts.append({"functionResponse": {**whose, "response": {"error": text}}})
        return [{"role": "user", "parts": parts or [{"text": results[0]}]}]

    def _marks(self, entries: list[Json]) -> set[str]:
        with suppress(BadInput):
            parts = (part for entry in entries for part, _ in parts_in(entry, ""))
            signatures = (as_text(part.get("thoughtSignature")) for part in parts)
            return set(map(canonical_base64, signatures)) - _STAND_INS
        return set()


GEMINI: Api = _Gemini()
