"""The two changes that zt makes to a Messages request.

Both are the same on every turn, because the provider binds thinking blocks to what came before.
"""

from collections.abc import Callable

from zt.errors import Unsupported
from zt.jsontext import Json
from zt.wire.api import Screened
from zt.wire.content import with_anchor
from zt.wire.messages.claude_code import BILLING_HEADER
from zt.wire.messages.read import agent_runs
from zt.wire.screening import Screen
from zt.wire.shapes import members, type_of, without


def anchored(body: Json, anchor: str, *, append: bool) -> Json:
    if type_of(body.get("thread")) == "continue":
        # The thread has had the anchor since it began, and the provider refuses a second `system`.
        return body
    system = body.get("system")
    if isinstance(system, list) and system and system[0]["text"].startswith(BILLING_HEADER):
        part = {"type": "text", "text": anchor}
        return {**body, "system": [*system, part] if append else [system[0], part, *system[1:]]}
    return {**body, "system": with_anchor(system, anchor, append=append)}


def screened(body: Json, named: Callable[[str], bool]) -> Screened:
    screen = Screen(named)
    gone: list[object] = []

    def admitted(tool: Json) -> bool:
        if agent_runs(tool) or screen.admits(type_of(tool), tool.get("mcp_server_name")):
            return True
        gone.append(tool.get("name"))
        return False

    def stays(block: Json) -> bool:
        if any(not stays(change) for change in members(block.get("tool_changes"))):
            raise Unsupported(
                "A compaction block in messages declares a provider-run tool that the intent does "
                "not name. Add that tool to allowed_actions."
            )
        tool = block.get("tool")
        if block.get("type") not in ("tool_addition", "tool_removal") or not isinstance(tool, dict):
            return True
        if isinstance(tool.get("definition"), dict):
            return admitted(tool["definition"])
        if type_of(tool).startswith("mcp_"):
            return screen.admits("mcp", tool.get("server_name"))
        return tool.get("name") not in gone

    tools = [tool for tool in members(body.get("tools")) if admitted(tool)]
    servers = [s for s in members(body.get("mcp_servers")) if screen.admits("mcp", s.get("name"))]
    messages = [kept for one in body["messages"] if (kept := _with_blocks(one, stays))]
    if not screen.removed:
        return Screened(body)
    body = {**without(body, "tools", "mcp_servers"), "messages": messages}
    if tools:
        body["tools"] = [screen.reachable(tool) for tool in tools]
    if servers:
        body["mcp_servers"] = servers
    choice = body.get("tool_choice")
    if not tools or (type_of(choice) == "tool" and body["tool_choice"].get("name") in gone):
        body = without(body, "tool_choice")
    if "code_execution" in screen.removed:
        body = without(body, "container")
    return Screened(body, screen.removed)


def _with_blocks(message: Json, stays: Callable[[Json], bool]) -> Json | None:
    """The message with only the blocks that stay, or None if that empties it."""
    blocks = members(message.get("content"))
    kept = [block for block in blocks if stays(block)]
    if len(kept) == len(blocks):
        return message
    return {**message, "content": kept} if kept else None
