"""The two changes that zt makes to a Responses request."""

from collections.abc import Callable
from itertools import takewhile

from zt.jsontext import Json
from zt.wire.api import Screened
from zt.wire.content import with_anchor
from zt.wire.responses.items import built_in_name
from zt.wire.responses.read import DECLARING
from zt.wire.screening import Screen, unversioned
from zt.wire.shapes import members, type_of, without


def anchored(body: Json, anchor: str, *, append: bool) -> Json:
    """In `instructions`, which the provider does not carry over, so the model sees it once."""
    given = members(body.get("input"))
    if append and body.get("store") is False:
        # Here the system prompt goes on in `input`, and nothing is carried over either.
        leading = list(takewhile(lambda one: one.get("role") in ("system", "developer"), given))
        if leading and type_of(last := leading[-1]) in ("", "message"):
            content = with_anchor(last.get("content"), anchor, append=True, kind="input_text")
            given[len(leading) - 1] = {**last, "content": content}
            return {**body, "input": given}
    return {**body, "instructions": with_anchor(body.get("instructions"), anchor, append=append)}


def screened(body: Json, named: Callable[[str], bool]) -> Screened:
    screen = Screen(named)
    declaring = [item for item in members(body.get("input")) if type_of(item) in DECLARING]
    # A first pass finds what is removed, which decides how the other tools are offered.
    offered = [tool for holder in (body, *declaring) for tool in _kept(holder, screen)]
    if not screen.removed:
        return Screened(body)
    body = _with_kept(body, screen)
    if declaring:
        body["input"] = [
            _with_kept(item, screen) if type_of(item) in DECLARING else item
            for item in body["input"]
        ]
    choice = body.get("tool_choice")
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        allowed = [tool for tool in members(choice.get("tools")) if _is_offered(tool, offered)]
        body["tool_choice"] = {**choice, "tools": allowed} if allowed else "none"
    if not offered or (isinstance(choice, dict) and not _is_offered(choice, offered)):
        body = without(body, "tool_choice")
    return Screened(body, screen.removed)


def _with_kept(holder: Json, screen: Screen) -> Json:
    return {**holder, "tools": _kept(holder, screen)} if holder.get("tools") else dict(holder)


def _kept(holder: Json, screen: Screen) -> list[Json]:
    kept = []
    for tool in members(holder.get("tools")):
        kind = type_of(tool)
        if kind == "namespace":
            if inner := _kept(tool, screen):
                kept.append({**tool, "tools": inner})
        elif _is_checked(kind, tool) or screen.admits(kind, _label(kind, tool)):
            kept.append(screen.reachable(tool))
    return kept


def _is_checked(kind: str, tool: Json) -> bool:
    """Whether each call of this tool comes through zt before it runs."""
    if kind == "mcp":
        return tool.get("require_approval") == "always"
    return kind in ("function", "custom") or built_in_name(tool) is not None


def _label(kind: str, tool: Json) -> object:
    return tool.get("server_label") if kind == "mcp" else None


def _is_offered(choice: Json, offered: list[Json]) -> bool:
    kind = unversioned(type_of(choice))
    return kind in ("function", "custom", "allowed_tools", "computer", "computer_use") or any(
        (unversioned(type_of(tool)), _label(kind, tool)) == (kind, _label(kind, choice))
        for tool in offered
    )
