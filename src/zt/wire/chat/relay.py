"""A Chat Completions stream, read into one completion and written again from it."""

from dataclasses import dataclass, field
from itertools import groupby

from zt.errors import BadInput, ZtError
from zt.jsontext import Json
from zt.wire import merging
from zt.wire.chat.read import call_type, choices_of, is_call
from zt.wire.failures import error_body
from zt.wire.relay import ProviderStreamError, Relay, cut_short, unsent
from zt.wire.shapes import an_object, from_provider, members, objects, type_of, without
from zt.wire.sse import COMMENT, frame

_HEAD = "id", "created", "model", "system_fingerprint", "service_tier"

#: The SDK keeps the first chunk's id, so a made-up one is put off. It cannot be put off for
#: good, because LangChain's timeout does not count comments.
_COMMENTS_BEFORE_A_MADE_UP_ID = 4
_REAL_ID = 12


@dataclass(slots=True)
class _Choice:
    fields: Json = field(default_factory=dict)
    message: Json = field(default_factory=dict)
    logprobs: Json = field(default_factory=dict)
    #: Mistral sends some pieces of the content as strings and others as lists of parts.
    content: list[str | Json] = field(default_factory=list)
    calls: list[Json] = field(default_factory=list)
    by_index: dict[int, Json] = field(default_factory=dict)

    def add(self, choice: Json, delta: Json, place: str) -> None:
        merging.update(self.fields, without(choice, "delta", "message", "logprobs"))
        if isinstance(logprobs := choice.get("logprobs"), dict):
            merging.add(self.logprobs, logprobs)
        merging.add(self.message, without(delta, "content", "tool_calls"))
        if isinstance(content := delta.get("content"), str):
            self.content.append(content)
        elif content is not None:
            self.content += (part for part, _ in objects(content, f"{place}.delta.content"))
        for piece, at in objects(delta.get("tool_calls"), f"{place}.delta.tool_calls"):
            self._add_call(piece, _index(piece, at))

    def _add_call(self, piece: Json, index: int) -> None:
        call = self.by_index.get(index)
        function = piece.get("function")
        name = function.get("name") if isinstance(function, dict) else None
        # Some servers give every call the same index, and some repeat the name with each piece.
        if call is None or (name and piece.get("id") and call.get("id") not in (None, piece["id"])):
            call = self.by_index[index] = {}
            self.calls.append(call)
        elif name and isinstance(held := call.get("function"), dict) and held.get("name") == [name]:
            piece = {**piece, "function": without(piece["function"], "name")}
        merging.add(call, without(piece, "index"))

    def assembled(self, index: int) -> Json:
        content: object = None
        if dict in map(type, self.content):
            pieces = filter(None, self.content)
            content = _joined(
                [p if type(p) is dict else {"type": "text", "text": p} for p in pieces]
            )
        elif self.content:
            content = "".join(map(str, self.content))
        message = {"content": content, **merging.summed(self.message), "role": "assistant"}
        if calls := list(filter(is_call, map(merging.summed, self.calls))):
            message["tool_calls"] = [{**call, "type": call_type(call)} for call in calls]
        reason = self.fields.get("finish_reason") or ("tool_calls" if calls else "stop")
        ending = {"logprobs": merging.summed(self.logprobs) or None, "finish_reason": reason}
        return {**self.fields, "index": index, "message": message, **ending}


