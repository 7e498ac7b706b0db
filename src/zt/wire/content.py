"""Content parts and tool declarations, which the APIs spell in much the same way."""

import base64
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from zt.errors import BadInput
from zt.jsontext import Json, well_formed
from zt.transcript import Call, Conversation, Entry, Message, Reply, Role, Tool
from zt.wire.shapes import a_list, an_object, as_text, joined, objects, optional, prose, required
from zt.wire.splicing import Part

SPEAKERS = {"system": Role.SYSTEM, "developer": Role.SYSTEM, "user": Role.USER}
_TEXT = frozenset({"text", "input_text", "output_text"})
THINKING = frozenset({"thinking", "redacted_thinking", "reasoning"})
_UNINSPECTED = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "audio_url", "input_audio", "output_audio"), "audio"),
    **dict.fromkeys(("video", "video_url", "input_video"), "video"),
    "container_upload": "file",
    "encrypted_content": "encrypted",
}
_TEXT_MEDIA = re.compile(r"(?i)text/|json|\bxml\b|ya?ml|toml|csv|script\b|sql\b|x-sh\b|rfc822")
#: For a file that comes with no media type, or the catch-all one.
_TEXT_NAME = re.compile(r"(?i)\.(txt|md|[ct]sv|jsonl?|xml|html?|ya?ml|log|eml)$")


@dataclass(slots=True)
class Turn:
    """What the model said, gathered alike from a reply and from that reply as history."""

    texts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    results: list[Entry] = field(default_factory=list)

    def reply(self, ids: tuple[str, ...] = ()) -> Reply:
        return Reply(
            joined(self.texts), tuple(self.calls), tuple(self.unreadable), tuple(self.results), ids
        )

    def unknown(self, kind: str, item: object) -> None:
        self.unreadable.append(kind or "untyped")
        self.cite(item)

    def cite(self, value: object) -> None:
        if text := prose(value):
            self.results.append(Message(Role.DOCUMENT, text))

    def read_content(self, content: object, place: str) -> None:
        if isinstance(content, str):
            self.texts.append(well_formed(content))
            return
        for part, at in parts(content, place):
            self.read_part(part, at)

    def read_part(self, part: Json, place: str) -> None:
        kind = required(part, "type", place)
        if kind in _TEXT:
            self.texts.append(required(part, "text", place))
            if sources := part.get("annotations") or part.get("citations"):
                self.cite(sources)
        elif kind == "refusal":
            self.texts.append(required(part, "refusal", place))
        elif kind in _UNINSPECTED:
            self.unreadable.append(kind)
        elif kind not in THINKING:
            self.unknown(kind[:80], part)


