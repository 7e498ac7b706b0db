"""A Gemini stream, read into one reply and written again from it."""

import re
from itertools import groupby

from zt import jsontext
from zt.errors import BadInput, ZtError
from zt.jsontext import Json
from zt.wire import merging
from zt.wire.failures import LONGEST_ERROR, ProviderError, error_status
from zt.wire.gemini.google import error_body
from zt.wire.gemini.read import candidates_of, is_blocked, parts_of
from zt.wire.gemini.spelling import camel_cased, each_object
from zt.wire.relay import ProviderStreamError, Relay, cut_short, superseded, unsent
from zt.wire.shapes import from_provider, without
from zt.wire.sse import frame

_HEAD = "responseId", "modelVersion"


class GeminiRelay(Relay):
    def __init__(self, body: Json, *, live_text: bool) -> None:
        super().__init__(body, live_text=live_text)
        #: The parts of this reply that the agent has had.
        self._sent: list[Json] = []
        #: The frame that parts a refused reply's live text from the text that follows it.
        self._gap = b""

    def _await_reply(self) -> None:
        super()._await_reply()
        self._fields: Json = {}
        #: By index, each candidate's other fields, and its parts.
        self._candidates: dict[int, tuple[Json, list[Json]]] = {}
        self._tail = b""

    def feed(self, chunk: bytes) -> bytes:
        self._tail = (self._tail + chunk)[-LONGEST_ERROR:]
        return super().feed(chunk)

    def _take(self, name: str, data: Json) -> bytes:
        if data.get("error"):
            raise _reported(jsontext.dumps({"error": data["error"]}).encode())
        data, early = camel_cased(data, "each event"), []
        merging.update(self._fields, without(data, "candidates"))
        for candidate, place in each_object(data.get("candidates"), "candidates"):
            if type(index := candidate.get("index") or 0) is not int:
                raise BadInput(f"{place}.index should be a whole number")
            held, parts = self._candidates.setdefault(index, ({}, []))
            merging.update(held, without(candidate, "content"))
            for part, _ in parts_of(candidate, place):
                parts.append(part)
                # Only the first candidate, and only in order.
                self._live &= index != 0 or _is_text(without(part, "thoughtSignature"))
                if self._live and index == 0 and part != {"text": ""}:
                    early.append(part)
        self._sent += early
        return self._after_gap(self._fields, [[part] for part in early]) if early else b""

    def _assembled(self) -> Json:
        # Google writes an error as bare JSON after its last event.
        if error_status(last := re.split(rb"\n\r?\n", self._tail.strip())[-1]):
            raise _reported(last)
        candidates = [
            {**held, "content": {"role": "model", "parts": _merged(parts)}} if parts else held
            for _, (held, parts) in sorted(self._candidates.items())
        ]
        if not candidates and is_blocked(self._fields):
            return self._fields
        if not (candidates and all(one.get("finishReason") for one in candidates)):
            raise cut_short()
        return {"candidates": candidates, **self._fields}

    def _set_aside(self) -> bool:
        if self._sent:
            self._sent, self._gap = [], _chunk({}, [{"text": "\n\n"}])
        return bool(self._gap)

    def keep_alive(self) -> bytes:
        # A comment breaks Gemini CLI, and google-genai's chats forget a turn with an empty event.
        return b"\n\n"

    def release(self, reply: Json) -> bytes:
        with from_provider():
            candidates, reply = candidates_of(reply), without(camel_cased(reply, "it"), "error")
            parts = [part for part, _ in parts_of(*candidates[0])] if candidates else []
        if sent := _merged(self._sent):
            parts = _unsent(_merged(parts), sent)
        ending = [
            {**one, "finishReason": one.get("finishReason") or "STOP", "index": n}
            for n, (one, _) in enumerate(candidates)
        ]
        # Clients take a chunk as either thought or answer, and calls are answered chunk by chunk.
        runs = [list(run) for _, run in groupby(parts, _is_thought)]
        if runs:
            ending[0]["content"] = {"role": "model", "parts": runs.pop()}
        last = {**reply, "candidates": ending} if ending else reply
        return self._after_gap(reply, runs) + frame(last)

    def fail(self, error: ZtError) -> bytes:
        return _bare(error)

    def _after_gap(self, reply: Json, chunks: list[list[Json]]) -> bytes:
        gap, self._gap = self._gap, b""
        return gap + b"".join(_chunk(reply, parts) for parts in chunks)


def _reported(error: bytes) -> ProviderStreamError:
    return ProviderStreamError(_bare(ProviderError(error_status(error) or 502, error)))


def _bare(error: ZtError) -> bytes:
    """As Google writes it. Its JavaScript client takes an error in an event for an empty reply."""
    return f"{jsontext.dumps(error_body(error))}\n".encode()


def _chunk(reply: Json, parts: list[Json]) -> bytes:
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    return frame({"candidates": [candidate], **{key: reply[key] for key in _HEAD if key in reply}})


def _is_text(part: Json) -> bool:
    return isinstance(part.get("text"), str) and part.keys() <= {"text", "thought"}


def _is_thought(part: Json) -> bool:
    return part.get("thought") is True and part.get("functionCall") is None


def _merged(parts: list[Json]) -> list[Json]:
    """Each run of text, or of thought, as one part. A signed part must stay as it is."""
    whole: list[Json] = []
    kept = [part for part in parts if part != {"text": ""}] or parts[:1]
    for (is_text, _), run in groupby(kept, lambda part: (_is_text(part), part.get("thought"))):
        alike = list(run)
        whole += [{**alike[0], "text": "".join(p["text"] for p in alike)}] if is_text else alike
    return whole


def _unsent(parts: list[Json], sent: list[Json]) -> list[Json]:
    """Never none, because google-genai's chats forget a turn that has a chunk with no parts."""
    *whole, last = sent
    begun, *rest = parts[len(whole) :] or [{}]
    if parts[: len(whole)] != whole or without(begun, "text") != without(last, "text"):
        raise superseded()
    text = unsent(begun.get("text"), [last["text"]])
    return ([{**begun, "text": text}, *rest] if text else rest) or [{"text": ""}]
