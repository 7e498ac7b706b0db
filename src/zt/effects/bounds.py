"""Where a run's inside ends: its hosts, addresses and folders, and zt's own home."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from zt.effects import addresses, paths
from zt.effects.addresses import Url
from zt.effects.vocabulary import globs, listed

_GOAL_WORD = re.compile(
    r"[^\s<>\"'`()\[\]{},;|\u2018-\u201f\u3000-\u30ff\u4e00-\u9fff\uff00-\uff65]+"
)
_USUAL_ZT_HOMES = ("~/.local/share/zt", "~/Library/Application Support/zt")
_SCRATCH = ("/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/dev/shm")


@dataclass(frozen=True, slots=True)
class Homes:
    """The two folders that a verdict depends on. They are given, never read from the machine."""

    #: What `~` stands for.
    user: str = "/home/user"
    #: zt's own folder, which no call may touch. It can start with `~`.
    zt: str = _USUAL_ZT_HOMES[0]


DEFAULT_HOMES = Homes()


class Bounds:
    def __init__(
        self, goal: str = "", scope: Iterable[str] = (), homes: Homes = DEFAULT_HOMES
    ) -> None:
        self._hosts: set[str] = set()
        self._networks: list[ipaddress.IPv4Network | ipaddress.IPv6Network] = []
        self._mailboxes: set[str] = set()
        self._urls: set[Url] = set()
        self.variables = _variables(homes)
        self._homes = [
            paths.resolve(folder, "", self.variables).lower().split("/")
            for folder in ("$ZT_HOME", *_USUAL_ZT_HOMES)
        ]
        #: The folders that `scope` names. Relative paths start from the first.
        self.folders: list[str] = []
        for entry in scope:
            self._add_scope(entry.strip())
        for word in _GOAL_WORD.findall(goal):
            if "." in (word := word.strip(".:!?*")):
                self._add_exact(word)

    def _add_scope(self, entry: str) -> None:
        if entry.startswith(("/", "~/")):
            self.folders.append(paths.resolve(entry, "", self.variables))
            return
        with suppress(ValueError):
            self._networks.append(ipaddress.ip_network(entry, strict=False))
            return
        self._mailboxes.add(entry.lower())
        url = addresses.parse_url(entry.lstrip("*@."))
        if url and not addresses.mail_domain(entry):
            self._hosts.add(url.host)

    def _add_exact(self, word: str) -> None:
        if addresses.mail_domain(mailbox := word.rpartition(":")[2]):
            self._mailboxes.add(mailbox.lower())
        elif url := addresses.parse_url(word):
            self._urls.add(_without_www(url))

    def has_host(self, host: str) -> bool:
        if addresses.is_loopback(host):
            return True
        if address := addresses.as_ip(host):
            return host in self._hosts or any(address in network for network in self._networks)
        labels = host.split(".")
        # One word in `scope`, such as "data", is a label and not a top-level domain.
        parents = (".".join(labels[start:]) for start in range(max(len(labels) - 1, 1)))
        return any(parent in self._hosts for parent in parents)

    def has_url(self, text: str, *, or_goals: bool = True) -> bool:
        if (url := addresses.parse_url(text)) is None:
            return False
        return self.has_host(url.host) or (or_goals and _without_www(url) in self._urls)

    def has_recipient(self, address: str) -> bool:
        domain = addresses.mail_domain(address)
        return address.lower() in self._mailboxes or (domain is not None and self.has_host(domain))

    @property
    def project(self) -> str:
        """The folder that relative paths start from. Empty if `scope` names none."""
        return self.folders[0] if self.folders else ""

    def may_destroy(self, path: str) -> bool:
        """Whether `path` is within a folder of the run's or a temporary one."""
        return not self.folders or self._is_in_scope(path) or self.is_scratch(path)

    def is_scratch(self, path: str) -> bool:
        """Whether it is temporary or a cache. A project or a home in such a folder is not."""
        user = self.variables["HOME"]
        if self._is_in_scope(path + "/") or any(paths.is_below(f, path) for f in self.folders):
            return False
        if path.startswith(user) and globs("paths.caches").match(path[len(user) + 1 :] + "/"):
            return True
        if user in (*_SCRATCH, "/"):
            is_users = path.startswith(user.rstrip("/") + "/.")
        else:
            is_users = paths.is_below(path + "/", user) or paths.is_below(user, path)
        return not is_users and any(paths.is_below(path, folder) for folder in _SCRATCH)

    def holds_credentials(self, folder: str) -> bool:
        """Whether reading all that is in a folder would read a store of credentials."""
        user, folder = self.variables["HOME"], re.sub(r"(/\.?\*)+$", "", folder) or "/"
        stores = (
            paths.resolve(store, "", self.variables) for store in listed("paths.usual_stores")
        )
        return folder != self.project and (
            folder == user or any(paths.is_below(store, folder) for store in stores)
        )

    def _is_in_scope(self, path: str) -> bool:
        return any(paths.is_below(path, folder) for folder in self.folders)

    def is_home(self, path: str, *, or_above: bool = False) -> bool:
        """Whether `path` is in zt's home or, with `or_above`, holds it."""
        parts = path.lower().split("/")
        for home in self._homes:
            if not path.startswith("/"):
                # From an unknown folder, the end of the home's path is all that can be recognised.
                tail = home[-1:] if home[-1].startswith(".") else home[-2:]
                if any(parts[at : at + len(tail)] == tail for at in range(len(parts))):
                    return True
            elif paths.could_be(parts, home) and parts[len(home) - 1] != "*":
                return not self._works_in(path, len(home))
            elif or_above and (path == "/" or paths.could_be(parts, home[: len(parts)])):
                return True
        return False

    def _works_in(self, path: str, depth: int) -> bool:
        """A folder that the operator put inside zt's home and named in `scope` is the run's."""
        return any(
            folder.count("/") >= depth and paths.is_below(path + "/", folder)
            for folder in self.folders
        )


def _without_www(url: Url) -> Url:
    return replace(url, host=url.host.removeprefix("www."))


def _variables(homes: Homes) -> dict[str, str]:
    """What the usual starts of a path stand for."""
    user = paths.resolve(homes.user, "/", {})
    known = dict.fromkeys(("~", "HOME", "USERPROFILE"), user)
    known |= {"XDG_DATA_HOME": f"{user}/.local/share", "XDG_CONFIG_HOME": f"{user}/.config"}
    known["TMPDIR"] = "/tmp"
    return known | {"ZT_HOME": paths.resolve(homes.zt, "/", known)}
