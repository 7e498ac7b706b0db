"""The response to one request, kept alive while the reply is fetched, assessed or held.

Headers wait as long as they safely can, because until then a failure is a plain HTTP error,
which every client raises.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from zt.errors import ZtError
from zt.jsontext import Json
from zt.policy.file import Server
from zt.server.http import error_response
from zt.server.upstream import ProviderHttpError
from zt.wire.failures import ProviderError, error_body
from zt.wire.relay import ProviderStreamError, Relay

T = TypeVar("T")

#: Watching takes two tasks, which a quick step is spared. Until then a hang-up goes unseen.
_UNWATCHED_S = 0.1


class Responder:
    def __init__(self, scope: Scope, receive: Receive, send: Send, settings: Server) -> None:
        self._asgi = scope, receive, send
        self._send = send
        self._settings = settings
        self._begun = False
        self._early: list[bytes] = []
        #: Set when the watcher has something to do before the next keep-alive.
        self._wake = asyncio.Event()
        self._worker: asyncio.Task[Any] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._writing = self._finished = False
        #: Why the work was cancelled.
        self._broken: Exception | None = None
        #: When the next keep-alive goes out.
        self._due = 0.0
        #: The run that it waits for.
        self.run_id = ""
        #: Set for a streamed request.
        self.relay: Relay | None = None
        self.error_body: Callable[[ZtError], Json] = error_body
        self.headers: list[tuple[str, str]] = []

    def send_early(self, frames: bytes) -> None:
        """Live text, which goes out while the reply is still coming."""
        if frames:
            self._early.append(frames)
            self.watch()
            self._wake.set()

    async def wait_for(self, work: Awaitable[T], run_id: str) -> T:
        """The result of `work`, which is cancelled if the agent hangs up or its run closes."""
        self.run_id = run_id
        worker = self._worker = asyncio.current_task()
        assert worker
        settings = self._settings
        quiet_s = settings.keep_alive_s if self.relay else settings.header_wait_s
        self._due = time.monotonic() + quiet_s
        timer = worker.get_loop().call_later(min(_UNWATCHED_S, quiet_s), self.watch)
        try:
            return await work
        except asyncio.CancelledError:
            self._early.clear()  # Nothing more is to go out, whole or not.
            self._writing = False
            if self._broken and not worker.uncancel():
                raise self._broken from None
            raise
        finally:
            self._worker = None
            timer.cancel()
            # What the watcher has begun to write must not be lost.
            if self._watcher and self._writing:
                await self._watcher
            elif self._watcher:
                self._watcher.cancel()
            await self._write_early()

    def watch(self) -> None:
        """From now on send live text and keep-alives, and watch for a hang-up."""
        self._watcher = self._watcher or asyncio.create_task(self._watch())

    @property
    def is_slow(self) -> bool:
        return self._watcher is not None

    def break_off(self, error: Exception) -> None:
        """Cancel the work, so that `wait_for` raises `error`."""
        if self._worker and not self._broken:
            self._broken = error
            self._worker.cancel()

    async def finish(self, body: bytes) -> None:
        await self._write(body, more=False)
        self._finished = True

    async def respond(self, response: Response) -> None:
        await response(*self._asgi)

    async def fail(self, error: ZtError) -> None:
        if self._finished:
            return
        if isinstance(error, ProviderStreamError):
            await self.finish(error.frames)
        elif not self._begun:
            await self.respond(error_response(error, self.error_body))
        elif self.relay:
            await self.finish(self.relay.fail(error))
        # After a 200 and spaces, clients would take an error body for a reply. Leaving the body
        # unfinished breaks the connection, and their retry then gets the real error.

    async def pass_on(self, error: ProviderHttpError) -> None:
        incoming = error.incoming
        if self._begun:
            await self.fail(ProviderError(incoming.status, incoming.body or b""))
        else:
            headers = dict(incoming.headers)
            await self.respond(
                Response(incoming.body, incoming.status, headers, incoming.content_type)
            )

    async def _watch(self) -> None:
        try:
            await self._until_gone()
            self.break_off(ClientDisconnect())
        except Exception as error:
            self.break_off(error)

    async def _until_gone(self) -> None:
        gone = asyncio.ensure_future(self._asgi[1]())
        gone.add_done_callback(lambda _: self._wake.set())
        try:
            while self._worker and not gone.done():
                if self._early:
                    await self._write_early()
                elif (left := self._due - time.monotonic()) <= 0:
                    await self._write(self.relay.keep_alive() if self.relay else b" ")
                    self._due = time.monotonic() + self._settings.keep_alive_s
                else:
                    self._wake.clear()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(left):
                            await self._wake.wait()
        finally:
            gone.cancel()

    async def _write_early(self) -> None:
        if self._early:
            frames, self._early = b"".join(self._early), []
            await self._write(frames)

    async def _write(self, data: bytes, *, more: bool = True) -> None:
        self._writing = True
        if not self._begun:
            self._begun = True
            headers = [
                *self.headers,
                ("content-type", "text/event-stream" if self.relay else "application/json"),
                ("cache-control", "no-store"),
                # nginx would otherwise hold the keep-alives back.
                ("x-accel-buffering", "no") if more else ("content-length", str(len(data))),
            ]
            encoded = [(name.encode(), value.encode()) for name, value in headers]
            await self._send({"type": "http.response.start", "status": 200, "headers": encoded})
        await self._send({"type": "http.response.body", "body": data, "more_body": more})
        self._writing = False
