"""The two changes that zt makes to a Gemini request."""

from collections.abc import Callable

from zt.jsontext import Json
from zt.wire.api import Screened
from zt.wire.gemini.spelling import camel_cased, each_object, lone_as_list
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
    body = camel_cased(body, "the request")
    system = body.get("systemInstruction") or {}
    parts = list(a_list(lone_as_list(system.get("parts")), "systemInstruction.parts"))
    parts.insert(len(parts) if append else 0, {"text": anchor})
    return {**body, "systemInstruction": {**system, "parts": parts}}


def screened(body: Json, named: Callable[[str], bool]) -> Screened:
    screen, tools = Screen(named), []
    for tool, place in each_object(body.get("tools"), "tools"):
        kept = {
            key: value
            for key, value in without(tool, "mcpServers").items()
            if value is not None and (key in _AGENT_RUN or screen.admits(_NAMES.get(key, key), key))
        }
        servers = [one for one, _ in each_object(tool.get("mcpServers"), place)]
        if servers := [one for one in servers if screen.admits("mcp", one.get("name"))]:
            kept["mcpServers"] = servers
        tools += [kept] if kept else []
    if not screen.removed:
        return Screened(body)
    body = (
        {**body, "tools": tools} if tools else without(body, "tools", "toolConfig", "tool_config")
    )
    return Screened(body, screen.removed)