class ChatRelay(Relay):
    def __init__(self, body: Json, *, live_text: bool) -> None:
        super().__init__(body, live_text=live_text)
        options = body.get("stream_options")
        self._wants_usage = isinstance(options, dict) and bool(options.get("include_usage"))
        self._n = body["n"] if isinstance(body.get("n"), int) else 1
        self._model = body.get("model")
        self._comments = 0
        #: For each choice whose role has gone out, the text that has too.
        self._sent: dict[int, list[str]] = {}
        self._first_head: Json = {}
        #: What parts the live text of a refused reply from the text that follows it.
        self._gap = ""

    def _await_reply(self) -> None:
        super()._await_reply()
        self._fields: Json = {}
        self._choices: dict[int, _Choice] = {}
        self._chunks = 0
        self._unsent: list[str] = []

    @property
    def _has_id(self) -> bool:
        """Groq's first chunk has a short stand-in, which a client would keep."""
        return self._chunks > 1 or len(str(self._fields.get("id") or "")) >= _REAL_ID

    def _take(self, name: str, data: Json) -> bytes:
        if data.get("error") or name == "error" or data.get("object") == "error":
            error = data.get("error") or without(data, "choices")
            raise ProviderStreamError(frame({"error": error}))
        merging.update(self._fields, without(data, "choices", "obfuscation"))
        self._chunks += 1
        for choice, place in objects(data.get("choices"), "choices"):
            index = _index(choice, place)
            delta = an_object(choice.get("delta") or {}, f"{place}.delta")
            if index not in self._choices:
                self._choices[index] = _Choice()
            self._choices[index].add(choice, delta, place)
            # Only the first choice, because the SDK files choices in order of arrival.
            if self._live and index == 0:
                self._unsent += _texts(delta.get("content"))
        if not (self._live and self._has_id and (text := "".join(self._unsent))):
            return b""
        head, self._unsent = self._as_begun(_head(self._fields)), []
        early = self._open(head, 0) + _chunk(head, 0, self._parted(text))
        self._sent[0].append(text)
        return early

    def _assembled(self) -> Json:
        choices = [self._choices[index].assembled(index) for index in sorted(self._choices)]
        # Not every server sends [DONE], so without it, all that was asked for must be here.
        whole = len(choices) >= self._n and (self._fields.get("usage") or not self._wants_usage)
        finished = all(choice.fields.get("finish_reason") for choice in self._choices.values())
        if not choices or not (self._ended or (finished and whole)):
            raise cut_short()
        return {**self._fields, "object": "chat.completion", "choices": choices}

    def _set_aside(self) -> bool:
        if self._sent.get(0):
            self._sent[0], self._gap = [], "\n\n"
        return bool(self._sent)

    def keep_alive(self) -> bytes:
        known = self._as_begun(self._expected or (self._fields if self._has_id else {}))
        if not known.get("id"):
            self._comments += 1
            if self._comments <= _COMMENTS_BEFORE_A_MADE_UP_ID:
                return COMMENT
            known = {"id": "chatcmpl-waiting", "created": 0, "model": self._model}
        return self._open(_head(known), 0) or _chunk(_head(known), 0, {})

    def release(self, reply: Json) -> bytes:
        with from_provider():
            choices = [choice for choice, _ in choices_of(reply)]
        # Clients differ on whether they keep the first chunk's other fields or the last one's.
        head = {**without(reply, "choices", "usage", "error"), "object": "chat.completion.chunk"}
        head = self._as_begun(head)
        frames = [self._rest(head, index, choice) for index, choice in enumerate(choices)]
        usage = {"usage": reply["usage"]} if reply.get("usage") else {}
        for index, choice in enumerate(choices):
            end = {**without(choice, "message", "logprobs"), "index": index, "delta": {}}
            end["finish_reason"] = choice.get("finish_reason") or "stop"
            # A client that did not ask for usage may not expect a chunk with no choices.
            here = usage if index == len(choices) - 1 and not self._wants_usage else {}
            frames.append(frame({**head, "choices": [end], **here}))
        if usage and self._wants_usage:
            frames.append(frame({**head, "choices": [], **usage}))
        return b"".join(frames) + b"data: [DONE]\n\n"

    def fail(self, error: ZtError) -> bytes:
        return frame(error_body(error))

    def _as_begun(self, head: Json) -> Json:
        return {**head, **self._first_head} if self._started_over else head

    def _parted(self, text: str) -> Json:
        gap, self._gap = self._gap, ""
        return {"content": gap + text}

    def _open(self, head: Json, index: int) -> bytes:
        if index in self._sent:
            return b""
        self._first_head = self._first_head or _head(head)
        self._sent[index] = []
        return _chunk(head, index, {"role": "assistant"})

    def _rest(self, head: Json, index: int, choice: Json) -> bytes:
        frames = [self._open(head, index)]
        message = choice["message"]
        said = {k: v for k, v in without(message, "role", "tool_calls").items() if v is not None}
        if isinstance(parts := said.get("content"), list) and (self._sent[index] or self._gap):
            # A client that has had a string cannot add text parts to it.
            if others := [part for part in members(parts) if not _is_text(part)]:
                frames.append(_chunk(head, index, {"content": others}))
            said["content"] = "".join(_texts(parts))
        if self._sent[index]:
            said["content"] = unsent(said.get("content"), self._sent[index])
        elif index == 0 and isinstance(text := said.get("content"), str) and text:
            said |= self._parted(text)
        # Clients that show reasoning expect it before the answer, in a chunk of its own.
        if thought := {key: said.pop(key) for key in list(said) if key.startswith("reasoning")}:
            frames.append(_chunk(head, index, thought))
        if said or choice.get("logprobs"):
            frames.append(_chunk(head, index, said, choice.get("logprobs")))
        for n, call in enumerate(members(message.get("tool_calls"))):
            frames.append(_chunk(head, index, {"tool_calls": [{**call, "index": n}]}))
        return b"".join(frames)


def _index(value: Json, place: str) -> int:
    index = value.get("index") or 0
    if type(index) is not int or index < 0:
        raise BadInput(f"{place}.index should be a whole number")
    return index


def _texts(content: object) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in members(content) if _is_text(part)]


def _is_text(part: Json) -> bool:
    return part.get("type") == "text" and isinstance(part.get("text"), str)


def _joined(parts: list[Json]) -> list[Json]:
    """Each run of text parts as one, and each run of thinking parts, which hold parts too."""
    whole = []
    for kind, run in groupby(parts, type_of):
        alike = list(run)
        if all(map(_is_text, alike)):
            alike = [{**alike[0], "text": "".join(_texts(alike))}]
        elif kind == "thinking" and all(isinstance(p.get("thinking"), list) for p in alike):
            inner = _joined([one for part in alike for one in members(part["thinking"])])
            alike = [{**alike[0], **alike[-1], "thinking": inner}]
        whole += alike
    return whole


def _head(fields: Json) -> Json:
    return {**{k: fields[k] for k in _HEAD if k in fields}, "object": "chat.completion.chunk"}


def _chunk(head: Json, index: int, delta: Json, logprobs: object = None) -> bytes:
    choice = {"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": None}
    return frame({**head, "choices": [choice]})