@dataclass(slots=True)
class RequestReader:
    """A request, as far as it has been read."""

    messages: list[Message] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    uninspected: set[str] = field(default_factory=set)
    continues: list[str] = field(default_factory=list)

    def conversation(self, index: int) -> Conversation:
        return Conversation(
            tuple(self.messages),
            tuple(self.tools),
            index,
            tuple(sorted(self.uninspected)),
            tuple(self.continues),
        )

    def add_each(self, value: object, place: str, add: "Adder") -> None:
        """Add each object of a list. One that an earlier request had is not read again."""
        for n, item in enumerate(a_list(value, place)):
            if type(item) is not Part:
                add(self, an_object(item, at := f"{place}[{n}]"), at)
                continue
            if not (read := item.read) or read[0] is not add:
                add(own := RequestReader(), item, f"{place}[{n}]")
                read = item.read = add, own.conversation(0)
            found = read[1]
            self.messages += found.messages
            if found.tools or found.uninspected or found.continues:
                self.tools += found.tools
                self.uninspected.update(found.uninspected)
                self.continues += found.continues

    def add_turn(self, turn: Turn) -> None:
        self.messages += (one for one in turn.results if isinstance(one, Message))
        self.messages.append(Message(Role.ASSISTANT, joined(turn.texts), tuple(turn.calls)))

    def add_said(self, role: Role, content: object, place: str, name: str = "") -> None:
        """A system or user message. What is attached to it does not share its trust."""
        if isinstance(content, str):
            self.messages.append(Message(role, well_formed(content), source=name))
            return
        texts = []
        for part, at in parts(content, place):
            if required(part, "type", at) in _TEXT:
                texts.append(required(part, "text", at))
            else:
                self.add_attachment(part, at)
        self.messages.append(Message(role, joined(texts), source=name))

    def add_attachment(self, part: Json, place: str) -> None:
        if text := self._text(part, place):
            file = part["file"] if isinstance(part.get("file"), dict) else part
            name = file.get("filename") or file.get("title")
            source = well_formed(name) if isinstance(name, str) else ""
            self.messages.append(Message(Role.DOCUMENT, text, source=source))

    def add_result(self, content: object, place: str, call_id: str, source: str = "") -> None:
        self.messages.append(
            Message(Role.TOOL, self._all_text(content, place), (), call_id, source)
        )

    def _all_text(self, content: object, place: str) -> str:
        if isinstance(content, str):
            return well_formed(content)
        return joined([self._text(part, at) for part, at in parts(content, place)])

    def _text(self, part: Json, place: str) -> str:
        kind = optional(part, "type", place)
        if kind in _TEXT:
            return required(part, "text", place)
        if kind in _UNINSPECTED:
            self.uninspected.add(_UNINSPECTED[kind])
            return ""
        if kind == "file":
            return self._file(an_object(part.get("file"), f"{place}.file"), f"{place}.file")
        if kind == "input_file":
            return self._file(part, place)
        if kind == "document":
            return self._document(part, place)
        return "" if is_tool_reference(part) else prose(part)

    def _file(self, file: Json, place: str) -> str:
        name = optional(file, "filename", place)
        media, _, data = optional(file, "file_data", place).rpartition(";base64,")
        return joined([name, self._decoded(data, media.removeprefix("data:"), name)])

    def _decoded(self, data: str, media: str, name: str) -> str:
        untyped = media in ("", "application/octet-stream")
        if data and (_TEXT_NAME.search(name) if untyped else _TEXT_MEDIA.search(media)):
            # Lenient, so that no stray byte hides a text from zt that the model still reads.
            with suppress(ValueError):
                padded = data.encode("ascii", "ignore") + b"=="
                return base64.b64decode(padded, altchars=b"-_").decode(errors="replace")
        self.uninspected.add("file")
        return ""

    def _document(self, block: Json, place: str) -> str:
        texts = [optional(block, "title", place), optional(block, "context", place)]
        source = an_object(block.get("source"), place := f"{place}.source")
        if source.get("type") == "text":
            texts.append(required(source, "data", place))
        elif source.get("type") == "content":
            texts.append(self._all_text(source.get("content"), f"{place}.content"))
        else:
            data, media = (optional(source, key, place) for key in ("data", "media_type"))
            texts.append(self._decoded(data, media, texts[0]))
        return joined(texts)


#: Adds one object, given its place, and goes by nothing but that object.
Adder = Callable[[RequestReader, Json, str], None]


def parts(content: object, place: str) -> list[tuple[Json, str]]:
    if content is not None and not isinstance(content, list):
        raise BadInput(f"{place} should be a string or a list of parts")
    return list(objects(content, place))


def is_tool_reference(part: Json) -> bool:
    """What a tool search found. The model is shown that tool's definition, which is read as one."""
    return part.get("type") == "tool_reference" and len(prose(part).split()) <= 1


def declared(tool: Json, place: str, schema: str) -> Tool:
    name = required(tool, "name", place)
    return Tool(name, optional(tool, "description", place), as_text(tool.get(schema)))


def token_ids(kind: str, token: str) -> list[str]:
    """A token that stands for a turn that the provider holds is kept as an id, but not in full."""
    return [f"{kind}_{hashlib.sha256(token.encode()).hexdigest()}"] if token else []


def qualified(namespace: str, name: str) -> str:
    return f"{namespace}.{name}" if namespace else name


def with_anchor(content: object, anchor: str, *, append: bool, kind: str = "text") -> object:
    """The anchor as a part of its own where there are parts, so that cache marks stay put."""
    if isinstance(content, list):
        part = {"type": kind, "text": anchor}
        return [*content, part] if append else [part, *content]
    if not content:
        return anchor
    return f"{content}\n\n{anchor}" if append else f"{anchor}\n\n{content}"
