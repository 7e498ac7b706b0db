"""A Messages stream, read into one message and written again from it."""

from dataclasses import dataclass, field

from zt import jsontext
from zt.errors import BadInput, ZtError
from zt.jsontext import Json
from zt.wire import merging
from zt.wire.content import THINKING
from zt.wire.failures import error_body
from zt.wire.messages.read import blocks_of
from zt.wire.relay import ProviderStreamError, Relay, contradicted, cut_short, superseded, unsent
from zt.wire.shapes import an_object, from_provider, members, objects, type_of, without
from zt.wire.sse import event

_CALLS = frozenset({"tool_use", "server_tool_use", "mcp_tool_use"})
#: The kinds of block that each delta belongs to.
_DELTAS = {
    "text_delta": {"text"},
    "citations_delta": {"text"},
    "thinking_delta": {"thinking"},
    "signature_delta": {"thinking"},
    "compaction_delta": {"compaction"},
    "input_json_delta": _CALLS,
}
_KNOWN = frozenset().union(*_DELTAS.values())
_IN_START_ONLY = "id", "type", "role", "model", "content", "usage", "incomplete_content"
_EVENTS = "content_block_start", "content_block_delta", "content_block_stop", "message_delta"


@dataclass(slots=True)
class _Block:
    kind: str
    fields: Json = field(default_factory=dict)
    json: list[str] = field(default_factory=list)
    #: The block as it stands in an unstreamed reply, once it has stopped.
    whole: Json | None = None

    def add(self, delta: Json) -> None:
        kind = type_of(delta)
        if self.kind in _KNOWN and self.kind not in _DELTAS.get(kind, ()):
            raise BadInput("a block has a delta that does not belong to it")
        if kind == "input_json_delta":
            self.json.append(_piece(delta, "partial_json"))
        elif kind == "citations_delta":
            merging.add(self.fields, {"citations": [delta.get("citation")]})
        elif kind in ("text_delta", "thinking_delta"):
            key = kind.removesuffix("_delta")
            merging.add(self.fields, {key: _piece(delta, key)})
        elif kind in _DELTAS:
            self.fields.update(without(delta, "type"))
        else:
            merging.add(self.fields, without(delta, "type"))

    def finish(self) -> None:
        self.whole = merging.summed(self.fields)
        if text := "".join(self.json):
            try:
                value = jsontext.loads(text)
            except ValueError:
                value = None
            if self.whole.get("input") and self.whole["input"] != value:
                raise contradicted()
            # Input cut off by the token limit stays text, which makes the call unreadable.
            self.whole["input"] = value if isinstance(value, dict) else text

    def incomplete(self) -> Json:
        fields = merging.summed(self.fields)
        if self.kind in _CALLS:
            call = {"tool_use_id": fields.get("id"), "partial_json": "".join(self.json)}
            fields = {**without(fields, "id", "input"), **call}
        return {**fields, "type": f"incomplete_{self.kind}"}


