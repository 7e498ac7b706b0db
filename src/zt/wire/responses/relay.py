"""A Responses stream, read into one response and written again from it."""

from collections import Counter, defaultdict

from zt.errors import ZtError
from zt.jsontext import Json
from zt.wire.failures import error_body
from zt.wire.relay import ProviderStreamError, Relay, contradicted, cut_short, superseded
from zt.wire.responses import events
from zt.wire.responses.read import output_of, read_reply
from zt.wire.shapes import an_object, as_text, from_provider, members, type_of, unspaced, without
from zt.wire.sse import COMMENT, event

_CALL_EVENTS = frozenset(f"response.{stem}" for _, stem in events.STREAMED.values())


class ResponsesRelay(Relay):
    def __init__(self, body: Json, *, live_text: bool) -> None:
        super().__init__(body, live_text=live_text)
        #: What the agent has had: `response.created`, whole items, and the text of an open one.
        self._opened: Json | None = None
        self._sent: list[Json] = []
        self._sent_text: list[str] = []
        self._open_item: Json = {}
        self._sequence = 0
        #: The items that it has had of refused replies, and the frames that end the last.
        self._before: list[Json] = []
        self._owed = b""

    def _await_reply(self) -> None:
        super()._await_reply()
        self._created: Json | None = None
        self._final: Json | None = None
        self._error: Json | None = None
        #: The stream's earlier copies of what the final response repeats.
        self._added: list[Json] = []
        self._done: list[Json] = []
        self._text: list[str] = []
        self._call_events: list[Json] = []
        #: Partial images, by the index of their item.
        self._previews: defaultdict[str, list[Json]] = defaultdict(list)

    def _take(self, name: str, data: Json) -> bytes:
        kind = type_of(data) or name
        stem, _, stage = kind.rpartition(".")
        if kind == "error" or (not kind and data.get("error")):
            # `response.failed` may follow, and it is the only event that Codex reads.
            nested = data.get("error")
            self._error = nested if isinstance(nested, dict) else without(data, "sequence_number")
        elif stem == "response":
            self._take_response(stage, data)
        elif stem == "response.output_item" and data.get("item") is not None:
            (self._done if stage == "done" else self._added).append(an_object(data["item"], "item"))
        elif stem in _CALL_EVENTS:
            self._call_events.append(data)
        elif kind == "response.image_generation_call.partial_image":
            preview = without(data, "type", "sequence_number", "output_index")
            self._previews[as_text(data.get("output_index"))].append(preview)
        elif kind == "response.output_text.delta" and isinstance(data.get("delta"), str):
            self._text.append(data["delta"])
            return self._early(data) if self._live and data["delta"] else b""
        return b""

    def _take_response(self, stage: str, data: Json) -> None:
        if stage in ("created", "queued", "in_progress"):
            self._created = self._created or an_object(data.get("response"), "response")
        elif stage in ("completed", "incomplete"):
            self._final = {**an_object(data.get("response"), "response"), "status": stage}
            self._ended = True
        elif stage == "failed":
            error = an_object(data.get("response"), "response").get("error")
            error = error if isinstance(error, dict) else self._error or {}
            raise ProviderStreamError(self._failure(self._error or error, error))

    def _early(self, data: Json) -> bytes:
        """Text, after the reasoning that came before it: clients take items only in order."""
        n = len(self._added) - 1
        before = self._done[len(self._sent) : n]
        if not (
            self._created
            and len(self._done) == n
            and type_of(item := self._added[n]) == "message"
            and (data.get("item_id") == item.get("id") or data.get("output_index") == n)
            and not data.get("content_index")
            and all(map(_is_plain, before))
        ):
            self._live = False
            return b""
        if self._sent_text and before:
            before[0] = {**before[0], "id": self._open_item.get("id")}
        frames = [self._open(self._created), *map(self._send, before)]
        if not self._sent_text:
            self._open_item, at = item, self._index
            frames += [self._event(k, output_index=at, **f) for k, f in events.begun_text(item)]
        self._sent_text.append(data["delta"])
        return b"".join(frames) + self._text_delta(data["delta"])

    def _text_delta(self, text: str) -> bytes:
        at = {"item_id": self._open_item.get("id"), "output_index": self._index, "content_index": 0}
        return self._event("output_text.delta", **at, delta=text, logprobs=[])

    def _assembled(self) -> Json:
        if self._error is not None:
            raise ProviderStreamError(self._failure(self._error, self._error))
        if self._final is None:
            raise cut_short()
        # Some servers do not repeat the output, or the fields that `response.created` gave.
        created = self._created or {}
        reply = {**created, **self._final, "output": self._final.get("output") or self._done}
        output = [item for item, _ in output_of(reply)]
        if not self._agrees_with(output):
            raise contradicted()
        if created.get("id", reply.get("id")) == reply.get("id"):
            return reply
        # Copilot gives every copy of everything a new id. Clients need those that they had first.
        pairs = zip(self._added, output, strict=False)
        if any(first.get("id") == last.get("id") for first, last in pairs):
            raise contradicted()
        had = [*self._sent, *([self._open_item] if self._sent_text else [])]
        same = [{**last, "id": one.get("id")} for one, last in zip(had, output, strict=False)]
        return {**reply, "id": created["id"], "output": same + output[len(same) :]}

    def _agrees_with(self, output: list[Json]) -> bool:
        """Only calls and text are compared: encrypted reasoning differs from copy to copy."""
        final, done, added = (read_reply({"output": o}) for o in (output, self._done, self._added))
        names = {(call.id, call.name) for call in final.calls}
        return (
            set(done.calls) <= set(final.calls)
            and all((call.id, call.name) in names for call in added.calls if call.name)
            and self._payloads_agree(output)
            and (not self._text or unspaced("".join(self._text)) == unspaced(_output_text(output)))
        )

    def _payloads_agree(self, output: list[Json]) -> bool:
        ids = Counter(as_text(item.get("id")) for item in output)
        places = {as_text(item.get("id")): str(n) for n, item in enumerate(output)}
        copies, pieces = [], defaultdict(list)
        for data in self._call_events:
            # Some servers give every item the same id, and some give each event a new one.
            if ids[item_id := as_text(data.get("item_id"))] <= 1:
                place = places.get(item_id) or as_text(data.get("output_index"))
                pieces[place].append(data["delta"] if isinstance(data.get("delta"), str) else "")
                copies.append((place, data.get("arguments", data.get("input"))))
        copies += [(place, "".join(texts)) for place, texts in pieces.items()]
        payloads = {
            str(n): unspaced(item.get(events.STREAMED[kind][0]))
            for n, item in enumerate(output)
            if (kind := type_of(item)) in ("function_call", "custom_tool_call")
        }
        return all(payloads[n] == unspaced(copy) for n, copy in copies if copy and n in payloads)

    def _set_aside(self) -> bool:
        if self._sent_text:
            part = {"type": "output_text", "text": "".join(self._sent_text), "annotations": []}
            self._owed += self._send({**self._open_item, "status": "completed", "content": [part]})
        self._before += self._sent
        self._sent = []
        return self._opened is not None

    @property
    def _index(self) -> int:
        """That of the agent's next item, or its open one."""
        return len(self._before) + len(self._sent)

    def keep_alive(self) -> bytes:
        if self._opened is None or self._owed:
            # The SDK raises if the id changes, so it cannot be made up.
            return self._open(self._expected or self._created) or COMMENT
        if self._sent_text:
            # `response.in_progress` would make the Node SDK forget the open item.
            return self._text_delta("")
        return self._event("in_progress", response={**self._opened, "output": self._before})

    def release(self, reply: Json) -> bytes:
        with from_provider():
            output = [item for item, _ in output_of(reply)]
        if reply.get("id") != (self._created or {}).get("id"):
            self._previews.clear()
        if self._opened and self._started_over:
            reply = {**reply, "id": self._opened.get("id"), "output": self._before + output}
        if self._opened and self._opened.get("id") != reply.get("id"):
            raise superseded()
        rest = output[len(self._sent) :]
        if list(map(_gist, output[: len(self._sent)])) != list(map(_gist, self._sent)):
            raise superseded()
        if self._sent_text and not rest:
            raise superseded()
        frames = [self._open(reply), *map(self._send, rest)]
        status = reply["status"] if reply.get("status") in ("incomplete", "failed") else "completed"
        return b"".join(frames) + self._event(status, response=reply)

    def fail(self, error: ZtError) -> bytes:
        fields = error_body(error)["error"]
        # Codex sends the request five more times unless it knows the code to be final.
        is_the_providers = fields["code"] not in (None, error.code)
        code = str(fields["code"]) if error.retryable or is_the_providers else "invalid_prompt"
        return self._failure(fields, {"code": code, "message": fields["message"]})

    def _failure(self, error: Json, for_codex: Json) -> bytes:
        """The SDKs raise on a nested `error`, other clients read the flat fields, and Codex reads
        only `response.failed`. That event's own output is left out: it was never assessed."""
        flat = {key: error.get(key) for key in ("code", "message", "param")}
        nested = {"type": "api_error", "message": "The provider's response failed.", **error}
        first = self._open(None) + event(
            "error", {**flat, "error": nested, "sequence_number": self._next()}
        )
        failed = {**(self._opened or {"output": []}), "status": "failed", "error": for_codex}
        return first + self._event("failed", response=failed)

    def _open(self, response: Json | None) -> bytes:
        """What must come before any further item."""
        if self._opened is not None or response is None:
            owed, self._owed = self._owed, b""
            return owed
        begun: Json = {"status": "in_progress", "output": [], "usage": None}
        self._opened = {**without(response, "output_text", "incomplete_details", "error"), **begun}
        stages = "created", "in_progress"
        return b"".join(self._event(stage, response=self._opened) for stage in stages)

    def _send(self, item: Json) -> bytes:
        first = members(item.get("content"))[:1]
        begun = ("message", self._open_item.get("id"), ["output_text"])
        if self._sent_text and (item.get("type"), item.get("id"), [*map(type_of, first)]) != begun:
            raise superseded()
        previews = self._previews.get(str(len(self._sent)), [])
        frames = [
            self._event(kind, output_index=self._index, **fields)
            for kind, fields in events.of_item(item, self._sent_text, previews)
        ]
        self._sent.append(item)
        self._sent_text = []
        return b"".join(frames)

    def _event(self, kind: str, /, **fields: object) -> bytes:
        return event(f"response.{kind}", {"sequence_number": self._next(), **fields})

    def _next(self) -> int:
        self._sequence += 1
        return self._sequence - 1


def _is_plain(item: Json) -> bool:
    parts = members(item.get("content"))
    is_text = type_of(item) == "message" and all(type_of(p) == "output_text" for p in parts)
    return is_text or type_of(item) == "reasoning"


def _output_text(output: list[Json]) -> str:
    messages = [item for item in output if type_of(item) == "message"]
    parts = [part for item in messages for part in members(item.get("content"))]
    return "".join(as_text(part.get("text")) for part in parts if type_of(part) == "output_text")


def _gist(item: Json) -> tuple[object, ...]:
    return item.get("type"), item.get("id"), _output_text([item])
