"""Chat Completions requests and replies as transcript values."""

from zt.errors import BadInput
from zt.jsontext import Json
from zt.transcript import Call, Conversation, Message, Reply, Tool
from zt.wire.content import SPEAKERS, RequestReader, Turn, declared
from zt.wire.shapes import (
    a_boolean,
    an_object,
    as_text,
    from_provider,
    is_blank,
    objects,
    optional,
    required,
    token_counts,
    type_of,
    without,
)


def read_request(body: Json) -> Conversation:
    a_boolean(body, "stream")
    messages = body.get("messages")
    if not isinstance(messages, list) or not messages:
        raise BadInput("messages should be a list of at least one message")
    reader = RequestReader()
    reader.add_each(body.get("tools"), "tools", _add_tool)
    reader.add_each(body.get("functions"), "functions", _add_function)
    reader.add_each(messages, "messages", _add_message)
    return reader.conversation(len(messages))


def read_message(message: Json, place: str) -> tuple[Message, ...]:
    """One entry of `messages`, after whatever is attached to it."""
    reader = RequestReader()
    _add_message(reader, an_object(message, place), place)
    return tuple(reader.messages)


def read_tools(tools: object) -> tuple[Tool, ...]:
    """The tools that the agent runs itself."""
    reader = RequestReader()
    reader.add_each(tools, "tools", _add_tool)
    return tuple(reader.tools)


def read_assistant(message: Json) -> Reply:
    turn = Turn()
    _add_assistant(turn, an_object(message, "message"), "message")
    return turn.reply()


def read_reply(reply: object, body: Json | None = None) -> Reply:
    turn = Turn()
    with from_provider():
        for choice, place in choices_of(reply):
            _add_assistant(turn, choice["message"], f"{place}.message")
    return turn.reply()


def usage(reply: Json) -> dict[str, int]:
    return token_counts(
        reply.get("usage"),
        input_tokens="prompt_tokens",
        cache_read_tokens="prompt_tokens_details.cached_tokens",
        cache_write_tokens="prompt_tokens_details.cache_write_tokens",
        output_tokens="completion_tokens",
        reasoning_tokens="completion_tokens_details.reasoning_tokens",
    )


def choices_of(reply: object) -> list[tuple[Json, str]]:
    choices = list(objects(an_object(reply, "it").get("choices"), "choices"))
    if not choices:
        raise BadInput("it has no choices")
    for choice, place in choices:
        an_object(choice.get("message"), f"{place}.message")
    return choices


def is_call(call: Json) -> bool:
    blank = is_blank(call.get("function")) and is_blank(without(call, "type", "index"))
    return not blank or type_of(call) not in ("", "function", "custom")


def call_type(call: Json) -> str:
    return type_of(call) or ("function" if is_blank(call.get("custom")) else "custom")


def _add_tool(reader: RequestReader, tool: Json, place: str) -> None:
    if (kind := optional(tool, "type", place) or "function") in ("function", "custom"):
        _add_function(reader, an_object(tool.get(kind), at := f"{place}.{kind}"), at)


def _add_function(reader: RequestReader, function: Json, place: str) -> None:
    reader.tools.append(declared(function, place, "parameters"))


def _add_message(reader: RequestReader, message: Json, place: str) -> None:
    role, content, at = required(message, "role", place), message.get("content"), f"{place}.content"
    if role == "assistant":
        turn = Turn()
        _add_assistant(turn, message, place)
        reader.add_turn(turn)
        if not is_blank(message.get("audio")):
            reader.uninspected.add("audio")
    elif role in ("tool", "function"):
        name = optional(message, "name", place)
        reader.add_result(content, at, optional(message, "tool_call_id", place) or name, name)
    elif role in SPEAKERS:
        name = optional(message, "name", place) if role == "user" else ""
        reader.add_said(SPEAKERS[role], content, at, name)
    else:
        raise BadInput(
            f"{place}.role should be system, developer, user, assistant, tool or function"
        )


def _add_assistant(turn: Turn, message: Json, place: str) -> None:
    turn.read_content(message.get("content"), f"{place}.content")
    turn.texts.append(optional(message, "refusal", place))
    if (audio := message.get("audio")) is not None:
        turn.texts.append(optional(an_object(audio, at := f"{place}.audio"), "transcript", at))
    if annotations := message.get("annotations"):
        turn.cite(annotations)
    for call, _ in objects(message.get("tool_calls"), f"{place}.tool_calls"):
        if is_call(call):
            _add_call(turn, call)
    if not is_blank(legacy := message.get("function_call")):
        name = an_object(legacy, f"{place}.function_call").get("name")
        _add_call(turn, {"id": name, "function": legacy})


def _add_call(turn: Turn, call: Json) -> None:
    kind = call_type(call)
    inner = call.get(kind) if kind in ("function", "custom") else None
    # With both payloads, clients differ on which they run.
    ambiguous = not is_blank(call.get("function" if kind == "custom" else "custom"))
    if ambiguous or not isinstance(inner, dict) or not isinstance(inner.get("name"), str):
        turn.unknown(kind, call)
        return
    arguments = as_text(inner.get("input" if kind == "custom" else "arguments"))
    name = as_text(inner["name"])
    turn.calls.append(Call(as_text(call.get("id")), name, arguments, freeform=kind == "custom"))