class MessagesRelay(Relay):
    def __init__(self, body: Json, *, live_text: bool) -> None:
        super().__init__(body, live_text=live_text)
        #: Fields that belong beside the `delta` of `message_delta`, not in it.
        self._beside = {"context_management", "input_transformations"}
        #: What the agent has had: `message_start`, whole blocks, and the text of an open one.
        self._opened: Json | None = None
        self._sent: list[Json] = []
        self._sent_text: list[str] = []
        self._withdrawn: Json | None = None
        #: How many blocks it has had of refused replies, and the frame that ends the last.
        self._before = 0
        self._owed = b""

    def _await_reply(self) -> None:
        super()._await_reply()
        self._message: Json | None = None
        self._blocks: list[_Block] = []
        self._unfinished: dict[int, _Block] = {}
        self._stopped = False

    def _take(self, name: str, data: Json) -> bytes:
        kind = type_of(data) or name
        if kind == "error" or name == "error":
            raise ProviderStreamError(event("error", without(data, "type")))
        if kind == "message_start":
            self._begin(an_object(data.get("message"), "message"))
        elif kind == "message_stop":
            self._stopped = self._ended = True
        elif kind in _EVENTS:
            if self._message is None:
                raise BadInput("it does not begin with message_start")
            if kind != "message_delta":
                return self._take_block(kind, data, self._message)
            self._update(self._message, data)
        return b""

    def _begin(self, message: Json) -> None:
        if self._message is not None:
            raise contradicted()
        self._message = without(message, "content")
        for block, _ in objects(message.get("content"), "message.content"):
            self._blocks.append(_Block(type_of(block), whole=block))

    def _update(self, message: Json, data: Json) -> None:
        beside = without(data, "type", "delta", "usage")
        self._beside.update(beside)
        delta = an_object(data.get("delta") or {}, "delta")
        merging.update(message, without({**beside, **delta}, "id", "content", "usage"))
        counts = an_object(data.get("usage") or {}, "usage")
        message["usage"] = an_object(message.get("usage") or {}, "usage")
        message["usage"].update({key: n for key, n in counts.items() if n is not None})

    def _take_block(self, kind: str, data: Json, message: Json) -> bytes:
        if type(index := data.get("index")) is not int:
            raise BadInput("a block has no index")
        if kind == "content_block_start":
            if index in self._unfinished:
                raise contradicted()
            start = an_object(data.get("content_block"), "content_block")
            block = self._unfinished[index] = _Block(type_of(start))
            merging.add(block.fields, start)
            self._blocks.append(block)
            if message.get("incomplete_content"):
                message["incomplete_content"] = []
            if block.kind == "fallback" and isinstance(start.get("to"), dict):
                message["model"] = start["to"].get("model")
            return self._early(block, start.get("text"))
        if index not in self._unfinished:
            raise contradicted()
        if kind == "content_block_delta":
            delta = an_object(data.get("delta"), "delta")
            self._unfinished[index].add(delta)
            is_text = delta.get("type") == "text_delta"
            return self._early(self._unfinished[index], delta.get("text")) if is_text else b""
        block = self._unfinished.pop(index)
        if data.get("incomplete"):
            return self._leave_out(block, message)
        block.finish()
        return b""

    def _leave_out(self, block: _Block, message: Json) -> bytes:
        if self._blocks.pop() is not block:
            raise contradicted()
        message["incomplete_content"] = [block.incomplete()]
        if not self._sent_text or len(self._sent) < len(self._blocks):
            return b""
        # The agent has part of this block, and must not be sent it again.
        self._live, self._sent_text = False, []
        self._withdrawn = block.incomplete()
        return event("content_block_stop", {"index": self._index, "incomplete": True})

    def _early(self, block: _Block, text: object) -> bytes:
        """Text, after the thinking that came before it: clients take blocks only in order."""
        if not (self._live and block.kind == "text" and isinstance(text, str) and text):
            return b""
        before = self._blocks[len(self._sent) : -1]
        if block is not self._blocks[-1] or not all(
            one.whole and (one.kind == "text" or one.kind in THINKING) for one in before
        ):
            self._live = False
            return b""
        frames = [self._open(self._message), *(self._send(one.whole or {}) for one in before)]
        if not self._sent_text:
            frames.append(_start(self._index, {"type": "text", "text": ""}))
        self._sent_text.append(text)
        return b"".join(frames) + _delta(self._index, "text_delta", text=text)

    def _assembled(self) -> Json:
        if self._message is None or not self._stopped or self._unfinished:
            raise cut_short()
        return {**self._message, "content": [block.whole for block in self._blocks]}

    def _set_aside(self) -> bool:
        if self._sent_text:
            self._owed += event("content_block_stop", {"index": self._index})
            self._before += 1
        self._before += len(self._sent)
        self._sent, self._sent_text, self._withdrawn = [], [], None
        return self._opened is not None

    @property
    def _index(self) -> int:
        """That of the agent's next block, or its open one."""
        return self._before + len(self._sent)

    def keep_alive(self) -> bytes:
        if self._opened is None:
            # The id is how a thread is continued, so it cannot be made up.
            return self._open(self._expected or self._message) or event("ping", {})
        if self._sent_text:
            return _delta(self._index, "text_delta", text="")
        nothing = {"stop_reason": None, "stop_sequence": None}
        return event("message_delta", {"delta": nothing, "usage": {"output_tokens": 0}})

    def release(self, reply: Json) -> bytes:
        with from_provider():
            blocks = [block for block, _ in blocks_of(reply)]
        if self._opened and not self._started_over and self._opened.get("id") != reply.get("id"):
            raise superseded()
        rest = blocks[len(self._sent) :]
        if blocks[: len(self._sent)] != self._sent or (self._sent_text and not rest):
            raise superseded()
        frames = [self._open(reply), *map(self._send, rest)]
        for block in members(reply.get("incomplete_content")):
            # Never a call: a client that does not know `incomplete` would run it.
            kind = type_of(block).removeprefix("incomplete_")
            if kind in ("text", "thinking") and block != self._withdrawn:
                frames.append(_unstopped(self._index, {**block, "type": kind}))
                stop = {"index": self._index, "incomplete": True}
                frames.append(event("content_block_stop", stop))
        late = without(reply, *_IN_START_ONLY)
        delta = {"stop_reason": None, "stop_sequence": None, **without(late, *self._beside)}
        beside = {key: value for key, value in late.items() if key in self._beside}
        # A client keeps each count from `message_start` unless it is given another.
        first = (self._opened or {})["usage"] if self._started_over else {}
        usage = {key: 0 for key, n in first.items() if type(n) is int}
        usage |= {k: n for k, n in _usage(reply).items() if n is not None or k not in usage}
        frames.append(event("message_delta", {**beside, "delta": delta, "usage": usage}))
        return b"".join(frames) + event("message_stop", {})

    def fail(self, error: ZtError) -> bytes:
        return event("error", error_body(error))

    def _open(self, message: Json | None) -> bytes:
        """What must come before any further block."""
        if self._opened is not None or message is None:
            owed, self._owed = self._owed, b""
            return owed
        self._opened = {
            **without(message, "incomplete_content", "stop_details"),
            **{"content": [], "stop_reason": None, "stop_sequence": None},
            "usage": {**_usage(message), "output_tokens": 0},
        }
        return event("message_start", {"message": self._opened})

    def _send(self, block: Json) -> bytes:
        index = self._index
        if not self._sent_text:
            frames = _unstopped(index, block)
        elif block.get("type") == "text":
            frames = _text(index, unsent(block.get("text"), self._sent_text), block)
        else:
            raise superseded()
        self._sent.append(block)
        self._sent_text = []
        return frames + event("content_block_stop", {"index": index})


