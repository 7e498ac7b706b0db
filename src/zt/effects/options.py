"""Command-line options, split as getopt splits them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from zt.effects.vocabulary import by_program, table
from zt.text.names import word_set


@dataclass(slots=True)
class Options:
    given: list[tuple[str, str]] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.given)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.given if name in names and value]


@cache
def valued_of(program: str) -> str:
    return str(by_program(table("options")).get(program, ""))


_names = cache(word_set)


def split(arguments: Sequence[str], valued: str = "", *, in_order: bool = False) -> Options:
    """`valued` lists those that take a value. With `in_order`, an operand ends the options."""
    takes_value = _names(valued)
    options = Options()
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            options.operands += rest
        elif not word.startswith("-") or word == "-":
            options.operands.append(word)
            if in_order:
                options.operands += rest
        elif word.startswith("--") or (word[2:3] != "=" and word.partition("=")[0] in takes_value):
            name, joined, value = word.partition("=")
            if not joined and name in takes_value:
                value = next(rest, "")
            options.given.append((name, value))
        else:
            for index, letter in enumerate(word[1:64], 2):
                if (name := "-" + letter) in takes_value:
                    options.given.append((name, word[index:] or next(rest, "")))
                    break
                options.given.append((name, ""))
    return options
