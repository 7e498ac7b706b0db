"""A server's operator API, as the commands use it."""

import os
from typing import Any, Self

import httpx

from zt.client.endpoint import NO_ANSWER, Endpoint
from zt.jsontext import Json


class Remote:
    def __init__(self, url: str, token: str) -> None:
        self._endpoint = Endpoint.at(url, token)
        self._client = httpx.Client(**self._endpoint.client_options())
        self.url = self._endpoint.url

    @classmethod
    def from_environment(cls) -> Self:
        found = Endpoint.for_operator(os.environ)
        return cls(found.url, found.token)

    def get(self, *path: str, **query: Any) -> Json:
        given = {name: value for name, value in query.items() if value is not None}
        return self._endpoint.read(self._send(path, query=given))

    def post(self, *path: str, body: Json | None = None) -> Json:
        return self._endpoint.read(self._send(path, body=body or {}))

    def text(self, *path: str) -> str:
        return self._endpoint.accepted(self._send(path)).text

    def _send(self, path: tuple[str, ...], **parts: Any) -> httpx.Response:
        try:
            return self._client.send(self._endpoint.request("api", *path, **parts))
        except NO_ANSWER as error:
            raise self._endpoint.unreachable(error) from None
