"""Putting a prompt to one model, over any of the APIs that zt serves.

No request asks for structured output, which many models lack. The verdict is read from the text.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from zt import jsontext
from zt.errors import BrokenReply, TooLarge
from zt.jsontext import Json
from zt.judge.prompt import Prompt
from zt.proxies import proxy_for

if TYPE_CHECKING:
    import aiohttp

MAX_TOKENS = 512
#: For a model that spends the usual number on reasoning, before it answers.
REASONING_TOKENS = 4_096
_MAX_BYTES = 256 * 1024
#: Agents choose their models' names, so only this many are remembered.
_MAX_MODELS = 256


@dataclass(frozen=True, slots=True)
class Endpoint:
    #: The name of one of `zt.wire.APIS`.
    api: str
    url: str = field(repr=False)
    model: str
    headers: dict[str, str] = field(repr=False, compare=False)


class Failed(Exception):
    """An HTTP error. Its body may quote the request or the key, so only the status is kept."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


class Caller:
    """Use it from one event loop, and close it there."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        #: The parameters that each model last took.
        self._parameters: dict[Endpoint, Json] = {}

    async def ask(self, endpoint: Endpoint, prompt: Prompt) -> str:
        """The model's answer. A parameter that does not suit it costs one retry, and only once."""
        from zt.wire import APIS

        api = next(api for api in APIS if api.name == endpoint.api)
        limits, usual = api.token_limits, {"temperature": 0.0, api.token_limits[0]: MAX_TOKENS}
        parameters = self._parameters.get(endpoint) or usual
        while True:
            request = api.question(endpoint.model, prompt.instructions, prompt.evidence, parameters)
            status, body = await self._post(endpoint, request)
            if status in (400, 422) and (others := _instead(limits, parameters, body)):
                parameters = others
                continue
            if status != 200:
                raise Failed(status)
            try:
                reply = jsontext.loads(body)
            except ValueError:
                raise BrokenReply("the judge's answer is not JSON") from None
            ran_out = isinstance(reply, dict) and api.ran_out(reply)
            if again := ran_out and MAX_TOKENS in parameters.values():
                parameters = parameters | {k: REASONING_TOKENS for k in parameters if k in limits}
            if len(self._parameters) >= _MAX_MODELS:
                self._parameters.clear()
            self._parameters[endpoint] = parameters
            if not again:
                return api.read_reply(reply).text

    async def _post(self, endpoint: Endpoint, request: Json) -> tuple[int, bytes]:
        import aiohttp  # slow to import, and of no use to a command that asks no judge

        # The caller bounds both the time and the number of calls.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        async with self._session.post(
            endpoint.url,
            json=request,
            headers={"user-agent": "zt", **endpoint.headers},
            proxy=proxy_for(endpoint.url),
            allow_redirects=False,
        ) as response:
            body = b""
            async for chunk in response.content.iter_any():
                if len(body := body + chunk) > _MAX_BYTES:
                    raise TooLarge("the judge's answer is too long")
            return response.status, body

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _instead(limits: tuple[str, ...], parameters: Json, error: bytes) -> Json | None:
    """The parameters to try next, if the error names one that the request can do without."""
    # Reasoning models take no temperature, and some know the limit by another name.
    names = {"temperature": None, **dict(pairwise(limits))}
    rejected = {name: other for name, other in names.items() if name.encode() in error.lower()}
    others = {new: v for name, v in parameters.items() if (new := rejected.get(name, name))}
    return others if others != parameters else None
