"""Carrying messages between the client and the server, through the guard.

Ids and versions are left as they are, so the two sides negotiate with each other.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio
from anyio.abc import TaskGroup
from mcp import types
from mcp.shared import inbound
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from zt.errors import Unavailable, ZtError
from zt.jsontext import Json
from zt.mcp.guard import CLIENT_NOTIFICATIONS, SERVER_NOTIFICATIONS, SERVER_REQUESTS, Guard, meta_of
from zt.mcp.servers import Streams

_GONE = anyio.BrokenResourceError, anyio.ClosedResourceError
#: How long the last answers get to reach the client once the server has stopped.
_PARTING_S = 10


@dataclass(slots=True)
class _Pending:
    """A client's request that has not been answered."""

    request: JSONRPCRequest
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    #: None until the request has gone to the server, which cannot answer it before.
    reply: asyncio.Future[JSONRPCResponse | JSONRPCError] | None = None
    #: Progress reports sent during a hold. The server's own must carry on above them.
    pulses: int = 0

    @property
    def progress_token(self) -> object:
        return meta_of(self.request.params or {}).get("progressToken")


def _error(request: JSONRPCRequest, code: int, message: str) -> JSONRPCError:
    error = types.ErrorData(code=code, message=message)
    return JSONRPCError(jsonrpc="2.0", id=request.id, error=error)


class Relay:
    def __init__(self, guard: Guard, client: Streams, server: Streams) -> None:
        self._guard = guard
        self._from_client, self._client = client
        self._from_server, self._server = server
        #: By id as text, because some servers answer 1 with "1".
        self._pending: dict[str, _Pending] = {}
        #: What `initialize` settled on, in the revisions that have it.
        self._version: str | None = None

    async def run(self) -> None:
        """Until the client leaves, which drops its waiting calls. Raises if the server does."""
        async with self._client, anyio.create_task_group() as tasks:
            tasks.start_soon(self._hear_server)
            await self._hear_client(tasks)
            tasks.cancel_scope.cancel()

    async def _hear_client(self, tasks: TaskGroup) -> None:
        async for item in self._from_client:
            if isinstance(item, Exception):
                continue  # The transport has answered it.
            match message := item.message:
                case JSONRPCRequest() if str(message.id) in self._pending:
                    await self._tell(_error(message, types.INVALID_REQUEST, "This id is in use."))
                case JSONRPCRequest():
                    self._pending[str(message.id)] = pending = _Pending(message)
                    tasks.start_soon(self._answer, pending)
                case JSONRPCNotification(method=method) if method not in CLIENT_NOTIFICATIONS:
                    pass
                case JSONRPCNotification(method="notifications/cancelled", params=params):
                    if cancelled := self._pending.get(str((params or {}).get("requestId"))):
                        cancelled.scope.cancel()
                        if cancelled.reply:
                            await self._send(message)
                case _:
                    await self._send(message)

    async def _hear_server(self) -> None:
        async for item in self._from_server:
            if isinstance(item, Exception):
                continue
            match message := item.message:
                case JSONRPCRequest():
                    if message.method in SERVER_REQUESTS and await self._passes(message):
                        await self._tell(message)
                    else:
                        refusal = "zt does not relay this request."
                        await self._send(_error(message, types.INVALID_REQUEST, refusal))
                case JSONRPCNotification():
                    if message.method in SERVER_NOTIFICATIONS and await self._passes(message):
                        await self._tell(self._above_pulses(message))
                case _:
                    pending = self._pending.get(str(message.id))
                    if pending and pending.reply and not pending.reply.done():
                        pending.reply.set_result(message)
        await self._part()
        raise Unavailable("the MCP server has stopped")

    async def _part(self) -> None:
        for pending in self._pending.values():
            if not (pending.reply and pending.reply.done()):
                pending.scope.cancel()
        with anyio.move_on_after(_PARTING_S):
            while self._pending:  # noqa: ASYNC110
                await anyio.sleep(0.05)

    async def _passes(self, message: JSONRPCRequest | JSONRPCNotification) -> bool:
        try:
            return await self._guard.passes(message.params)
        except ZtError:
            return False

    async def _answer(self, pending: _Pending) -> None:
        request = pending.request
        forward, pulse = partial(self._forward, pending), partial(self._pulse, pending)
        with pending.scope:
            try:
                result = await self._guard.answer(
                    request.method, request.params or {}, forward, pulse
                )
            except MCPError as failure:
                await self._tell(JSONRPCError(jsonrpc="2.0", id=request.id, error=failure.error))
            else:
                await self._tell(JSONRPCResponse(jsonrpc="2.0", id=request.id, result=result))
        del self._pending[str(request.id)]

    async def _forward(self, pending: _Pending, params: Json) -> Json:
        request = pending.request
        pending.reply = asyncio.get_running_loop().create_future()
        await self._send(request.model_copy(update={"params": params}) if params else request)
        reply = await pending.reply
        if isinstance(reply, JSONRPCError):
            raise MCPError.from_error_data(reply.error)
        if request.method == "initialize":
            self._version = str(reply.result.get("protocolVersion"))
        return reply.result

    async def _pulse(self, pending: _Pending) -> None:
        if (token := pending.progress_token) is not None:
            params = {"progressToken": token, "progress": pending.pulses}
            pending.pulses += 1
            await self._tell(
                JSONRPCNotification(
                    jsonrpc="2.0",
                    method="notifications/progress",
                    params=params | {"message": "Awaiting approval"},
                )
            )

    def _above_pulses(self, message: JSONRPCNotification) -> JSONRPCNotification:
        params = message.params or {}
        for pending in self._pending.values():
            if pending.pulses and pending.progress_token == params.get("progressToken"):
                counts = [
                    k for k in ("progress", "total") if isinstance(params.get(k), int | float)
                ]
                raised = {key: params[key] + pending.pulses for key in counts}
                return message.model_copy(update={"params": params | raised})
        return message

    async def _tell(self, message: types.JSONRPCMessage) -> None:
        with suppress(*_GONE):
            await self._client.send(SessionMessage(message))

    async def _send(self, message: types.JSONRPCMessage) -> None:
        headers = {k: inbound.encode_header_value(v) for k, v in self._headers(message).items()}
        if isinstance(message, JSONRPCRequest) and inbound.MCP_METHOD_HEADER in headers:
            headers |= self._argument_headers(message)
        with suppress(*_GONE):
            await self._server.send(SessionMessage(message, ClientMessageMetadata(headers=headers)))

    def _headers(self, message: types.JSONRPCMessage) -> dict[str, str]:
        """What Streamable HTTP repeats from the body. The stdio transport ignores them."""
        if isinstance(message, JSONRPCRequest):
            params = message.params or {}
            if version := meta_of(params).get(types.PROTOCOL_VERSION_META_KEY):
                name = params.get(inbound.NAME_BEARING_METHODS.get(message.method, ""))
                return {
                    inbound.MCP_PROTOCOL_VERSION_HEADER: str(version),
                    inbound.MCP_METHOD_HEADER: message.method,
                    **({inbound.MCP_NAME_HEADER: name} if isinstance(name, str) else {}),
                }
        return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}

    def _argument_headers(self, request: JSONRPCRequest) -> dict[str, str]:
        if request.method != "tools/call" or not request.params:
            return {}
        schema = self._guard.tools.get(request.params["name"], {}).get("inputSchema")
        if inbound.find_invalid_x_mcp_header(schema):
            return {}
        wanted = inbound.x_mcp_header_map(schema)
        return inbound.mcp_param_headers(wanted, request.params.get("arguments") or {})
