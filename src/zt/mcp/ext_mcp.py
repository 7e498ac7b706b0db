"""The guard as agentgateway's ExtMcp service, which is shown a request and its answer apart."""

import asyncio
import signal
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, struct_pb2
from grpc_health.v1 import health, health_pb2_grpc
from mcp.shared.exceptions import MCPError

from zt import jsontext
from zt.client import AsyncRun
from zt.client.aio import conversations
from zt.client.endpoint import KEY_PREFIX, Endpoint
from zt.errors import BadInput, ZtError
from zt.jsontext import Json
from zt.mcp.guard import Guard, passed_on

_PACKAGE = "agentgateway.dev.ext_mcp"
_PERMISSION_DENIED, _INVALID = 1, 3
_MOST_BYTES = 64 * 1024 * 1024
_MOST_CONVERSATIONS = 1_000
#: A call that fails has no answer to check, so one is no longer awaited after this long.
_AWAITED_S = 600

#: The fields that zt uses, numbered from 1. A request and an answer have the same layout, and so
#: do their results.
_MESSAGES = {
    "Shown": ("repeated string servers", "string method", "Struct metadata", "bytes payload"),
    "Result": ("Pass unchanged", "bytes mutated", "Denial error"),
    "Pass": (),
    "Denial": ("int32 code", "string reason"),
}


def _message_types() -> tuple[Any, Any]:
    """Built here, since generated code would be tied to one release of protobuf."""
    struct, fields = struct_pb2.DESCRIPTOR, descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="zt.proto", dependency=[struct.name])
    for name, members in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, member in enumerate(members, 1):
            *repeated, kind, own_name = member.split()
            field = message.field.add(name=own_name, number=number)
            field.label = fields.LABEL_REPEATED if repeated else fields.LABEL_OPTIONAL
            if kind.islower():
                field.type = fields.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type_name = "google.protobuf.Struct" if kind == "Struct" else kind
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(struct.serialized_pb)
    types = message_factory.GetMessages([file], pool)
    return types["Shown"], types["Result"]


_Shown, _Result = _message_types()


class _Conversation:
    def __init__(self, run: AsyncRun, wait_s: float) -> None:
        self._guard = Guard(run, wait_s)
        #: By server: when each call that has had no answer was admitted, and its id and parameters.
        self._awaited: dict[str, list[tuple[float, str, Json]]] = {}

    async def request(self, method: str, servers: list[str], params: Json) -> Json:
        params = passed_on(method, params)
        if method == "tools/call":
            call_id = await self._guard.admit(params, _no_pulse)
            self._awaited_from(servers).append((time.monotonic(), call_id, params))
        return params

    async def response(self, method: str, servers: list[str], result: Json) -> Json:
        if method == "tools/call":
            call_id, params = self._answered(servers)
            return await self._guard.result(params, call_id, partial(_given, result))
        if method != "tools/list" or len(servers) < 2:
            return await self._guard.answer(method, {}, partial(_given, result), _no_pulse)
        # A merged list has the server in front of each name, and a call does not.
        own = [_without_server(tool, servers) for tool in result["tools"]]
        listed = {id(one): tool for one, tool in zip(own, result["tools"], strict=True)}
        kept = await self.response(method, [], result | {"tools": own})
        return kept | {"tools": [listed[id(one)] for one in kept["tools"]]}

    def _answered(self, servers: list[str]) -> tuple[str, Json]:
        """An answer names no call. If it could be either of two, it is credited to neither."""
        unknown: Json = {"name": f"the MCP server {' '.join(servers)}"}
        awaited = self._awaited_from(servers)
        if len(awaited) > 1:
            awaited[:] = [(admitted, "", unknown) for admitted, *_ in awaited]
        return awaited.pop(0)[1:] if awaited else ("", unknown)

    def _awaited_from(self, servers: list[str]) -> list[tuple[float, str, Json]]:
        awaited = self._awaited.setdefault(" ".join(servers), [])
        awaited[:] = [call for call in awaited if call[0] > time.monotonic() - _AWAITED_S]
        return awaited


def _without_server(tool: Json, servers: list[str]) -> Json:
    names = [tool["name"].removeprefix(f"{server}_") for server in servers]
    return tool | {"name": min(names, key=len)}


async def _given(result: Json, _: Json) -> Json:
    return result


async def _no_pulse() -> None:
    """ExtMcp has no way to say that a call is still waiting."""


async def _check(
    conversation: Callable[[Any], _Conversation],
    phase: Callable[[_Conversation, str, list[str], Json], Awaitable[Json]],
    shown: Any,
    _: object,
) -> Any:
    """Every failure is a denial, since the gateway can be set to let a failure through."""
    try:
        given = dict(jsontext.loads(shown.payload or b"{}", pairs=jsontext.unique_keys).items())
    except (ValueError, AttributeError):
        return _Result(error={"code": _INVALID, "reason": "zt could not read this as an object."})
    try:
        checked = await phase(conversation(shown), shown.method, list(shown.servers), given)
    except MCPError as error:
        reason = error.message
    except ZtError as error:
        reason = str(error)
    except Exception as error:
        reason = f"zt failed while checking this ({type(error).__name__})."
    else:
        if checked == given:
            return _Result(unchanged={})
        return _Result(mutated=jsontext.dumps(checked).encode())
    return _Result(error={"code": _PERMISSION_DENIED, "reason": reason})


async def serve(endpoint: Endpoint, address: str, wait_s: float) -> None:
    async with conversations(endpoint) as run_of:
        named = lru_cache(_MOST_CONVERSATIONS)(lambda name: _Conversation(run_of(name), wait_s))

        def conversation(shown: Any) -> _Conversation:
            if not endpoint.token.startswith(KEY_PREFIX):
                return named("")
            name = shown.metadata.fields["run"].string_value
            if not (name and name.isascii() and name.isprintable()):
                raise BadInput("zt needs the conversation's name, in ASCII, as the metadata `run`.")
            return named(name)

        phases = {"CheckRequest": _Conversation.request, "CheckResponse": _Conversation.response}
        handlers: Any = {
            name: grpc.unary_unary_rpc_method_handler(
                partial(_check, conversation, phase), _Shown.FromString, _Result.SerializeToString
            )
            for name, phase in phases.items()
        }
        server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(f"{_PACKAGE}.ExtMcp", handlers)],
            options=[("grpc.max_receive_message_length", _MOST_BYTES), ("grpc.so_reuseport", 0)],
        )
        health_pb2_grpc.add_HealthServicer_to_server(health.aio.HealthServicer(), server)
        try:
            port = server.add_insecure_port(address)
        except RuntimeError:
            raise BadInput(f"cannot listen on {address}. Try --listen HOST:PORT.") from None
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await server.start()
        print(f"zt is serving ExtMcp on {address.rpartition(':')[0]}:{port}", flush=True)
        await stopping.wait()
        await server.stop(wait_s + 1)
