"""Finding a zt server and a token for it, and reading its answers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self
from urllib.parse import quote, urlencode, urlsplit

from zt import errors, jsontext
from zt.client.stops import Ended, Halted, Rejected
from zt.errors import BadInput, Unavailable, ZtError
from zt.jsontext import Json

if TYPE_CHECKING:
    from zt.home import Home

RUN_TOKEN_PREFIX = "zt_run_"
KEY_PREFIX = "zt_key_"
TIMEOUT_S = 60
#: How long an unused connection is kept. Few proxies close one sooner.
IDLE_S = 5

#: Where `zt run` leaves the run token and the server's address.
_PROVIDER_VARIABLES = {
    "ANTHROPIC_API_KEY": "ANTHROPIC_BASE_URL",
    "ANTHROPIC_AUTH_TOKEN": "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY": "OPENAI_BASE_URL",
    "GEMINI_API_KEY": "GOOGLE_GEMINI_BASE_URL",
}

_BY_CODE: dict[str, type[ZtError]] = {
    kind.code: kind
    for kind in (
        Ended,
        Halted,
        Rejected,
        errors.BadInput,
        errors.Conflict,
        errors.Forbidden,
        errors.NotFound,
        errors.TooLarge,
        errors.TooMany,
        errors.Unauthenticated,
        errors.Unavailable,
        errors.Unsupported,
    )
}


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    #: Encoded, with its query.
    path: str
    headers: dict[str, str] = field(repr=False)
    body: bytes | None = field(repr=False)
    timeout_s: float


class Response(NamedTuple):
    status: int
    body: bytes


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    token: str = field(repr=False)
    #: With a standing key, the name of the conversation.
    conversation: str = ""

    @classmethod
    def at(cls, url: str, token: str) -> Self:
        url, token = url.strip().rstrip("/").removesuffix("/v1"), token.strip()
        if not (token.isascii() and token.isprintable()):
            raise BadInput("ZT_TOKEN holds characters that no token has. Copy it again.")
        if not is_http(url):
            raise BadInput("ZT_URL should look like http://127.0.0.1:9001")
        return cls(url, token)

    @classmethod
    def for_operator(
        cls, environment: Mapping[str, str], url: str | None = None, token: str | None = None
    ) -> Self:
        """The server at ZT_URL, or else the `zt serve` that runs from the same home."""
        url = url or _server_url(environment)
        if not (token := token or environment.get("ZT_TOKEN")):
            home = _home(environment)
            if not home.token_file.exists():
                raise BadInput(f"set ZT_TOKEN: there is no operator token in {home.path}")
            token = home.operator_token()
        return cls.at(url, token)

    @classmethod
    def for_run(
        cls, environment: Mapping[str, str], url: str | None = None, token: str | None = None
    ) -> Self:
        """Takes a run token and no other, since the agent can read whatever its tools hold."""
        if not (token := token or environment.get("ZT_RUN_TOKEN")):
            places = {"ZT_TOKEN": "ZT_URL", **_PROVIDER_VARIABLES}
            name = next((name for name in places if _is_run_token(environment.get(name))), None)
            if name is None:
                raise BadInput(
                    "there is no run token. Set ZT_URL, and ZT_RUN_TOKEN to the token that "
                    "`zt intent declare` prints. Under `zt run`, pass OPENAI_BASE_URL and "
                    "OPENAI_API_KEY on to this process."
                )
            token, url = environment[name], url or environment.get(places[name])
        if not _is_run_token(token):
            raise BadInput(
                f"this needs a run token, which starts with {RUN_TOKEN_PREFIX}. "
                "`zt intent declare` prints one."
            )
        return cls.at(url or _server_url(environment), token)

    def request(
        self,
        *path: str,
        body: Json | None = None,
        query: Json | None = None,
        timeout_s: float = TIMEOUT_S,
    ) -> Request:
        """A POST if there is a body, and otherwise a GET."""
        given = _query_string(query or {})
        return Request(
            "GET" if body is None else "POST",
            "".join(f"/{quote(part, safe='', errors='replace')}" for part in path)
            + (given and f"?{given}"),
            {
                "authorization": f"Bearer {self.token}",
                "content-type": "application/json",
                "user-agent": "zt",
                **({"x-zt-run": self.conversation} if self.conversation else {}),
            },
            None if body is None else jsontext.dumps(body).encode(),
            timeout_s,
        )

    def accepted(self, response: Response) -> Response:
        """Raises the error that the server reported, if it reported one."""
        if 200 <= response.status < 300:
            return response
        reported = self._json(response).get("error")
        if not isinstance(reported, dict):
            raise self.not_zt(response)
        error = _BY_CODE.get(str(reported.get("code")), ZtError)(reported.get("message"))
        error.status = response.status
        raise error

    def read(self, response: Response, *needed: str) -> Json:
        answer = self._json(self.accepted(response))
        if not answer.keys() >= set(needed):
            raise self.not_zt(response)
        return answer

    def unreachable(self, error: Exception) -> Unavailable:
        return Unavailable(
            f"cannot reach {self.url} ({type(error).__name__}). Is `zt serve` running there?"
        )

    def not_zt(self, response: Response) -> Unavailable:
        return Unavailable(f"{self.url} answered {response.status}, and not as zt does.")

    def _json(self, response: Response) -> Json:
        try:
            return dict(jsontext.loads(response.body))
        except (ValueError, TypeError):
            raise self.not_zt(response) from None


def _query_string(query: Json) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return urlencode({k: str(v).lower() if isinstance(v, bool) else v for k, v in given.items()})


def is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _is_run_token(token: str | None) -> bool:
    return (token or "").strip().startswith(RUN_TOKEN_PREFIX)


def _home(environment: Mapping[str, str]) -> "Home":
    from zt.home import Home  # slow to import, and needed only beside a local server

    return Home.from_environment(environment)


def _server_url(environment: Mapping[str, str]) -> str:
    if url := environment.get("ZT_URL"):
        return url
    home = _home(environment)
    for file in (home.url_file, home.hook_url_file):
        with suppress(OSError):
            if url := file.read_text():
                return url
    raise Unavailable("no server is running. Start `zt serve`, or set ZT_URL.")
