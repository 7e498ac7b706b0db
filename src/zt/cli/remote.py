"""A server's operator API, as the commands use it."""

import os
from collections.abc import Iterator
from typing import Any, Self

from zt.client.connections import Connections
from zt.client.endpoint import Endpoint
from zt.jsontext import Json


class Remote:
    def __init__(self, url: str, token: str) -> None:
        self._endpoint = Endpoint.at(url, token)
        self._connections = Connections(self._endpoint)
        self.url = self._endpoint.url

    @classmethod
    def from_environment(cls) -> Self:
        found = Endpoint.for_operator(os.environ)
        return cls(found.url, found.token)

    def get(self, *path: str, **query: Any) -> Json:
        return self._send(path, query=query)

    def post(self, *path: str, body: Json | None = None, **query: Any) -> Json:
        return self._send(path, body=body or {}, query=query)

    def export(self, run: str) -> Iterator[bytes]:
        request = self._endpoint.request("api", "runs", run, "export")
        for piece in self._connections.pieces(request, 2**20):
            yield self._endpoint.accepted(piece).body

    def _send(self, path: tuple[str, ...], **parts: Any) -> Json:
        request = self._endpoint.request("api", *path, **parts)
        return self._endpoint.read(self._connections.send(request))
