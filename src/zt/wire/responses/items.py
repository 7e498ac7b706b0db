"""Who acts on each kind of Responses item and tool."""

from zt.jsontext import Json
from zt.transcript import Call, Message, Role
from zt.wire.content import Turn, qualified
from zt.wire.screening import unversioned
from zt.wire.shapes import as_text, members, optional, prose, type_of, without

#: Calls that the model names, and the field that holds their arguments.
_NAMED_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "mcp_approval_request": "arguments",
}
#: Calls of built-in tools, and the field that holds their action. Without one, it is the item.
_BUILT_IN_CALLS = {
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "computer_call": None,
    "tool_search_call": "arguments",
    "video_read_call": None,
    "video_metadata_call": None,
}
#: Items that the provider has acted on, and the fields that hold what came back.
_PROVIDER_RUN = {
    "web_search_call": ("results",),
    "file_search_call": ("results",),
    "code_interpreter_call": ("outputs",),
    "mcp_call": ("output", "error"),
    "mcp_list_tools": ("tools", "error"),
    "image_generation_call": (),
    "clock_call": (),
    "x_search_call": ("results",),
    "view_x_video_call": (),
    "view_image_call": (),
    "code_execution_call": ("outputs",),
    "program": (),
}
#: xAI also reports the parts of its `x_search` as calls of custom tools.
X_SEARCHES = frozenset({"x_keyword_search", "x_semantic_search", "x_user_search", "x_thread_fetch"})
OUTPUTS = frozenset(
    {f"{kind}_output" for kind in (*_BUILT_IN_CALLS, "function_call", "custom_tool_call")}
    | {"clock_call_output", "program_output", "tool_search_output"}
)
NO_ACTION = frozenset(
    {"reasoning", "compaction", "compaction_trigger", "reasoning_deadline", "current_time_reminder"}
    | {"additional_tools", "configuration_update", "mcp_approval_response"}
)
#: What says nothing of what a call does.
_BOOKKEEPING = "type", "id", "call_id", "status", "execution", "pending_safety_checks"


def is_the_models(kind: str) -> bool:
    return kind in _NAMED_CALLS or kind in _BUILT_IN_CALLS or kind in _PROVIDER_RUN


def awaits_answer(item: Json) -> bool:
    """Whether this is a call that the agent runs."""
    kind = type_of(item)
    return kind in _NAMED_CALLS or (kind in _BUILT_IN_CALLS and not _provider_ran(kind, item))


def is_search(item: Json, searches: frozenset[str]) -> bool:
    return item.get("type") == "custom_tool_call" and as_text(item.get("name")) in searches


def tool_name(namespace: str, name: str) -> str:
    """A tool that has no namespace may be called in `functions`, or if deferred in its own name."""
    return name if namespace in ("functions", name) else qualified(namespace, name)


def built_in_name(tool: Json) -> str | None:
    """The name of a built-in tool whose calls the agent runs."""
    kind = unversioned(type_of(tool))
    if kind in ("computer", "computer_use"):
        return "computer"
    if kind in ("local_shell", "apply_patch") or (kind == "shell" and not _in_container(tool)):
        return kind
    if kind in ("tool_search", "video_read") and tool.get("execution") == "client":
        return kind
    return None


def add_item(turn: Turn, item: Json, place: str) -> None:
    """One item of the model's output, in a reply or come back as history."""
    kind = type_of(item)
    if kind == "message" or (not kind and item.get("role") == "assistant"):
        turn.read_content(item.get("content"), f"{place}.content")
    elif kind in _NAMED_CALLS or kind in _BUILT_IN_CALLS:
        _add_call(turn, kind, item)
    elif kind in _PROVIDER_RUN:
        if text := prose([item.get(key) for key in _PROVIDER_RUN[kind]]):
            name = qualified(as_text(item.get("server_label")), as_text(item.get("name")))
            source = name.rstrip(".") or kind.removesuffix("_call")
            turn.results.append(Message(Role.TOOL, text, (), as_text(item.get("id")), source))
    elif kind in OUTPUTS:
        turn.results.append(structured_result(item, place))
    elif kind not in NO_ACTION:
        turn.unknown(kind, item)


def answered(item: Json, place: str) -> str:
    return optional(item, "call_id", place) or optional(item, "id", place)


def structured_result(item: Json, place: str) -> Message:
    # The tools that a search found are read as definitions.
    defined = ("function", "custom", "namespace") if type_of(item) == "tool_search_output" else ()
    others = [tool for tool in members(item.get("tools")) if type_of(tool) not in defined]
    text = prose([item.get("output"), item.get("result"), others])
    return Message(Role.TOOL, text, (), answered(item, place), optional(item, "name", place))


def _add_call(turn: Turn, kind: str, item: Json) -> None:
    call_id = as_text(item.get("call_id") or item.get("id"))
    if kind in _NAMED_CALLS:
        if not isinstance(item.get("name"), str):
            turn.unknown(kind, item)
            return
        namespace = item.get("server_label" if kind == "mcp_approval_request" else "namespace")
        name = tool_name(as_text(namespace), as_text(item["name"]))
        arguments = as_text(item.get(_NAMED_CALLS[kind]))
        turn.calls.append(Call(call_id, name, arguments, freeform=kind == "custom_tool_call"))
    elif not _provider_ran(kind, item):
        action = _action(kind, item)
        if isinstance(action, dict) and action:
            turn.calls.append(Call(call_id, kind.removesuffix("_call"), as_text(action)))
        else:
            turn.unknown(kind, item)


def _action(kind: str, item: Json) -> object:
    if key := _BUILT_IN_CALLS[kind]:
        return item.get(key)
    if kind != "computer_call":
        return {k: v for k, v in without(item, *_BOOKKEEPING).items() if v is not None}
    if item.get("actions"):
        # With both fields, clients differ on which they run.
        both = {"action": item["action"]} if item.get("action") else {}
        return {"actions": item["actions"], **both}
    return item.get("action")


def _provider_ran(kind: str, item: Json) -> bool:
    if kind == "shell_call":
        return _in_container(item)
    return kind.startswith(("tool_search", "video_")) and item.get("execution") == "server"


def _in_container(shell: Json) -> bool:
    return type_of(shell.get("environment")).startswith("container")
