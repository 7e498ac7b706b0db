"""Messages requests and replies as transcript values."""

from zt.errors import BadInput, Unsupported
from zt.jsontext import Json
from zt.transcript import Call, Conversation, Message, Reply, Role, Tool
from zt.wire.content import (
    RequestReader,
    Turn,
    declared,
    is_tool_reference,
    parts,
    qualified,
    token_ids,
)
from zt.wire.messages.claude_code import BILLING_HEADER, outside_text
from zt.wire.screening import unversioned
from zt.wire.shapes import (
    a_boolean,
    an_object,
    as_text,
    from_provider,
    joined,
    members,
    objects,
    optional,
    prose,
    required,
    token_counts,
    type_of,
)

_AGENT_RUN = frozenset(
    {"", "custom", "bash", "text_editor", "computer", "browser", "memory", "wait"}
)
_NO_ACTION = frozenset(
    {"server_tool_use", "mcp_tool_use", "container_upload", "compaction", "fallback"}
)


def agent_runs(tool: object) -> bool:
    return unversioned(type_of(tool)) in _AGENT_RUN


def read_request(body: Json) -> Conversation:
    a_boolean(body, "stream")
    reader = RequestReader(continues=_continued(body))
    reader.add_each(body.get("tools"), "tools", _add_tool)
    for server, place in objects(body.get("mcp_servers"), "mcp_servers"):
        optional(server, "name", place)
    _add_system(reader, body.get("system"))
    messages = body.get("messages")
    if not isinstance(messages, list):
        raise BadInput("messages should be a list")
    reader.add_each(messages, "messages", _add_message)
    return reader.conversation(len(messages))


def read_reply(reply: object, body: Json | None = None) -> Reply:
    turn = Turn()
    with from_provider():
        message = an_object(reply, "it")
        for block, place in blocks_of(message):
            _add_block(turn, block, place)
        for block, place in objects(message.get("incomplete_content"), "incomplete_content"):
            if type_of(block) == "incomplete_text":
                turn.texts.append(required(block, "text", place))
            elif type_of(block) != "incomplete_thinking":
                turn.unknown(type_of(block), block)
        ids = [optional(message, "id", ""), *_resumed(message.get("stop_details"))]
    return turn.reply(tuple(filter(None, ids)))


def usage(reply: Json) -> dict[str, int]:
    found = token_counts(
        reply.get("usage"),
        input_tokens="input_tokens",
        cache_read_tokens="cache_read_input_tokens",
        cache_write_tokens="cache_creation_input_tokens",
        output_tokens="output_tokens",
        reasoning_tokens="output_tokens_details.thinking_tokens",
    )
    # This API alone leaves what was cached out of its input count.
    if cached := found.get("cache_read_tokens", 0) + found.get("cache_write_tokens", 0):
        found["input_tokens"] = found.get("input_tokens", 0) + cached
    return found


def blocks_of(reply: Json) -> list[tuple[Json, str]]:
    if not isinstance(reply.get("content"), list):
        raise BadInput("it has no list of content")
    return list(objects(reply["content"], "content"))


def _continued(body: Json) -> list[str]:
    ids = _resumed(body)
    if body.get("thread") is not None:
        thread = an_object(body["thread"], "thread")
        if (kind := required(thread, "type", "thread")) == "continue":
            ids.append(required(thread, "previous_message_id", "thread"))
        elif kind != "create":
            raise Unsupported("zt can follow a thread only if thread.type is create or continue.")
    return ids


def _resumed(holder: object) -> list[str]:
    resumption = holder.get("resumption") if isinstance(holder, dict) else None
    if resumption is None:
        return []
    token = optional(an_object(resumption, "resumption"), "token", "resumption")
    return token_ids("resumption", token)


def _add_tool(reader: RequestReader, tool: Json, place: str) -> None:
    kind = optional(tool, "type", place)
    if not agent_runs(tool):
        return
    if "_toolset_" in kind:
        reader.tools.append(Tool(unversioned(kind)))
    else:
        reader.tools.append(declared(tool, place, "input_schema"))


def _add_system(reader: RequestReader, system: object) -> None:
    if isinstance(system, str):
        reader.add_said(Role.SYSTEM, system, "system")
        return
    texts = [required(block, "text", place) for block, place in parts(system, "system")]
    if texts and texts[0].startswith(BILLING_HEADER):
        del texts[0]
    if texts:
        reader.messages.append(Message(Role.SYSTEM, joined(texts)))


def _add_message(reader: RequestReader, message: Json, place: str) -> None:
    role, content = required(message, "role", place), message.get("content")
    if role == "assistant":
        _add_assistant(reader, content, f"{place}.content")
    elif role in ("user", "system"):
        _add_said(reader, Role(role), content, f"{place}.content")
    else:
        raise BadInput(f"{place}.role should be user, assistant or system")


def _add_said(reader: RequestReader, role: Role, content: object, place: str) -> None:
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    texts = []
    for block, at in parts(content, place):
        kind = required(block, "type", at)
        if kind == "text":
            if document := outside_text(text := required(block, "text", at)):
                reader.messages.append(document)
            else:
                texts.append(text)
        elif kind == "tool_result":
            call_id = required(block, "tool_use_id", at)
            reader.add_result(block.get("content"), f"{at}.content", call_id)
        elif kind in ("tool_addition", "tool_removal"):
            _add_tool_change(reader, block, at)
        else:
            reader.add_attachment(block, at)
    if texts:
        reader.messages.append(Message(role, joined(texts)))


def _add_tool_change(reader: RequestReader, block: Json, place: str) -> None:
    tool = an_object(block.get("tool"), place := f"{place}.tool")
    if tool.get("definition") is not None:
        _add_tool(reader, an_object(tool["definition"], at := f"{place}.definition"), at)


def _add_assistant(reader: RequestReader, content: object, place: str) -> None:
    turn = Turn()
    if isinstance(content, str):
        turn.read_content(content, place)
    else:
        for block, at in parts(content, place):
            _add_block(turn, block, at)
            if block["type"] == "compaction":
                # The model's own summary, which no agent acts on, so it is not part of the reply.
                reader.messages.append(Message(Role.ASSISTANT, optional(block, "content", at)))
                for change, where in objects(block.get("tool_changes"), f"{at}.tool_changes"):
                    _add_tool_change(reader, change, where)
    reader.add_turn(turn)


def _add_block(turn: Turn, block: Json, place: str) -> None:
    kind = required(block, "type", place)
    if kind == "tool_use":
        _add_call(turn, block)
    elif kind.endswith("_tool_result"):
        call_id = optional(block, "tool_use_id", place)
        source = kind.removesuffix("_tool_result")[:80]
        content = block.get("content")
        if type_of(content) == "tool_search_tool_search_result":
            found = members(block["content"].get("tool_references"))
            content = [one for one in found if not is_tool_reference(one)]
        turn.results.append(Message(Role.TOOL, prose(content), (), call_id, source))
    elif kind == "mcp_tool_listing":
        turn.cite(block)
    elif kind not in _NO_ACTION:
        turn.read_part(block, place)


def _add_call(turn: Turn, block: Json) -> None:
    named = isinstance(block.get("name"), str)
    if named:
        name = qualified(as_text(block.get("toolset_name")), as_text(block["name"]))
        turn.calls.append(Call(as_text(block.get("id")), name, as_text(block.get("input"))))
    if not named or not isinstance(block.get("input"), dict):
        turn.unreadable.append("tool_use")
