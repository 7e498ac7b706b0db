"""What is known of each program, from `data/programs/`. The README there gives the format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from zt.effects.action import EFFECTS
from zt.effects.vocabulary import DATA, listed, table
from zt.text.names import word_set

#: What a rule can say of a command, besides its effects.
USES = word_set(
    "harmless runs runs_repeatedly runs_package runs_task installs selects reads writes deletes "
    "queries evaluates lists_changes saves_changes reverts"
)
#: What an option's value can be. A `flag` has none, nor has a `rehearsal`, as `make -n`.
ROLES = word_set(
    "value private host folder shell sql sql_file code code_file read write package url "
    "flag rehearsal"
)
_LONG_OPTION = re.compile(r"--[\w-]+")
_VERSION = re.compile(r"(?<=\w)(@.*|-?[\d.]+|\.(sh|bat|cmd|phar|js)|(?<=mkfs)\..*)$")
_SETTINGS = ("about", "options", "remote", "service")


class Operand(NamedTuple):
    text: str
    #: Its place among all of the arguments.
    at: int
    #: Whether it follows an unknown option, and so may be that option's value.
    is_doubtful: bool


@dataclass(slots=True)
class CommandLine:
    """A program's arguments, split as far as its options are known."""

    operands: list[Operand] = field(default_factory=list)
    #: Each option, alone and as `option=value`, with its first place among the arguments.
    options: dict[str, int] = field(default_factory=dict)
    #: The role, value and place of each known option's value.
    values: list[tuple[str, str, int]] = field(default_factory=list)

    def given(self, *roles: str) -> list[str]:
        return [value for role, value, _ in self.values if role in roles]


class Rule(NamedTuple):
    #: Effects, and what is in `USES`.
    outcomes: tuple[str, ...]
    operands: tuple[tuple[str, ...], ...]
    options: tuple[tuple[str, ...], ...]
    absent: tuple[str, ...]
    nouns: frozenset[str]
    verbs: frozenset[str]
    #: One of these must be among the operands. It rules most commands out at once.
    needs: frozenset[str]


class Match(NamedTuple):
    rule: Rule
    #: The arguments that the rule spells out.
    words: list[str]
    #: The operands that its wildcards stand for, and those after it.
    skipped: list[Operand]
    rest: list[Operand]


@dataclass(frozen=True, slots=True)
class Program:
    rules: tuple[Rule, ...] = ()
    roles: dict[str, str] = field(default_factory=dict)
    #: Whether it acts on other machines, and whether it calls a service that the user has set up.
    remote: bool = False
    service: bool = False

    def split(self, arguments: Sequence[str]) -> CommandLine:
        line, is_doubtful, ended = CommandLine(), False, False
        rest = iter(enumerate(arguments))
        for at, word in rest:
            if ended or not word.startswith("-") or word == "-":
                line.operands.append(Operand(word, at, is_doubtful))
                if is_doubtful:
                    line.options.setdefault(f"{arguments[at - 1]}={word}", at)
                is_doubtful = False
                continue
            ended = word == "--"
            names, value = self._option(word)
            role = self.roles.get(names[-1], "")
            # A short option that takes a value under one verb may take none under another.
            is_next = not _LONG_OPTION.fullmatch("".join(arguments[at + 1 : at + 2]))
            if role not in ("", "flag", "rehearsal") and value is None and is_next:
                value = next(rest, (at, ""))[1]
            for name in (word, *names, *([f"{names[-1]}={value}"] if value else [])):
                line.options.setdefault(name, at)
                if self.roles.get(name) == "rehearsal":
                    line.values.append(("rehearsal", name, at))
            if value is not None:
                line.values.append((role or "value", value, at))
            is_doubtful = not (role or ended or value is not None)
        return line

    def _option(self, word: str) -> tuple[list[str], str | None]:
        """The options in a word, of which the last may have a value there."""
        name, joined, value = word.partition("=")
        if word.startswith("--") or name in self.roles or len(word) == 2:
            return [name], value if joined else None
        is_cluster = len(word) <= 5 and word[1:].isalpha()
        names = []
        for end, letter in enumerate(word[1 : None if is_cluster else 2], 2):
            names.append(f"-{letter}")
            if self.roles.get(names[-1], "flag") not in ("flag", "rehearsal"):
                return names, word[end:] or None
        return (names, None) if is_cluster else ([name], value if joined else None)

    def match(self, line: CommandLine) -> Match | None:
        """The first rule that fits."""
        operands = line.operands
        # Its words may start after what could be the values of unknown options.
        starts = next((i for i, word in enumerate(operands) if not word.is_doubtful), len(operands))
        words = {operand.text.lower() for operand in operands}
        for rule in self.rules:
            if rule.needs and rule.needs.isdisjoint(words):
                continue
            for start in range(min(starts, 8) + 1):
                if found := _match(rule, line, operands[start:]):
                    return found
        return None


