"""Blocking HTTP from the standard library, which loads in a fraction of aiohttp's time."""

import selectors
import time
from base64 import b64encode
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection, IncompleteRead
from urllib.parse import unquote, urlsplit

from zt.client.endpoint import IDLE_S, Endpoint, Request, Response
from zt.proxies import proxy_for


class Connections:
    """To one server. There is no cap, so a step that waits on a hold delays no other."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._server = endpoint, urlsplit(endpoint.url)
        self._proxy = urlsplit(proxy) if (proxy := proxy_for(endpoint.url)) else None
        self._login = {}
        if self._proxy and self._proxy.username:
            login = unquote(f"{self._proxy.username}:{self._proxy.password or ''}")
            self._login = {"proxy-authorization": f"Basic {b64encode(login.encode()).decode()}"}
        self._idle: deque[tuple[HTTPConnection, float]] = deque()

    def send(self, request: Request) -> Response:
        (whole,) = self.pieces(request, None)
        return whole

    def pieces(self, request: Request, size: int | None) -> Iterator[Response]:
        """The answer, `size` bytes at a time. An error comes whole."""
        if self._proxy and self._proxy.scheme != "http":
            # http.client cannot speak TLS to a proxy.
            from zt.client.aio import send_once

            yield send_once(self._endpoint, request)
            return
        target, headers = self._server.path + request.path, request.headers
        if self._proxy and self._server.scheme == "http":
            target, headers = self._endpoint.url + request.path, headers | self._login
        connection = None
        try:
            connection = self._reused() or self._connected(request.timeout_s)
            connection.sock.settimeout(request.timeout_s)
            with suppress(ConnectionError):  # A server may answer before it has read the body.
                connection.request(request.method, target, request.body, headers)
            answer = connection.getresponse()
            yield Response(answer.status, answer.read(size if answer.status == 200 else None))
            while more := answer.read(size):
                yield Response(answer.status, more)
            if answer.length:  # A read of a given size does not report this itself.
                raise IncompleteRead(b"", answer.length)
            if connection.sock:
                self._idle.append((connection, time.monotonic()))
            connection = None
        except (OSError, HTTPException, ValueError) as error:
            raise self._endpoint.unreachable(error) from None
        finally:
            if connection:
                connection.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _reused(self) -> HTTPConnection | None:
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                with selectors.DefaultSelector() as selector:
                    selector.register(connection.sock, selectors.EVENT_READ)
                    # An idle connection becomes readable when the server closes it.
                    if time.monotonic() - since < IDLE_S and not selector.select(0):
                        return connection
                connection.close()
        return None

    def _connected(self, timeout_s: float) -> HTTPConnection:
        secure = self._server.scheme == "https"
        server = self._server.hostname or "", self._server.port or (443 if secure else 80)
        first = (self._proxy.hostname or "", self._proxy.port or 80) if self._proxy else server
        connection = (HTTPSConnection if secure else HTTPConnection)(*first, timeout=timeout_s)
        if self._proxy and secure:
            connection.set_tunnel(*server, self._login)
        connection.connect()
        return connection
