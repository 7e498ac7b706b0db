"""The two changes that zt makes to a Chat Completions request."""

from collections.abc import Callable
from itertools import takewhile

from zt.jsontext import Json
from zt.wire.api import Screened
from zt.wire.content import with_anchor
from zt.wire.screening import Screen
from zt.wire.shapes import type_of, without

_AGENT_RUN = ("", "function", "custom")


def anchored(body: Json, anchor: str, *, append: bool) -> Json:
    """Merged into a system message, because some chat templates refuse a second one."""
    messages = list(body["messages"])
    leading = list(takewhile(lambda one: one["role"] in ("system", "developer"), messages))
    if leading:
        n = len(leading) - 1 if append else 0
        content = with_anchor(leading[n].get("content"), anchor, append=append)
        messages[n] = {**leading[n], "content": content}
    else:
        messages.insert(0, {"role": "system", "content": anchor})
    return {**body, "messages": messages}


def screened(body: Json, named: Callable[[str], bool]) -> Screened:
    screen = Screen(named)
    if body.get("web_search_options") is not None and not screen.admits("web_search"):
        body = without(body, "web_search_options")
    if body.get("mcp_servers") and not screen.admits("mcp"):
        body = without(body, "mcp_servers")
    tools = body.get("tools") or []
    kept = [tool for tool in tools if type_of(tool) in _AGENT_RUN or screen.admits(type_of(tool))]
    if len(kept) < len(tools):
        body = {**body, "tools": kept}
        chosen = type_of(body.get("tool_choice"))
        if not kept:
            body = without(body, "tools", "tool_choice", "parallel_tool_calls")
        elif chosen not in (*_AGENT_RUN, "allowed_tools", *map(type_of, kept)):
            body = without(body, "tool_choice")
    return Screened(body, screen.removed)
