"""The line back to the agent, kept alive while its reply is fetched, assessed or held.

Headers wait as long as they safely can, because until then a refusal is a plain HTTP error,
which every client raises.
"""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from zt import jsontext
from zt.errors import BrokenReply, ZtError
from zt.policy.file import Server
from zt.server.http import error_response
from zt.server.upstream import ProviderRefusal
from zt.wire.api import ProviderStreamError, Relay

T = TypeVar("T")


class Line:
    def __init__(self, scope: Scope, receive: Receive, send: Send, settings: Server) -> None:
        self._asgi = scope, receive, send
        self._send = send
        self._settings = settings
        self._begun = False
        self._early: list[bytes] = []
        self._stirred: asyncio.Future[None] | None = None
        #: Set for a streamed request.
        self.relay: Relay | None = None
        self.headers: list[tuple[str, str]] = []

    def send_early(self, frames: bytes) -> None:
        """Live text, which goes out while the reply is still coming."""
        if frames:
            self._early.append(frames)
            self._stir()

    async def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """The result of `work`, which is cancelled if the agent hangs up."""
        loop = asyncio.get_running_loop()
        task, gone = loop.create_task(work), asyncio.ensure_future(self._asgi[1]())
        task.add_done_callback(self._stir)
        gone.add_done_callback(self._stir)
        every = self._settings.keep_alive_s
        due = time.monotonic() + (every if self.relay else self._settings.header_wait_s)
        try:
            while True:
                if self._early:
                    frames, self._early = b"".join(self._early), []
                    await self._write(frames)
                elif task.done():
                    return task.result()
                elif gone.done():
                    raise ClientDisconnect
                elif (left := due - time.monotonic()) <= 0:
                    await self._write(self.relay.keep_alive() if self.relay else b" ")
                    due = time.monotonic() + every
                else:
                    self._stirred = loop.create_future()
                    timer = loop.call_later(left, self._stir)
                    await self._stirred
                    timer.cancel()
        finally:
            task.cancel()
            gone.cancel()

    async def finish(self, body: bytes) -> None:
        await self._write(body, more=False)

    async def respond(self, response: Response) -> None:
        await response(*self._asgi)

    async def fail(self, error: ZtError) -> None:
        if isinstance(error, ProviderStreamError):
            await self.finish(error.frames)
        elif not self._begun:
            await self.respond(error_response(error))
        elif self.relay:
            await self.finish(self.relay.fail(error))
        # After a 200 and spaces, clients would take an error body for a reply. Leaving the body
        # unfinished breaks the connection, and their retry then gets the real error.

    async def relay_refusal(self, refusal: ProviderRefusal) -> None:
        incoming = refusal.incoming
        if self._begun:
            await self.fail(
                BrokenReply(f"The provider answered {incoming.status}: {_said(refusal)}")
            )
        else:
            headers = dict(incoming.headers)
            await self.respond(
                Response(incoming.body, incoming.status, headers, incoming.content_type)
            )

    def _stir(self, _: object = None) -> None:
        if self._stirred and not self._stirred.done():
            self._stirred.set_result(None)

    async def _write(self, data: bytes, *, more: bool = True) -> None:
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


def _said(refusal: ProviderRefusal) -> str:
    try:
        return str(jsontext.loads(refusal.incoming.body or b"")["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return "it gave no message."
