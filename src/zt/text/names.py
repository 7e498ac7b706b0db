"""Matching names and phrases, whatever their case, separators and disguises."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import re2

from zt.text.characters import UNSEEN, latin
from zt.text.plain import unescaped

#: Scripts that are written without spaces, where any character can begin a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TOKEN = re.compile(rf"[^\W_{_UNSPACED}]+|[^\s_-]")
_SEPARATORS = re.compile(r"[\s_\u2010-\u2015-]+")
_QUALIFIER = re.compile(r"__|[./:]")
_NO_SEPARATORS = dict.fromkeys(map(ord, " \t\n\r\f\v\x1c\x1d\x1e\x1f_-"))
_NO_MARKUP = _NO_SEPARATORS | dict.fromkeys(map(ord, "*`"))
#: No provider accepts a longer tool name, and the caches here must not grow on hostile ones.
MAX_NAME = 512


def _readings(text: str) -> list[str]:
    """A capital and its small letter can resemble different Latin ones, so both are tried."""
    plain = unescaped(text).text
    if plain == text and text.isascii():
        return [latin(text)]
    forms = dict.fromkeys([text, plain])
    forms |= dict.fromkeys(form.casefold() for form in forms if not form.isascii())
    return list(dict.fromkeys(map(latin, forms)))


def _joined(name: str) -> str:
    spaced = _SEPARATORS.sub("_", HUMP.sub("_", name)).strip("_")
    # The Kelvin sign is the one character that `lower` would turn into a Latin look-alike.
    return "\u212a".join(part.lower() for part in spaced.split("\u212a"))


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", _joined(latin(name))))


def words(name: str) -> tuple[str, ...]:
    """The words of a name, in small Latin letters where they look like those."""
    return _words(name[:MAX_NAME])


def word_set(spaced: str) -> frozenset[str]:
    """For tables that read best as running text."""
    return frozenset(spaced.split())


def bare(name: str) -> str:
    """A tool's name without its namespace or MCP server."""
    return _QUALIFIER.split(name)[-1] or name


def glob(pattern: str) -> Any:
    """`*` and `?` as an RE2 pattern, to be used with `fullmatch`."""
    wild = {"*": ".*", "?": "."}
    return re2.compile("(?s)" + "".join(wild.get(c) or re2.escape(c) for c in pattern))


def is_glob(entry: str) -> bool:
    return "*" in entry or "?" in entry


class Names:
    """A list of names and globs.

    A list that allows is read narrowly. One that restricts also sees through look-alike letters
    and namespaces, since a wrong match there cannot let anything through.
    """

    def __init__(self, entries: Iterable[str], *, allowing: bool) -> None:
        self._allowing = allowing
        self._whole: dict[str, str] = {}
        self._globs: list[tuple[Any, Any, str]] = []
        for entry in entries:
            for form in self._forms(entry):
                if is_glob(form):
                    self._globs.append((glob(form), glob(form.replace("_", "")), entry))
                else:
                    self._whole.setdefault(form.replace("_", ""), entry)
        # An `lru_cache` of a method would make a cycle, which outlasts the run that it was for.
        self._matched: dict[str, str | None] = {}

    def match(self, name: str) -> str | None:
        """The entry that covers `name`, if any."""
        if (entry := self._matched.get(name, "")) == "":
            entry = self._match(name)
            if len(self._matched) >= 1024:
                self._matched.clear()
            if len(name) <= MAX_NAME:
                self._matched[name] = entry
        return entry

    def _forms(self, name: str) -> list[str]:
        forms = [UNSEEN.sub("", name)] if self._allowing else _readings(name)
        return list(map(_joined, forms))

    def _match(self, name: str) -> str | None:
        starts = [] if self._allowing else [cut.end() for cut in _QUALIFIER.finditer(name)][-4:]
        for form in (form for start in (0, *starts) for form in self._forms(name[start:])):
            if entry := self._whole.get(form.replace("_", "")):
                return entry
            # `drop_*` does not cover `dropbox_list`, but a name of one word has no break to go by.
            unbroken = not self._allowing and "_" not in form
            for spaced, squeezed, entry in self._globs:
                if spaced.fullmatch(form) or (unbroken and squeezed.fullmatch(form)):
                    return entry
        return None


@lru_cache(maxsize=256)
def shared_names(entries: tuple[str, ...], *, allowing: bool) -> Names:
    """An agent's runs have the same lists, and match the same names against them."""
    return Names(entries, allowing=allowing)


class Text:
    """Text that is searched for phrases."""

    def __init__(self, text: str) -> None:
        self._readings = _readings(text)
        self.squeezed = "\n".join(r.lower().translate(_NO_MARKUP) for r in self._readings)

    @cached_property
    def spaced(self) -> str:
        """Every word and mark, with one space on either side."""
        tokens = (_TOKEN.findall(HUMP.sub(" ", reading).lower()) for reading in self._readings)
        return "\n".join(f" {' '.join(reading)} " for reading in tokens)


class Phrase:
    """Whole words, however they are joined or split."""

    def __init__(self, phrase: str) -> None:
        self.text = phrase
        folded = latin(phrase.casefold()).lower()
        self._letters = folded.translate(_NO_SEPARATORS)
        self._squeezed = folded.translate(_NO_MARKUP)

    @cached_property
    def _pattern(self) -> Any:
        # Markdown emphasis may stand between the words.
        return re2.compile(" " + "[ *`]*".join(map(re2.escape, self._letters)) + " ")

    def is_in(self, text: Text) -> bool:
        # Splitting into words costs ten times as much as the first test, which nearly always fails.
        if not self._letters or self._squeezed not in text.squeezed:
            return False
        return self._pattern.search(text.spaced) is not None
