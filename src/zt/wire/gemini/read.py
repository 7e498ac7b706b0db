"""Gemini requests and replies as transcript values."""

import hashlib
import json
from collections import defaultdict, deque
from itertools import groupby

from zt.errors import BadInput, Unsupported
from zt.jsontext import Json
from zt.transcript import Call, Conversation, Message, Reply, Role
from zt.wire.content import RequestReader, Turn, declared, token_ids
from zt.wire.gemini.gemini_cli import OWN_ID, outside_text
from zt.wire.gemini.spelling import (
    camel_cased,
    canonical_base64,
    each_object,
    lone_as_list,
    parts_in,
)
from zt.wire.shapes import as_text, from_provider, joined, optional, prose, required, token_counts

_MEDIA = "inlineData", "fileData"
_PROVIDER_RESULTS = {"codeExecutionResult": "code_execution", "toolResponse": "tool"}
_ABOUT_A_PART = "thought", "thoughtSignature", "mediaResolution", "mediaProcessing"
#: The fields in which clients wrap a result, because the API takes only an object.
_WRAPPERS = {"output"}, {"result"}, {"content"}, {"error"}


def read_request(body: Json) -> Conversation:
    body = camel_cased(body, "the request")
    if body.get("cachedContent"):
        raise Unsupported(
            "cachedContent can hold text and tools that zt cannot see, and leaves no room for the "
            "anchor. Send the content itself."
        )
    reader = RequestReader(continues=_continued(body, ""))
    reader.add_each(lone_as_list(body.get("tools")), "tools", _add_tool)
    if body.get("systemInstruction") is not None:
        system = camel_cased(body["systemInstruction"], "systemInstruction")
        _add_said(reader, Role.SYSTEM, system, "systemInstruction")
    if not isinstance(contents := lone_as_list(body.get("contents")), list):
        raise BadInput("contents should be a list")
    reader.add_each(contents, "contents", _add_content)
    reader.messages = _paired(reader.messages)
    return reader.conversation(len(contents))


def read_reply(reply: object, body: Json | None = None) -> Reply:
    turn, attached, ids = Turn(), RequestReader(), []
    with from_provider():
        for candidate, place in candidates_of(reply):
            _add_model(turn, attached, parts_of(candidate, place))
            grounding = camel_cased(candidate.get("groundingMetadata") or {}, place)
            turn.cite([grounding.get("groundingChunks"), candidate.get("citationMetadata")])
            ids += _continued(candidate, place)
    turn.results += attached.messages
    return turn.reply(tuple(ids))


def usage(reply: Json) -> dict[str, int]:
    found = token_counts(
        reply.get("usageMetadata"),
        input_tokens="promptTokenCount",
        fetched="toolUsePromptTokenCount",
        cache_read_tokens="cachedContentTokenCount",
        output_tokens="candidatesTokenCount",
        reasoning_tokens="thoughtsTokenCount",
    )
    # This API counts thoughts, and what its own tools returned, apart from the rest.
    apart = {
        "input_tokens": found.pop("fetched", 0),
        "output_tokens": found.get("reasoning_tokens"),
    }
    return found | {name: found.get(name, 0) + more for name, more in apart.items() if more}


def candidates_of(reply: object) -> list[tuple[Json, str]]:
    """There are none if the provider blocked the prompt."""
    whole = camel_cased(reply, "it")
    candidates = list(each_object(whole.get("candidates"), "candidates"))
    if not (candidates or is_blocked(whole)):
        raise BadInput("it has no candidates")
    return candidates


def is_blocked(reply: Json) -> bool:
    return bool(camel_cased(reply.get("promptFeedback") or {}, "promptFeedback").get("blockReason"))


def parts_of(candidate: Json, place: str) -> list[tuple[Json, str]]:
    content = camel_cased(candidate.get("content") or {}, place := f"{place}.content")
    return parts_in(content, place)


def _continued(holder: Json, place: str) -> list[str]:
    return token_ids("continuation", canonical_base64(optional(holder, "continuationToken", place)))


def _add_tool(reader: RequestReader, tool: Json, place: str) -> None:
    tool = camel_cased(tool, place)
    list(each_object(tool.get("mcpServers"), f"{place}.mcpServers"))
    for function, at in each_object(
        tool.get("functionDeclarations"), f"{place}.functionDeclarations"
    ):
        schemas = "parameters", "parametersJsonSchema", "response", "responseJsonSchema"
        first, *others = [key for key in schemas if function.get(key)] or schemas[:1]
        read = declared(function, at, first)
        described = joined([read.description, prose([function[key] for key in others])])
        reader.tools.append(read._replace(description=described))


