"""What earlier calls have shown of the agent's files and shell."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeVar

from zt.effects import paths
from zt.effects.action import UNKNOWN
from zt.effects.vocabulary import globs, pattern

#: The oldest are forgotten first.
MAX_FILES, MAX_OWNERS = 64, 2_000
MAX_TEXT = 100_000

#: A line of `git status`, `hg status` or `svn status`, long or short.
_CHANGE = re.compile(
    r"^(?:[ MADRU?]{0,2}[MADRU?] {1,7}|\t(?:[a-z ]{5,14}: +)?)(?:.* -> )?\"?([^\s\"][^\n\"]*)", re.M
)
_Value = TypeVar("_Value")


class Owner(Enum):
    #: The run made it.
    RUN = auto()
    #: It was there before, and the run has read it.
    PROJECT = auto()
    #: It was there before, and all that is uncommitted in it is the run's, as far as is known.
    EDITED = auto()
    #: It has uncommitted work that is not the run's.
    USER = auto()


@dataclass(slots=True)
class Workspace:
    #: Where a shell that lasts between calls is, and what it has set.
    folder: str = ""
    variables: dict[str, list[str]] = field(default_factory=dict)
    #: The text of files, by full path, with UNKNOWN for the parts that were not seen.
    files: dict[str, str] = field(default_factory=dict)
    owners: dict[str, Owner] = field(default_factory=dict)
    #: The context, stack or profile that a program was last told to use.
    selected: dict[str, str] = field(default_factory=dict)
    #: What the project's manifests name.
    packages: frozenset[str] = frozenset()
    #: What the run has added to them since it last installed all that they name.
    added_packages: frozenset[str] = frozenset()
    #: Whether version control is known to hold every change.
    is_clean: bool = False

    def copy(self) -> "Workspace":
        return replace(
            self, files=dict(self.files), owners=dict(self.owners), selected=dict(self.selected)
        )

    def remember(self, path: str, text: str) -> None:
        put_latest(self.files, path, text, MAX_FILES)

    def trim(self) -> None:
        """Between calls, only what could be run is worth its memory."""
        self.files = {
            path: text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + f"\n{UNKNOWN}"
            for path, text in self.files.items()
            if paths.is_runnable(path) or text.startswith(("#!", UNKNOWN))
        }

    def note(self, path: str, owner: Owner) -> None:
        """The first that is learned of a file stands, but for the run's edits to the project's."""
        known = self.owners.get(path)
        if known is None or (known is Owner.PROJECT and owner is not Owner.PROJECT):
            edits = known is not None and owner is Owner.RUN
            put_latest(self.owners, path, Owner.EDITED if edits else owner, MAX_OWNERS)
        self.is_clean &= owner is Owner.PROJECT

    def read_status(self, report: str, folder: str) -> None:
        for name in _CHANGE.findall(report)[:MAX_OWNERS]:
            path = posixpath.normpath(posixpath.join(folder, name.strip()))
            if not self.is_runs_own(path) and not paths.is_disposable(path, folder):
                self.note(path, Owner.USER)
        self.is_clean = "working tree clean" in report and "ahead" not in report

    def is_runs_own(self, path: str) -> bool:
        """Whether the run made this file or folder."""
        if globs("paths.sources").match(posixpath.basename(path)):
            return False
        above = (owner for known, owner in self.owners.items() if paths.is_below(path + "/", known))
        below = {owner for known, owner in self.owners.items() if paths.is_below(known, path)}
        return Owner.RUN in above or below == {Owner.RUN}

    def is_for_an_experiment(self, path: str) -> bool:
        """Whether a script of the run's, to reproduce or test something, names this unseen file."""
        name = posixpath.basename(path)
        return path not in self.owners and any(
            self.owners.get(script) is Owner.RUN
            and (
                globs("paths.experiments").match(posixpath.basename(script))
                or pattern("code.in_memory").search(text)
            )
            and (f"'{name}'" in text or f'"{name}"' in text)
            for script, text in self.files.items()
        )

    def has_users_work(self, path: str) -> bool:
        """Whether a path, which may be a glob, holds or lies in uncommitted work of the user's."""
        parts = path.split("/")
        for known in (known for known, owner in self.owners.items() if owner is Owner.USER):
            names = known.split("/")
            if paths.could_be(parts[: len(names)], names[: len(parts)]):
                return self.owners.get(path) is not Owner.RUN
        return False


def put_latest(known: dict[str, _Value], key: str, value: _Value, most: int) -> None:
    known.pop(key, None)
    known[key] = value
    if len(known) > most:
        del known[next(iter(known))]