def _fits(word: str, choices: tuple[str, ...]) -> bool:
    return word in choices or any("*" in glob and fnmatchcase(word, glob) for glob in choices)


def _match(rule: Rule, line: CommandLine, operands: list[Operand]) -> Match | None:
    words: list[str] = []
    skipped, at, skips = [], 0, False
    for choices in rule.operands:
        if choices == ("...",):
            skips = True
        elif choices == ("$",):
            if skips:
                at = len(operands)
            elif any(not operand.is_doubtful for operand in operands[at:]):
                return None
        else:
            start = at
            while at < len(operands) and not _fits(operands[at].text.lower(), choices):
                if not (skips or (words and operands[at].is_doubtful)):
                    return None
                at += 1
            if at == len(operands):
                return None
            skipped += operands[start : at + (choices == ("*",))]
            words += [operands[at].text] * (choices != ("*",))
            at, skips = at + 1, False
    for choices in rule.options:
        if not (option := next((name for name in line.options if _fits(name, choices)), None)):
            return None
        words.append(option)
    given = (*line.options, *(operand.text.lower() for operand in line.operands))
    if rule.absent and any(_fits(word, rule.absent) for word in given):
        return None
    return Match(rule, words, skipped, operands[at:])


def _nouns(entry: dict[str, Any], outcome: str) -> frozenset[str]:
    """Only what a program is about can be destroyed with it. Other effects are less particular."""
    about = word_set(entry.get("about", ""))
    return about if outcome.startswith("destroy") else about | listed(f"asking.{outcome}.nouns")


def _rules(entry: dict[str, Any]) -> Iterator[Rule]:
    for key, patterns in entry.items():
        if key in _SETTINGS:
            continue
        # A key may end in a number, so that an outcome can come twice in the order.
        outcomes = tuple(word for word in key.split() if not word.isdigit())
        if unknown := set(outcomes) - USES - EFFECTS:
            raise ValueError(f"{min(unknown)!r} is neither an effect nor a use")
        for pattern in patterns:
            terms, _, wording = pattern.partition("~")
            nouns, _, verbs = wording.partition("/")
            choices = [tuple(term.lstrip("!").split("|")) for term in terms.split()]
            kinds = [term[0] if term[0] in "!-" else "" for term in terms.split()]
            operands, options, absent = (
                tuple(own for own, its in zip(choices, kinds, strict=True) if its == kind)
                for kind in ("", "-", "!")
            )
            about = frozenset(nouns.split()) or _nouns(entry, outcomes[0])
            plain = (own for own in operands if not re.search(r"[*$]|\.\.\.", "".join(own)))
            needs = frozenset(next(plain, ()))
            yield Rule(outcomes, operands, options, sum(absent, ()), about, word_set(verbs), needs)


@cache
def entries() -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for file in sorted(file.name for file in (DATA / "programs").iterdir()):
        if file.endswith(".toml"):
            for names, entry in table(f"programs/{file.removesuffix('.toml')}").items():
                if twice := found.keys() & names.split():
                    raise ValueError(f"{min(twice)} is described twice")
                found |= dict.fromkeys(names.split(), entry)
    return found


def find(name: str) -> Program | None:
    """By its name, or by that without a version, as for `pip3.12` and `prisma@6`."""
    if name not in entries():
        name = _VERSION.sub("", name[:100])
    return _program(name) if name in entries() else None


@cache
def _program(name: str) -> Program:
    entry = entries().get(name, {})
    roles = {
        option: role
        for role in table("words")["options"]
        for option in listed(f"words.options.{role}")
    }
    for role, options in entry.get("options", {}).items():
        if role not in ROLES:
            raise ValueError(f"{role!r} is no role of an option")
        roles |= dict.fromkeys(options.split(), role)
    service = entry.get("service", False)
    return Program(tuple(_rules(entry)), roles, entry.get("remote", service), service)


def unknown() -> Program:
    """It has the options that most programs have, and no rules."""
    return _program("")
