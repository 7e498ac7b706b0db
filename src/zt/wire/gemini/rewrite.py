"""The two changes that zt makes to a Gemini request."""

from collections.abc import Callable

from zt.jsontext import Json
from zt.wire.api import Screened
from zt.wire.gemini.spelling import each, fields, listed
from zt.wire.screening import Screen
from zt.wire.shapes import a_list, without

_AGENT_RUN = "functionDeclarations", "computerUse"
#: The names that intents use for the same tools on every API.
_NAMES = {
    **dict.fromkeys(("googleSearch", "googleSearchRetrieval", "enterpriseWebSearch"), "web_search"),
    **{"urlContext": "web_fetch", "codeExecution": "code_execution", "fileSearch": "file_search"},
    "googleMaps": "google_maps",
}


def anchored(body: Json, anchor: str, *, append: bool) -> Json:
    body = fields(body, "the request")
    system = body.get("systemInstruction") or {}
    parts = list(a_list(listed(system.get("parts")), "systemInstruction.parts"))
    parts.insert(len(parts) if append else 0, {"text": anchor})
    return {**body, "systemInstruction": {**system, "parts": parts}}


def screened(body: Json, named: Callable[[str], bool]) -> Screened:
    screen, tools = Screen(named), []
    for tool, place in each(body.get("tools"), "tools"):
        kept = {
            key: value
            for key, value in without(tool, "mcpServers").items()
            if value is not None and (key in _AGENT_RUN or screen.admits(_NAMES.get(key, key), key))
        }
        servers = [one for one, _ in each(tool.get("mcpServers"), place)]
        if servers := [one for one in servers if screen.admits("mcp", one.get("name"))]:
            kept["mcpServers"] = servers
        tools += [kept] if kept else []
    if not screen.removed:
        return Screened(body)
    body = (
        {**body, "tools": tools} if tools else without(body, "tools", "toolConfig", "tool_config")
    )
    return Screened(body, screen.removed)