def _piece(delta: Json, key: str) -> str:
    """Not made well formed: a surrogate pair may be cut between two pieces."""
    if not isinstance(piece := delta.get(key), str):
        raise BadInput(f"delta.{key} should be a string")
    return piece


def _usage(message: Json) -> Json:
    usage = message.get("usage")
    return {"output_tokens": 0, **(usage if isinstance(usage, dict) else {})}


def _unstopped(index: int, block: Json) -> bytes:
    """A block in the frames that the provider would use, since some clients read no others."""
    kind = type_of(block)
    if kind == "text":
        start = {**block, "text": "", **({"citations": []} if block.get("citations") else {})}
        return _start(index, start) + _text(index, block.get("text"), block)
    if kind == "thinking" and isinstance(block.get("thinking"), str):
        frames = _start(index, {**block, "thinking": "", "signature": ""})
        frames += _delta(index, "thinking_delta", thinking=block["thinking"])
        return frames + _delta(index, "signature_delta", signature=block.get("signature") or "")
    if kind == "compaction":
        summary = {key: block.get(key) for key in ("content", "encrypted_content")}
        start = {**block, **dict.fromkeys(summary)}
        return _start(index, start) + _delta(index, "compaction_delta", **summary)
    if kind in _CALLS and (value := block.get("input")) is not None:
        text = value if isinstance(value, str) else jsontext.dumps(value)
        start = {**block, "input": {}}
        return _start(index, start) + _delta(index, "input_json_delta", partial_json=text)
    return _start(index, block)


def _text(index: int, text: object, block: Json) -> bytes:
    cited = [_delta(index, "citations_delta", citation=c) for c in members(block.get("citations"))]
    return b"".join(cited) + (_delta(index, "text_delta", text=text) if text else b"")


def _start(index: int, block: Json) -> bytes:
    return event("content_block_start", {"index": index, "content_block": block})


def _delta(index: int, kind: str, **fields: object) -> bytes:
    return event("content_block_delta", {"index": index, "delta": {"type": kind, **fields}})
