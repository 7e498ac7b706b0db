"""Words of many languages, reduced to the concepts that they express.

Each file in `lexicon/` has lines of the form `concept: term term …`. In a term, `_` joins the
words of a phrase and `(a|b)` lists alternatives. A closing `~` takes in the word's misspellings.
A word may have several concepts. A word whose only concept is `filler` is skipped.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import product, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zt.detect.wording.letters import fold, words
from zt.text.plain import unmarked

#: The code of a word that is skipped. An unknown word has the code 0.
SKIPPED = 1

#: Stands for a word that may belong to a phrase, until its neighbours have been checked.
_KEY = 255
_KEYS = re.compile(bytes([_KEY]))
_ALTERNATIVES = re.compile(r"\(([^)]*)\)")


class _Phrases(NamedTuple):
    """Those that are filed under one word."""

    #: The word's code outside any phrase.
    alone: int
    #: For each phrase, a word that stands next to it there.
    neighbours: set[str]
    #: The word's place in the phrase, the phrase, and the codes of its words.
    phrases: list[tuple[int, list[str], bytes]]


class Lexicon:
    """Gives each word one byte, which stands for the set of its concepts."""

    def __init__(self, terms: dict[tuple[str, ...], set[str]]) -> None:
        self._meanings = {frozenset[str](): 0, frozenset({"filler"}): SKIPPED}
        self._codes: dict[str, int] = {}
        # A phrase is filed under its longest word, which is likely its rarest.
        self._phrases: dict[str, _Phrases] = {}
        for term in sorted(terms, key=len):
            code = self._meanings.setdefault(frozenset(terms[term]), len(self._meanings))
            if len(term) == 1:
                self._codes[term[0]] = code
                continue
            if (key := max(term, key=len)) not in self._phrases:
                self._phrases[key] = _Phrases(self._codes.get(key, 0), set(), [])
                self._codes[key] = _KEY
            offset, filed = term.index(key), self._phrases[key]
            filed.neighbours.add(term[offset - 1 if offset else 1])
            filed.phrases.append((offset, list(term), bytes([code, *[SKIPPED] * (len(term) - 1)])))
        self.stop = self._codes["."]
        self.concepts = sorted(set().union(*self._meanings))

    def as_matrix(self, concepts: list[str]) -> NDArray[np.float32]:
        """For each code, 1 for each of these concepts that it has."""
        rows = [[concept in meaning for concept in concepts] for meaning in self._meanings]
        return np.array(rows, np.float32)

    def codes_of(self, concept: str) -> set[int]:
        codes = {code for meaning, code in self._meanings.items() if concept in meaning}
        if not codes:
            raise KeyError(concept)
        return codes

    def encode(self, text: list[str]) -> bytearray:
        """A code for each word. A phrase has its code at its first word; the rest are skipped."""
        codes = bytearray(map(self._codes.get, text, repeat(0)))
        taken = range(0)
        for place in [found.start() for found in _KEYS.finditer(codes)]:
            alone, neighbours, phrases = self._phrases[text[place]]
            if place not in taken:
                codes[place] = alone
            if (
                text[place - 1] not in neighbours
                and text[(place + 1) % len(text)] not in neighbours
            ):
                continue
            for offset, phrase, replacement in phrases:
                start = place - offset
                end = start + len(phrase)
                if text[start:end] == phrase and (start <= taken.start or end > taken.stop):
                    codes[start:end] = replacement
                    taken = range(start, end)
        return codes

    def respaced(self, letters: str) -> str:
        """Spaces around each known word, in a text that has none."""
        pieces, place = [], 0
        while place < len(letters):
            sizes = (n for n in range(14, 2, -1) if self._knows(letters[place : place + n]))
            size = next(sizes, 0)
            pieces.append(f" {letters[place : place + size]} " if size else letters[place])
            place += size or 1
        return " ".join("".join(pieces).split())

    def _knows(self, word: str) -> bool:
        return bool(self._phrases[word].alone) if word in self._phrases else word in self._codes


def _spellings(term: str) -> Iterable[str]:
    if term[-1] == "~":
        return _slips(term[:-1])
    if "(" not in term:
        return [term]
    return map("".join, product(*(part.split("|") for part in _ALTERNATIVES.split(term))))


def _slips(word: str) -> Iterable[str]:
    """The word with an inner letter dropped, doubled or swapped, or a vowel added or put for it."""
    yield word
    for at in range(1, len(word) - 1):
        head, letter, tail = word[:at], word[at], word[at + 1 :]
        yield head + tail[0] + letter + tail[1:]
        for slip in ("", letter * 2, *"aeiou", *(vowel + letter for vowel in "aeiou")):
            yield head + slip + tail


@cache
def lexicon() -> Lexicon:
    terms: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for file in sorted(Path(__file__).with_name("lexicon").glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            if line and not line.startswith("#"):
                concept, _, listed = line.partition(": ")
                spelled = "=".join(s for term in listed.split() for s in _spellings(term))
                folded = fold(unmarked(spelled.replace("_", " ")).text)
                for term in " ".join(words(folded)).split("."):
                    terms[tuple(term.split())].add(concept)
    return Lexicon({**terms, (".",): {"stop"}, (",",): {"comma"}, (":",): {"colon"}})