def _add_content(reader: RequestReader, content: Json, place: str) -> None:
    if content.get("parts") is None and content.get("content") is not None:
        raise BadInput(f"{place}.content should be parts, in this API")
    role = optional(content, "role", place).lower()
    if role == "model":
        _add_model(turn := Turn(), reader, parts_in(content, place))
        reader.add_turn(turn)
    elif role in ("", "user", "function", "tool"):
        _add_said(reader, Role.USER if role in ("", "user") else Role.TOOL, content, place)
    else:
        raise BadInput(f"{place}.role should be user or model")


def _payloads(parts: list[tuple[Json, str]]) -> list[tuple[str, Json, str]]:
    """Each field that carries something, with its part. A part should have one, but may not."""
    return [
        (key, part, place)
        for part, place in parts
        for key, value in part.items()
        if value is not None and key not in _ABOUT_A_PART and not key.endswith("Metadata")
    ]


def _add_said(reader: RequestReader, role: Role, content: Json, place: str) -> None:
    texts = []
    for key, part, at in _payloads(parts_in(content, place)):
        if key == "text":
            texts.append(required(part, key, at))
        elif key == "functionResponse":
            _add_result(reader, camel_cased(part[key], f"{at}.{key}"), f"{at}.{key}")
        else:
            reader.add_attachment(_attachment(key, part, at), at)
    texts, outside, source = outside_text(texts)
    if outside:
        reader.messages.append(Message(Role.DOCUMENT, outside, source=source))
    if texts:
        reader.messages.append(Message(role, joined(texts)))


def _add_result(reader: RequestReader, result: Json, place: str) -> None:
    value = result.get("response")
    if isinstance(value, dict) and value.keys() in _WRAPPERS:
        (value,) = value.values()
    payloads = _payloads(parts_in(result, place))
    content = [{"type": "text", "text": as_text(value)}, *(_attachment(*one) for one in payloads)]
    reader.add_result(content, place, _id(result), optional(result, "name", place).strip())


def _attachment(key: str, part: Json, place: str) -> Json:
    """In the form that the shared reader takes."""
    if key not in _MEDIA:
        return {"unknown": part[key]}
    file = camel_cased(part[key], place := f"{place}.{key}")
    media = optional(file, "mimeType", place)
    if (kind := media.partition("/")[0].lower()) in ("image", "audio", "video"):
        return {"type": kind}
    source = {"media_type": media, "data": optional(file, "data", place)}
    return {"type": "document", "title": optional(file, "displayName", place), "source": source}


def _add_model(turn: Turn, reader: RequestReader, parts: list[tuple[Json, str]]) -> None:
    texts = []
    for key, part, place in _payloads(parts):
        if key == "text":
            text = required(part, key, place)
            texts.append("" if part.get("thought") is True else text)
        elif key == "functionCall":
            _add_call(turn, camel_cased(part[key], f"{place}.{key}"))
        elif key in _MEDIA:
            reader.add_attachment(_attachment(key, part, place), place)
        elif source := _PROVIDER_RESULTS.get(key):
            turn.results.append(Message(Role.TOOL, prose(part[key]), source=source))
        elif key not in ("executableCode", "toolCall"):
            turn.unknown(as_text(key[:80]), part[key])
    # Clients show the parts with nothing between them, so a word may span two.
    turn.texts.append("".join(texts))


def _add_call(turn: Turn, call: Json) -> None:
    name, arguments = call.get("name"), {} if call.get("args") is None else call["args"]
    if isinstance(name, str):
        # Short, so that it is never taken for an id that only one conversation has.
        made = hashlib.sha256(json.dumps([name, arguments], sort_keys=True).encode()).hexdigest()
        turn.calls.append(Call(_id(call) or made[:12], as_text(name).strip(), as_text(arguments)))
    in_pieces = call.get("partialArgs") or call.get("willContinue")
    if in_pieces or not (isinstance(name, str) and isinstance(arguments, dict)):
        turn.unreadable.append("functionCall")


def _id(holder: Json) -> str:
    given = as_text(holder.get("id"))
    return "" if OWN_ID.fullmatch(given) else given


def _paired(messages: list[Message]) -> list[Message]:
    """A streamed reply's contents as one message, and each result with the id of its call."""
    paired: list[Message] = []
    for is_the_models, run in groupby(messages, lambda one: one.role is Role.ASSISTANT):
        alike = list(run)
        if is_the_models:
            calls = tuple(call for one in alike for call in one.calls)
            paired.append(Message(Role.ASSISTANT, "".join(one.text for one in alike), calls))
            continue
        waiting: defaultdict[str, deque[str]] = defaultdict(deque)
        asked, named = paired[-1].calls if paired else (), {one.call_id for one in alike}
        # A result that names no call answers the first of its name that no other result names.
        for call in asked:
            if call.id not in named:
                waiting[call.name].append(call.id)
        known = {call.id for call in asked}
        for one in alike:
            if one.role is Role.TOOL and one.call_id not in known and waiting[one.source]:
                paired.append(one._replace(call_id=waiting[one.source].popleft()))
            else:
                paired.append(one)
    return paired
