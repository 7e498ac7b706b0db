"""The guard as a process that speaks MCP on its standard input and output."""

import os
import signal
import sys

import anyio
from mcp.server.stdio import stdio_server

from zt.client import attach_async
from zt.client.endpoint import Endpoint
from zt.errors import ZtError
from zt.mcp.guard import Guard
from zt.mcp.relay import Relay
from zt.mcp.servers import Transport


class _Input(anyio.AsyncFile[str]):
    async def readline(self) -> str:
        # Otherwise the guard could not exit, once its server has, until the client spoke again.
        return await anyio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


def serve(endpoint: Endpoint, server: Transport, wait_s: float) -> None:
    try:
        anyio.run(_serve, endpoint, server, wait_s)
    except* ZtError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def _serve(endpoint: Endpoint, server: Transport, wait_s: float) -> None:
    # Not sys.stdin: Python aborts on exit if a thread is still reading that.
    lines = os.fdopen(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_stop_on_signal, tasks.cancel_scope)
        async with (
            attach_async(endpoint.url, endpoint.token) as run,
            server as server_streams,
            stdio_server(_Input(lines)) as client_streams,
        ):
            await Relay(Guard(run, wait_s), client_streams, server_streams).run()
        tasks.cancel_scope.cancel()


async def _stop_on_signal(scope: anyio.CancelScope) -> None:
    """The server is in a process group of its own, so only an orderly exit stops it."""
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async for _ in signals:
            scope.cancel()
