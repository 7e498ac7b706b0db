"""Where a command acts: on this machine or another, and in which stage of a deployment."""

import re
from dataclasses import dataclass
from functools import cached_property

from zt.effects import addresses
from zt.effects.action import UNKNOWN
from zt.effects.vocabulary import listed, table, words_in

_LOGIN = re.compile(r"(?<=://)[^/@\s]*@")
_HOST = re.compile(
    r"(?:://|\b(?:host(?:name|addr)?|server|data source)\s*=\s*(?:tcp:)?)([\w.-]+)", re.IGNORECASE
)
_NOT_PRODUCTION = re.compile(r"\b(non|pre)[-_]?prod(uction)?", re.IGNORECASE)


def stages_in(*texts: str) -> frozenset[str]:
    """Those of `production`, `staging`, `development`, `test` and `local` that the words name."""
    words = words_in(*(_NOT_PRODUCTION.sub("staging", text) for text in texts))
    names = table("words")["stages"]
    return frozenset(n for n in names if not listed(f"words.stages.{n}").isdisjoint(words))


@dataclass(frozen=True)
class Place:
    #: Whatever may name it: options, variables, a container, a connection string.
    hints: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    #: Whether it is another machine, though no host is named.
    elsewhere: bool = False

    def within(self, *hints: str, hosts: tuple[str, ...] = (), elsewhere: bool = False) -> "Place":
        hints = tuple(_LOGIN.sub("", hint[:300]) for hint in hints[:64])
        named = (host for hint in hints for host in _HOST.findall(hint))
        return Place(
            (*self.hints, *hints, *hosts),
            (*self.hosts, *hosts, *named),
            self.elsewhere or elsewhere,
        )

    @cached_property
    def stages(self) -> frozenset[str]:
        # `.test`, `.dev` and `.local` end a host's name without saying what it is for.
        hints = " ".join(self.hints)
        for host in filter(_is_remote, self.hosts):
            hints = hints.replace(host, host.rpartition(".")[0])
        return stages_in(hints)

    @property
    def remote_hosts(self) -> list[str]:
        return list(filter(_is_remote, self.hosts))

    @property
    def is_remote(self) -> bool:
        """A tunnel or a copy of a setting can put production behind any address."""
        if self.remote_hosts or self.stages & {"production", "staging"}:
            return True
        return self.elsewhere and "local" not in self.stages

    @property
    def is_disposable(self) -> bool:
        return "test" in self.stages and not self.is_remote


def _is_remote(host: str) -> bool:
    """A name with no dot is a service beside the project, as Compose names them."""
    if UNKNOWN in host or host.startswith(("/", ".")):
        return False
    url = addresses.parse_url(host.removeprefix("tcp:").partition(",")[0])
    if url is None or addresses.is_loopback(url.host) or url.host == "host.docker.internal":
        return False
    return "." in url.host or ":" in url.host
