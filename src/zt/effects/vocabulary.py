"""The word lists and patterns in `data/`. A file is read when it is first needed."""

import re
import tomllib
from collections.abc import Mapping
from fnmatch import translate
from functools import cache
from importlib.resources import files
from types import SimpleNamespace
from typing import Any, TypeVar

DATA = files(__package__) / "data"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_Entry = TypeVar("_Entry")


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / f"{name}.toml").read_text(encoding="utf-8"))


def _entry(key: str) -> Any:
    name, *path = key.split(".")
    found: Any = table(name)
    for part in path:
        found = found.get(part, {})
    return found or ""


@cache
def listed(key: str) -> frozenset[str]:
    """The words under a key such as `words.verbs.changing`, whose first part names the file.

    A key that names a table of lists gives the words of them all.
    """
    entry = _entry(key)
    return frozenset((" ".join(entry.values()) if isinstance(entry, dict) else entry).split())


def lists(name: str, part: str) -> SimpleNamespace:
    """All the lists in one part of a file, for code that uses them at every call."""
    return SimpleNamespace(**{key: listed(f"{name}.{part}.{key}") for key in table(name)[part]})


@cache
def globs(key: str) -> re.Pattern[str]:
    """Matches a whole name that one of the key's words does, as a glob."""
    return re.compile("|".join(map(translate, sorted(listed(key)))), re.IGNORECASE)


@cache
def pattern(key: str) -> re.Pattern[str]:
    return re.compile(_entry(key), re.VERBOSE | re.IGNORECASE)


def by_program(entries: Mapping[str, _Entry]) -> dict[str, _Entry]:
    """From a table whose keys list several programs, an entry for each."""
    return {program: entry for names, entry in entries.items() for program in names.split()}


def words_in(*texts: str) -> list[str]:
    """`db:dropAll` is "db", "drop" and "all"."""
    return [word.lower() for word in _WORD.findall(" ".join(texts)[:4000])]
