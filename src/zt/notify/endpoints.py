"""The policy's channels, joined with the variables that hold their URLs and secrets."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from yarl import URL

from zt.errors import BadInput
from zt.policy import Policy
from zt.policy.channels import BUILT_IN_CHANNELS, Channel

_BASE64_SECRET = "whsec_"


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    channel: Channel
    url: URL = field(repr=False)
    #: Empty if there is none.
    secret: bytes = field(repr=False)

    @property
    def has_buttons(self) -> bool:
        return self.channel.type == "slack" and bool(self.secret)


@dataclass(frozen=True, slots=True)
class Endpoints:
    ready: Mapping[str, Endpoint]
    #: Why each other channel cannot be used.
    unready: Mapping[str, str]
    #: Those that the policy defines or names.
    in_use: tuple[str, ...]

    @classmethod
    def of(cls, policy: Policy, environment: Mapping[str, str]) -> Self:
        ready, unready = {}, {}
        for name, channel in (BUILT_IN_CHANNELS | policy.channels).items():
            try:
                url = url_from(channel.url_env, environment)
                ready[name] = Endpoint(name, channel, url, _secret(channel, environment))
            except BadInput as error:
                unready[name] = str(error)
        named = [section.intent_monitoring.notify_channel for section in policy.sections().values()]
        return cls(ready, unready, tuple(dict.fromkeys(filter(None, [*named, *policy.channels]))))

    def warning(self, name: str) -> str | None:
        if name in self.unready:
            return f"{self.unready[name]}, so nothing can be sent"
        channel = self.ready[name].channel
        if channel.secret_env and not self.ready[name].secret:
            loss = "have no buttons" if channel.type == "slack" else "are not signed"
            return f"{channel.secret_env} is not set, so messages {loss}"
        return None


def url_from(variable: str, environment: Mapping[str, str]) -> URL:
    """An error names the variable, and never quotes it."""
    if not (text := environment.get(variable, "").strip()):
        raise BadInput(f"{variable} is not set")
    if not (url := web_url(text)):
        raise BadInput(f"{variable} is not a URL that starts with http:// or https://")
    return url


def web_url(text: str) -> URL | None:
    try:
        url = URL(text, encoded=text.isascii())
        usable = url.scheme in ("http", "https") and url.host and url.port
    except ValueError:
        return None
    return url if usable and text.isprintable() and " " not in text else None


def _secret(channel: Channel, environment: Mapping[str, str]) -> bytes:
    text = environment.get(channel.secret_env or "", "").strip()
    if channel.type == "slack" or not text.startswith(_BASE64_SECRET):
        return text.encode(errors="surrogateescape")
    digits = text.removeprefix(_BASE64_SECRET).rstrip("=")
    try:
        return b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise BadInput(f"{channel.secret_env} is not base64 after its {_BASE64_SECRET}") from None
