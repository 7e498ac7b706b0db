"""Removing the tools that a provider runs, which have finished before any reply can be held."""

import re
from collections.abc import Callable

from zt.jsontext import Json
from zt.wire.shapes import without

#: What may be recorded of a removed tool. Anything else is the agent's text.
_RECORDED = frozenset(
    {"web_search", "web_fetch", "file_search", "code_interpreter", "code_execution", "shell"}
    | {"image_generation", "mcp", "tool_search", "programmatic_tool_calling", "advisor", "clock"}
    | {"video_read", "x_search", "google_maps"}
)
_VERSION = re.compile(r"(_preview|_toolset|_tool_bm25|_tool_regex)?(_\d{4}_?\d\d_?\d\d)?$")


def unversioned(kind: str) -> str:
    """A built-in tool's type without its version: `web_search_20250305` is `web_search`."""
    return _VERSION.sub("", kind[:80], count=1)


class Screen:
    def __init__(self, named: Callable[[str], bool]) -> None:
        self._named = named
        self._removed: dict[str, None] = {}

    @property
    def removed(self) -> tuple[str, ...]:
        return tuple(self._removed)

    def admits(self, kind: str, *aliases: object) -> bool:
        """Whether the intent names this provider-run tool. If not, it is noted as removed."""
        name = unversioned(kind)
        names = (name, kind, *aliases)
        if any(isinstance(one, str) and one and self._named(one) for one in names):
            return True
        self._removed[name if name in _RECORDED else "other"] = None
        return False

    def reachable(self, tool: Json) -> Json:
        """A tool that was found or called through a removed one is offered directly instead."""
        if "tool_search" in self._removed:
            tool = without(tool, "defer_loading")
        if self._removed.keys() & {"code_execution", "programmatic_tool_calling"}:
            tool = without(tool, "allowed_callers")
        return tool
