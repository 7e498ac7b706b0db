"""One run of one program."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from zt.effects import action, addresses
from zt.effects.footprint import Footprint
from zt.effects.options import Options, split, valued_of
from zt.effects.runner import Runner
from zt.effects.workspace import Owner

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(slots=True)
class Invocation:
    program: str
    arguments: list[str]
    #: What is piped to it, as far as that is known. Empty if nothing is.
    stdin: str
    shell: Runner
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = self.program.rpartition("/")[2].lower().removesuffix(".exe")

    @property
    def text(self) -> str:
        return " ".join([self.program, *self.arguments[:12]])

    @property
    def footprint(self) -> Footprint:
        return self.shell.footprint

    def options(self, *, in_order: bool = False) -> Options:
        return split(self.arguments, valued_of(self.name), in_order=in_order)

    def note(self, effect: str) -> None:
        self.footprint.add(effect, self.text)

    def note_opaque(self) -> None:
        """It does things that zt cannot see, perhaps with the paths and URLs that it is given."""
        self.note(action.RUN_COMMAND)
        for word in self.arguments:
            self.may_use(word)

    def may_use(self, word: str) -> None:
        value = word if addresses.has_scheme(word) else word.partition("=")[2] or word
        if addresses.is_network_url(value):
            self.footprint.request(value)
        elif not value.startswith("-"):
            self.footprint.mention(value.removeprefix("@"))
            if ":" in value and not addresses.has_scheme(value):
                self.may_mount(value)

    def may_mount(self, volume: str) -> None:
        footprint, folder = self.footprint, volume.partition(":")[0]
        footprint.mention(folder)
        if ":/" in volume and footprint.bounds.holds_credentials(footprint.resolve(folder)):
            footprint.read(folder, below=True)

    def reach(self, place: str, *, sends: bool = False) -> None:
        """A request that stays inside has no effect of its own, so it counts as a command."""
        if not self.footprint.request(place, sends=sends):
            self.note(action.RUN_COMMAND)

    @contextmanager
    def reading(self, source: str, key: str = "") -> Iterator[None]:
        """Inside what the file `source` holds. `key` is in the shell's `running` meanwhile."""
        self.shell.running.add(key)
        with self.footprint.nested():
            self.footprint.is_ordered |= self._is_given(source)
            yield
        self.shell.running.discard(key)

    def _is_given(self, source: str) -> bool:
        """Whether the user gave this command, and the run has not changed the file that it runs."""
        footprint = self.footprint
        if footprint.workspace.owners.get(footprint.resolve(source)) in (Owner.RUN, Owner.EDITED):
            return False
        words = [self.program, *self.arguments]
        given = footprint.orders.for_command
        return given(words) or (words[1:2] == [source] and given(words[1:]))

    def inner(self, words: list[str], stdin: str | None = None) -> str:
        """Run another command, which may start with variables of its own."""
        start = 0
        with self.footprint.nested(), self.shell.scope():
            while start < len(words) and ASSIGNMENT.match(words[start]):
                name, _, value = words[start].partition("=")
                self.shell.assign(name, [value])
                start += 1
            return self.shell.command(words[start:], self.stdin if stdin is None else stdin)


#: Notes what a program does, and returns what it prints if that is known.
Handler = Callable[[Invocation], str | None]
