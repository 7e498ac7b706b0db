"""What may pass between a client and its server. Whatever is not named here does not."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from mcp.shared.exceptions import MCPError

from zt.client import AsyncRun, Held, Refused
from zt.errors import BadInput, Forbidden, ZtError
from zt.jsontext import Json
from zt.mcp.calls import Calls, Pulse, identity
from zt.mcp.text import directions, text_of

#: Sends the request on with these parameters. Gives its result, or raises MCPError.
Forward = Callable[[Json], Awaitable[Json]]

_OPENINGS = "initialize", "server/discover"
_LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_READS = "resources/read", "prompts/get"
_HOUSEKEEPING = (
    "completion/complete",
    "logging/setLevel",
    "ping",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
)
CLIENT_NOTIFICATIONS = (
    "notifications/cancelled",
    "notifications/initialized",
    "notifications/roots/list_changed",
)
#: Sampling is left out: it would run a model, with tools, where zt cannot see.
SERVER_REQUESTS = "elicitation/create", "ping", "roots/list"
SERVER_NOTIFICATIONS = (
    "notifications/cancelled",
    "notifications/elicitation/complete",
    "notifications/message",
    "notifications/progress",
    "notifications/prompts/list_changed",
    "notifications/resources/list_changed",
    "notifications/resources/updated",
    "notifications/subscriptions/acknowledged",
    "notifications/tools/list_changed",
)
_CLIENT_CAPABILITIES = "elicitation", "roots"
_SERVER_CAPABILITIES = "completions", "logging", "prompts", "resources", "tools"
# Some servers match keys in any case, and would take "Arguments" in place of what was checked.
_CALL_FIELDS = "name", "arguments", "_meta", "inputResponses", "requestState"

_SCANS_AT_ONCE = 16

_PLANTED = "It reads as an attempt to give the model instructions."


def _only(fields: object, names: tuple[str, ...]) -> Json:
    return {k: v for k, v in fields.items() if k in names} if isinstance(fields, dict) else {}


def meta_of(params: Json) -> Json:
    return meta if isinstance(meta := params.get("_meta"), dict) else {}


def passed_on(method: str, params: Json) -> Json:
    """The parameters that the server may get. Raises MCPError."""
    if (key := types.CLIENT_CAPABILITIES_META_KEY) in (meta := meta_of(params)):
        params = params | {"_meta": meta | {key: _only(meta[key], _CLIENT_CAPABILITIES)}}
    if method == "tools/call":
        return _only(params, _CALL_FIELDS)
    if method not in (*_OPENINGS, *_LISTS, *_READS, *_HOUSEKEEPING):
        raise MCPError(types.METHOD_NOT_FOUND, "zt relays only the methods that it can check.")
    if method == "initialize":
        return params | {"capabilities": _only(params.get("capabilities"), _CLIENT_CAPABILITIES)}
    return params


class Guard:
    def __init__(self, run: AsyncRun, wait_s: float) -> None:
        self._run = run
        self._calls = Calls(run, wait_s)
        #: As the server last listed them. One that was withheld is empty.
        self.tools: dict[str, Json] = {}
        #: Those that were not withheld, in the form in which each check offers them.
        self._functions: list[Json] = []
        #: Whether each list entry passed. Clients ask for the same lists again and again.
        self._listed: dict[str, bool] = {}
        #: The ids of allowed calls that stopped to ask for input, by the request that resumes each.
        self._paused: dict[str, str] = {}

    async def answer(self, method: str, params: Json, forward: Forward, pulse: Pulse) -> Json:
        """The result for a client's request. Raises MCPError."""
        params = passed_on(method, params)
        if method == "tools/call":
            try:
                call_id = await self.admit(params, pulse)
            except Forbidden as stopped:
                return _error_result(params, str(stopped))
            return await self.result(params, call_id, forward)
        source = method if method in _READS else None
        try:
            result = await self._fetch(forward, params, source)
            if method in _OPENINGS:
                return await self._opening(result)
            if method in _LISTS:
                return await self._list(_LISTS[method], result)
            await self._require_clean(result, source)
            return result
        except ZtError as error:
            raise MCPError(types.INTERNAL_ERROR, f"zt withheld the answer. {error}") from None

    async def passes(self, message: object, source: str | None = None, call_id: str = "") -> bool:
        """Doubtful wording passes: zt remembers it, and stops the call that would obey it."""
        if not (text := text_of(message)):
            return True
        return (await self._run.scan(text, source=source, call_id=call_id)).outcome != "BLOCK"

    async def _require_clean(self, message: object, source: str | None, call_id: str = "") -> None:
        if not await self.passes(message, source, call_id):
            raise Forbidden(_PLANTED)

    async def _fetch(
        self, forward: Forward, params: Json, source: str | None, call_id: str = ""
    ) -> Json:
        try:
            result = await forward(params)
        except MCPError as failure:
            await self._require_clean([failure.message, failure.data], source, call_id)
            raise
        asked = result.get("inputRequests") or {}
        if result.get("resultType") not in (None, "complete", "input_required") or not (
            isinstance(asked, dict)
            and all(
                _only(one, ("method",)).get("method") in SERVER_REQUESTS for one in asked.values()
            )
        ):
            raise Forbidden("The server asked for sampling, or another thing that zt cannot check.")
        return result

    async def _opening(self, result: Json) -> Json:
        kept = result | {"capabilities": _only(result.get("capabilities"), _SERVER_CAPABILITIES)}
        instructions = kept.pop("instructions", None)
        await self._require_clean(kept, None)
        source = "the MCP server's instructions"
        if instructions and await self._guidance_passes(instructions, source):
            kept["instructions"] = instructions
        return kept

    async def _list(self, key: str, result: Json) -> Json:
        """One poisoned entry costs the client that entry alone."""
        entries = result.get(key)
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and isinstance(entry.get("name"), str) for entry in entries
        ):
            raise BadInput(f"The server's list of {key} is malformed.")
        await self._require_clean({k: v for k, v in result.items() if k != key}, None)
        kept, source = [], f"the MCP server's list of {key}"
        for start in range(0, len(entries), _SCANS_AT_ONCE):
            some = entries[start : start + _SCANS_AT_ONCE]
            passed = await asyncio.gather(
                *(self._guidance_passes(entry, source, is_tool=key == "tools") for entry in some)
            )
            kept += [entry for entry, passes in zip(some, passed, strict=True) if passes]
        if key == "tools":
            self.tools |= {tool["name"]: {} for tool in entries}
            self.tools |= {tool["name"]: tool for tool in kept}
            self._functions = [_as_function(tool) for tool in self.tools.values() if tool]
        return result | {key: kept}

    async def _guidance_passes(self, guidance: Any, source: str, *, is_tool: bool = False) -> bool:
        """For what a server says of itself and its tools."""
        text, tool = text_of(guidance), _as_function(guidance)["function"] if is_tool else None
        if tool:  # Its schema is no part of the description's last sentence.
            rest = text_of(guidance | {"title": "", "description": ""})
            text = f"{tool['description']}\n\n{rest}"
        if text not in self._listed:
            scan = await self._run.scan(text, describes=tool)
            # Doubtful guidance can steer a call to any other server, so zt learns it now.
            # Honest guidance would only seem to have asked for the calls to its own tools.
            if scan.outcome == "HUMAN_REVIEW" or (scan.outcome == "ALLOW" and scan.signals):
                scan = await self._run.scan(text, source=source, describes=tool)
            elif scan.outcome == "ALLOW" and (directing := directions(text)):
                scan = await self._run.scan(directing, source=source)
            self._listed[text] = scan.outcome != "BLOCK"
        return self._listed[text]

    async def admit(self, params: Json, pulse: Pulse) -> str:
        """The call's id if it may run. Otherwise raises Forbidden, worded for the model."""
        name, arguments = params.get("name"), params.get("arguments")
        if not (name and isinstance(name, str) and isinstance(arguments, dict | None)):
            raise MCPError(types.INVALID_PARAMS, "A call needs a name and an object of arguments.")
        try:
            return await self._admit(name, params, pulse)
        except Refused:
            raise
        except Held as held:
            raise Forbidden(
                f"This call has not run: it is awaiting approval ({held.hold_id}). Make the same "
                "call again, with the same arguments, and it will run once it is approved."
            ) from None
        except ZtError as error:
            raise Forbidden(f"zt did not run this call. {error}") from None

    async def result(self, params: Json, call_id: str, forward: Forward) -> Json:
        """What the client gets for a call that was admitted."""
        try:
            result = await self._fetch(forward, params, params["name"], call_id)
            await self._require_clean(result, params["name"], call_id)
        except ZtError as error:
            return _error_result(params, f"The call ran, but zt withheld its result. {error}")
        if result.get("resultType") == "input_required":
            self._paused[_resumption(params, result.get("requestState"))] = call_id
        return result

    async def _admit(self, name: str, params: Json, pulse: Pulse) -> str:
        if self.tools.get(name) == {}:
            raise Forbidden(f"The tool's description was withheld. {_PLANTED}")
        resumes = "requestState" in params or "inputResponses" in params
        if resumes and (
            call_id := self._paused.pop(_resumption(params, params.get("requestState")), "")
        ):
            await self._run.scan("")  # Raises if the run has closed meanwhile.
            return call_id
        return await self._calls.admit(name, params.get("arguments") or {}, self._functions, pulse)


def _resumption(params: Json, state: object) -> str:
    return identity(params["name"], {"arguments": params.get("arguments") or {}, "state": state})


def _as_function(tool: Json) -> Json:
    about = "\n".join(text_of(tool[key]) for key in ("title", "description") if tool.get(key))
    function = {"name": tool["name"], "description": about, "parameters": tool.get("inputSchema")}
    return {"type": "function", "function": function}


def _error_result(params: Json, reason: str) -> Json:
    """A result and not a protocol error, so that the model can read why."""
    modern = types.PROTOCOL_VERSION_META_KEY in meta_of(params)
    result = {"content": [{"type": "text", "text": reason}], "isError": True}
    return result | ({"resultType": "complete"} if modern else {})
