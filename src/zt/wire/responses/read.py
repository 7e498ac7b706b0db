"""Responses requests and replies as transcript values."""

from collections.abc import Iterable

from zt.errors import BadInput, Unsupported
from zt.jsontext import Json
from zt.transcript import Conversation, Message, Reply, Role, Tool
from zt.wire.content import SPEAKERS, RequestReader, Turn, declared
from zt.wire.responses import items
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
)

#: Input items that offer the model more tools.
DECLARING = frozenset({"additional_tools", "tool_search_output", "configuration_update"})

_UNSUPPORTED = {
    "background": "its output is fetched later, unchecked. Leave it out, or use stream",
    "conversation": "the provider adds each reply to it, even one that zt holds. "
    "Use previous_response_id, or send the history in input",
    "prompt": "a stored prompt can carry tools that zt cannot see. "
    "Send its text as instructions, and its tools in tools",
}


def read_request(body: Json) -> Conversation:
    a_boolean(body, "stream")
    a_boolean(body, "background")
    for key, reason in _UNSUPPORTED.items():
        if body.get(key):
            raise Unsupported(f"zt does not support {key}: {reason}.")
    reader = RequestReader()
    if previous := optional(body, "previous_response_id", ""):
        reader.continues.append(previous)
    reader.add_each(body.get("tools"), "tools", _add_tool)
    if instructions := optional(body, "instructions", ""):
        reader.messages.append(Message(Role.SYSTEM, instructions))
    given = body.get("input")
    if isinstance(given, str):
        reader.add_said(Role.USER, given, "input")
        return reader.conversation(1)
    if not isinstance(given, list) and (given is not None or not previous):
        raise BadInput("input should be a string or a list of items")
    history = _History(reader)
    searches = _provider_searches(body)
    for item, place in objects(given, "input"):
        if not (searches and items.is_search(item, searches)):
            history.add(item, place)
    history.end_turn()
    return reader.conversation(len(given or ()))


def read_reply(reply: object, body: Json | None = None) -> Reply:
    turn = Turn()
    with from_provider():
        response = an_object(reply, "it")
        ids = [optional(response, "id", "")]
        searches = _provider_searches(body or {})
        for item, place in output_of(response):
            if not items.is_search(item, searches):
                items.add_item(turn, item, place)
            if item.get("type") == "tool_search_output":
                _add_tools(found := RequestReader(), objects(item.get("tools"), f"{place}.tools"))
                turn.results += found.tools
            ids.append(optional(item, "id", place))
    return turn.reply(tuple(filter(None, ids)))


def usage(reply: Json) -> dict[str, int]:
    return token_counts(
        reply.get("usage"),
        input_tokens="input_tokens",
        cache_read_tokens="input_tokens_details.cached_tokens",
        cache_write_tokens="input_tokens_details.cache_write_tokens",
        output_tokens="output_tokens",
        reasoning_tokens="output_tokens_details.reasoning_tokens",
    )


def output_of(response: Json) -> list[tuple[Json, str]]:
    if not isinstance(response.get("output"), list):
        raise BadInput("it has no list of output")
    if response.get("status") in ("queued", "in_progress"):
        raise BadInput("it is not finished")
    return list(objects(response["output"], "output"))


class _History:
    """Puts the items of each past reply back together as one assistant message."""

    def __init__(self, reader: RequestReader) -> None:
        self._reader = reader
        self._turn: Turn | None = None
        #: The model's calls in this turn that the provider ran, whose outputs do not end it.
        self._provider_ran: set[str] = set()

    def add(self, item: Json, place: str) -> None:
        kind = optional(item, "type", place)
        role = optional(item, "role", place)
        if kind in DECLARING:
            _add_tools(self._reader, objects(item.get("tools"), f"{place}.tools"))
        if kind == "item_reference" or not (kind or role or "content" in item):
            self._reader.continues.append(required(item, "id", place))
        elif kind in ("", "message") and role != "assistant":
            if role not in SPEAKERS:
                raise BadInput(f"{place}.role should be system, developer, user or assistant")
            self.end_turn()
            self._reader.add_said(SPEAKERS[role], item.get("content"), f"{place}.content")
        elif kind in ("", "message") or items.is_the_models(kind):
            self._add_to_turn(item, place)
        elif kind in items.OUTPUTS:
            self._add_output(kind, item, place)
        elif kind == "compaction":
            self._reader.uninspected.add("encrypted")
        elif kind not in items.NO_ACTION:
            self._reader.add_attachment(item, place)

    def end_turn(self) -> None:
        if self._turn is not None:
            self._reader.add_turn(self._turn)
            self._turn = None

    def _add_to_turn(self, item: Json, place: str) -> None:
        self._turn = self._turn or Turn()
        calls = len(self._turn.calls)
        items.add_item(self._turn, item, place)
        if len(self._turn.calls) == calls and (call_id := optional(item, "call_id", place)):
            self._provider_ran.add(call_id)

    def _add_output(self, kind: str, item: Json, place: str) -> None:
        call_id = items.answered(item, place)
        if call_id not in self._provider_ran and item.get("execution") != "server":
            self.end_turn()
        if kind in ("function_call_output", "custom_tool_call_output"):
            name = optional(item, "name", place)
            self._reader.add_result(item.get("output"), f"{place}.output", call_id, name)
        elif kind == "computer_call_output":
            self._reader.add_result([item.get("output")], f"{place}.output", call_id)
        elif kind == "video_read_call_output":
            self._reader.add_result(item.get("output"), f"{place}.output", call_id)
        else:
            self._reader.messages.append(items.structured_result(item, place))


def _provider_searches(body: Json) -> frozenset[str]:
    """The names under which the provider's own search comes back, and no tool of the agent's."""
    tools = members(body.get("tools"))
    if not any(tool.get("type") == "x_search" for tool in tools):
        return frozenset()
    more = [item.get("tools") for item in members(body.get("input"))]
    return items.X_SEARCHES.difference(prose([tools, more]).split("\n"))


def _add_tool(reader: RequestReader, tool: Json, place: str) -> None:
    _add_tools(reader, [(tool, place)])


def _add_tools(
    reader: RequestReader, tools: Iterable[tuple[Json, str]], within: Tool | None = None
) -> None:
    namespace = within.name if within else ""
    for tool, at in tools:
        kind = required(tool, "type", at)
        if kind in ("function", "custom"):
            one = declared(tool, at, "parameters")
            # The namespace's own description goes with its first tool, so that it is read once.
            about = joined([within.description if within else "", one.description])
            reader.tools.append(Tool(items.tool_name(namespace, one.name), about, one.schema))
            within = None
        elif kind == "namespace":
            _add_tools(reader, objects(tool.get("tools"), f"{at}.tools"), declared(tool, at, ""))
        elif name := items.built_in_name(tool):
            about = optional(tool, "description", at)
            reader.tools.append(Tool(name, about, as_text(tool.get("parameters"))))
        elif kind == "mcp" and isinstance(tool.get("allowed_tools"), list):
            label = optional(tool, "server_label", at)
            reader.tools += [
                Tool(items.tool_name(label, as_text(n))) for n in tool["allowed_tools"]
            ]
