"""Where requests go. The policy and the server's variables choose; the caller never does."""

import ipaddress
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from yarl import URL

from zt.errors import BadInput, Unsupported
from zt.policy import Policy, RunPolicy
from zt.policy.file import Provider
from zt.proxies import proxy_for
from zt.validation import validate
from zt.wire import FAMILIES
from zt.wire.api import Family

#: A shorter key is a placeholder for a local server, and may be an ordinary word.
_REAL_KEY = 12


@dataclass(frozen=True, slots=True)
class Upstream:
    #: The setting that gave the address, for messages.
    origin: str
    provider: Provider
    family: Family
    key: str = field(repr=False)
    proxy: str | None = field(repr=False)

    def url(self, path: str, model: object) -> URL:
        provider = self.provider
        path = self.family.path(provider, path, model)
        return _under(provider.base_url, path, provider.api_version)

    def masked(self, error: bytes) -> bytes:
        """A provider's error may quote the key that it was sent."""
        return (
            error.replace(self.key.encode(), b"[REDACTED]") if len(self.key) >= _REAL_KEY else error
        )

    def authentication(self) -> dict[str, str]:
        header = self.family.key_headers[self.provider.api]
        scheme = "Bearer " if header == "authorization" else ""
        return {header: scheme + self.key} if self.key else {}


class Providers:
    def __init__(self, policy: Policy, environment: Mapping[str, str]) -> None:
        self._named = {
            name: _upstream(f"providers.{name}", provider, environment)
            for name, provider in policy.providers.items()
        }
        self._defaults = {}
        for family in FAMILIES:
            url, key = family.url_variable, family.key_variable
            if environment.get(url) or environment.get(key):
                fields = {"api": family.name, "base_url": environment.get(url) or family.url}
                fields |= {"api_key_env": key} if environment.get(key) else {}
                self._defaults[family.name] = _upstream(
                    url, validate(Provider, fields, url), environment
                )

    def choose(self, policy: RunPolicy, family: str) -> Upstream:
        if not policy.provider:
            if upstream := self._defaults.get(family):
                return upstream
            wanted = next(one for one in FAMILIES if one.name == family)
            raise Unsupported(
                f"zt has no provider for this API. Start it with {wanted.key_variable} set, "
                f"and {wanted.url_variable} for a compatible server."
            )
        # Falling back to the default would send this agent's data where the policy did not.
        for name in policy.provider:
            if (upstream := self._named.get(name)) and upstream.family.name == family:
                return upstream
        raise Unsupported(f"The policy gives this agent no provider that speaks the {family} API.")

    def refuse_loops(self, host: str, port: int, public_url: str | None) -> None:
        for upstream in (*self._named.values(), *self._defaults.values()):
            url = URL(upstream.provider.base_url)
            public = public_url and f"{url}/".startswith(f"{URL(public_url)}".rstrip("/") + "/")
            if public or (url.port == port and _reaches(url.host or "", host)):
                raise BadInput(
                    f"{upstream.origin} points back at zt. Give zt the real provider's address, "
                    "and set zt's address only in the agent's environment."
                )


@lru_cache(maxsize=64)
def _under(base: str, path: str, version: str | None) -> URL:
    url = URL(base)
    url = url.with_path(url.raw_path.rstrip("/") + path, encoded=True, keep_query=True)
    return url.update_query({"api-version": version}) if version else url


def _upstream(origin: str, provider: Provider, environment: Mapping[str, str]) -> Upstream:
    key = environment.get(provider.api_key_env or "", "").strip()
    if provider.api_key_env and not (key and key.isascii() and key.isprintable()):
        raise BadInput(f"{origin}: set {provider.api_key_env} to the provider's key")
    family = next(family for family in FAMILIES if provider.api in family.key_headers)
    return Upstream(origin, provider, family, key, proxy_for(URL(provider.base_url)))


def _addresses(host: str) -> set[str]:
    try:
        return {str(info[4][0]) for info in socket.getaddrinfo(host, None)}
    except OSError:
        return set()


def _reaches(target: str, listening: str) -> bool:
    targets, own = _addresses(target), _addresses(listening)
    if any(ipaddress.ip_address(address).is_unspecified for address in own):
        return any(map(_is_local, targets))
    return bool(targets & own) or any(ipaddress.ip_address(a).is_unspecified for a in targets)


def _is_local(address: str) -> bool:
    """Only an address of this machine can be bound."""
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        try:
            probe.bind((address, 0))
        except OSError:
            return False
    return True
