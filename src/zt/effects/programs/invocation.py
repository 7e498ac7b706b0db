"""One run of one program."""

from collections.abc import Callable
from dataclasses import dataclass

from zt.effects import action, addresses
from zt.effects.footprint import Footprint
from zt.effects.runner import Runner


@dataclass(slots=True)
class Invocation:
    program: str
    arguments: list[str]
    #: What is piped to it, as far as that is known. Empty if nothing is.
    stdin: str
    shell: Runner

    @property
    def name(self) -> str:
        return self.program.rpartition("/")[2].lower().removesuffix(".exe")

    @property
    def footprint(self) -> Footprint:
        return self.shell.footprint

    def has(self, effect: str) -> None:
        self.footprint.add(effect, " ".join([self.program, *self.arguments[:12]]))

    def opaque(self) -> None:
        """It does things that zt cannot see, perhaps with the paths and URLs that it is given."""
        self.has(action.RUN_COMMAND)
        for word in self.arguments:
            value = word if addresses.has_scheme(word) else word.partition("=")[2] or word
            if addresses.is_network_url(value):
                self.footprint.request(value)
            elif not value.startswith("-"):
                self.footprint.mention(value.removeprefix("@"))
                if ":" in value and not addresses.has_scheme(value):
                    self.footprint.mention(value.partition(":")[0])  # a volume to mount

    def reach(self, place: str) -> None:
        """A request that stays inside has no effect of its own, so it counts as a command."""
        if not self.footprint.request(place):
            self.has(action.RUN_COMMAND)


#: Notes what a program does, and returns what it prints if that is known.
Handler = Callable[[Invocation], str | None]


def table(handlers: dict[str, Handler]) -> dict[str, Handler]:
    return {name: handler for names, handler in handlers.items() for name in names.split()}
