"""A server's operator API, as the commands use it."""

import os
from typing import Any, Self
from urllib.parse import quote

import httpx

from zt import jsontext
from zt.errors import BadInput, Unavailable, ZtError
from zt.home import Home
from zt.jsontext import Json
from zt.validation import read_text


class Remote:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/").removesuffix("/v1")
        if not (token.isascii() and token.isprintable()):
            raise BadInput("ZT_TOKEN holds characters that no token has. Copy it again.")
        try:
            loopback = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")
        except httpx.InvalidURL:
            loopback = False
        if not self.url.startswith(("http://", "https://")):
            raise BadInput("ZT_URL should look like http://127.0.0.1:9001")
        headers = {"authorization": f"Bearer {token}"}
        self._client = httpx.Client(headers=headers, timeout=60, trust_env=not loopback)

    @classmethod
    def from_environment(cls) -> Self:
        """The server at ZT_URL, or else the `zt serve` that runs from the same home."""
        home = Home.from_environment(os.environ)
        url, token = os.environ.get("ZT_URL"), os.environ.get("ZT_TOKEN")
        if not url and not home.url_file.exists():
            raise Unavailable("no server is running. Start `zt serve`, or set ZT_URL.")
        if not token and not home.token_file.exists():
            raise BadInput(f"set ZT_TOKEN: there is no operator token in {home.path}")
        return cls(
            (url or read_text(home.url_file)).strip(), (token or home.operator_token()).strip()
        )

    def get(self, *path: str, **query: Any) -> Json:
        given = {name: value for name, value in query.items() if value is not None}
        return self._json(self._send("GET", path, params=given))

    def post(self, *path: str, body: Json | None = None) -> Json:
        return self._json(self._send("POST", path, content=jsontext.dumps(body or {})))

    def text(self, *path: str) -> str:
        return self._send("GET", path).text

    def _send(self, method: str, path: tuple[str, ...], **options: Any) -> httpx.Response:
        url = "/".join(
            [self.url, "api", *(quote(part, safe="", errors="replace") for part in path)]
        )
        try:
            response = self._client.request(method, url, **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(
                f"cannot reach {self.url} ({type(error).__name__}). Is `zt serve` running there?"
            ) from None
        if response.is_success:
            return response
        reported = self._json(response).get("error")
        if not isinstance(reported, dict):
            raise self._not_zt(response)
        refusal = (BadInput if response.status_code == 400 else ZtError)(reported.get("message"))
        refusal.status = response.status_code
        raise refusal

    def _json(self, response: httpx.Response) -> Json:
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise self._not_zt(response) from None

    def _not_zt(self, response: httpx.Response) -> Unavailable:
        return Unavailable(f"{self.url} answered {response.status_code}, and not as zt does.")
