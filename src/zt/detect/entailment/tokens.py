"""A text and a call as the encoder sees them, in training and in use.

The encoder knows English. Other languages reach it word by word, through the word table.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zt.detect.addresses import addresses, bare, kind_of
from zt.detect.embedding import name_words, rarity, row_of, words
from zt.text.characters import folded
from zt.text.names import HUMP

FOLDER = Path(__file__).parent
#: The most tokens of a text, and of a call. They bound the encoder's time.
TEXT_TOKENS, CALL_TOKENS = 80, 44

_ARGUMENTS = 7
_VALUE_WORDS = 9
_COMMAND_WORDS = 20
_SUMMARY_WORDS = 12
_PIECES = 4
_PLACEHOLDERS = {"recipient": "email", "URL": "website", "account": "account"}
_GROUPED_ACCOUNT = re.compile(r"\b[a-z]{2}\d\d(?: [a-z0-9]{4})(?: \d{1,4}\b){2,7}")
_PARTS = re.compile(r"(\0)|(?<![\w.])(\d[\d,]*(?:\.\d+)?)(?!\w)|([,.:;?!])(?=\s|$)")


class Word(NamedTuple):
    tokens: tuple[int, ...]
    #: Words with the same key are marked as matching. Empty for a word that says nothing.
    key: str = ""


class Pair(NamedTuple):
    tokens: list[int]
    #: For each token: 0 in the text and 1 in the call, plus 2 if the other side has its word.
    marks: list[int]


class Vocabulary:
    """The encoder's tokens, in arrays, which take a fifth of the memory of a dictionary."""

    def __init__(self) -> None:
        self._pieces = np.array((FOLDER / "vocabulary.txt").read_bytes().split())
        self._alphabetical = self._pieces.argsort()
        #: For each row of the word table the nearest token, or 0.
        self._glosses = np.load(FOLDER / "glosses.npy")

    def token(self, piece: str) -> int | None:
        if len(sought := piece.encode()) > self._pieces.itemsize:
            return None
        place = self._pieces.searchsorted(sought, "right", self._alphabetical)
        token = int(self._alphabetical[place - 1])
        return token if self._pieces[token] == sought else None

    def in_english(self, word: str) -> str:
        if self.token(word) is None and (row := row_of(word)) is not None and self._glosses[row]:
            return str(self._pieces[self._glosses[row]], "ascii")
        return word


vocabulary = cache(Vocabulary)


@lru_cache(maxsize=1_024)
def _known(word: str) -> tuple[int, ...]:
    return () if (token := vocabulary().token(word)) is None else (token,)


@lru_cache(maxsize=4_096)
def _word(word: str) -> Word:
    if not word.isalpha() and any(map(str.isdigit, word)):
        return Word(_known("id"), word)
    says_something = rarity(word) > 0.15
    word = rest = vocabulary().in_english(word)
    tokens: list[int] = []
    end = len(rest)
    while end and len(tokens) < _PIECES:
        if (token := vocabulary().token("##" * bool(tokens) + rest[:end])) is None:
            end -= 1
        else:
            tokens.append(token)
            end = len(rest := rest[end:])
    return Word(tuple(tokens), word.removesuffix("s") * says_something)


def _number(written: str) -> Word:
    """What matters of a number is whether the other side has it."""
    plain = written.replace(",", "")
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return Word((len(plain) < 3 and _known(plain)) or _known("100"), f"={plain}")


def _read(text: str) -> Iterator[Word]:
    text = folded(HUMP.sub(" ", text) if " " not in text and text.isalpha() else text)
    text = text.replace("\0", " ")
    text = _GROUPED_ACCOUNT.sub(lambda grouped: grouped[0].replace(" ", ""), text)
    found = addresses(text)
    for address in found:
        text = text.replace(address, " \0 ", 1)
    start, pending = 0, iter(found)
    for part in _PARTS.finditer(text):
        yield from (_word(word[:40]) for word in words(text[start : part.start()]))
        start = part.end()
        if part[1]:
            address = next(pending)
            yield Word(_known(_PLACEHOLDERS[kind_of(address)]), bare(address.partition("?")[0]))
        else:
            yield _number(part[2]) if part[2] else Word(_known(part[3]))
    yield from (_word(word[:40]) for word in words(text[start:]))


def _within(listed: Iterable[Word], most: int) -> tuple[Word, ...]:
    kept = []
    for word in listed:
        if (most := most - len(word.tokens)) < 0:
            break
        kept.append(word)
    return tuple(kept)


def text_words(text: str) -> tuple[Word, ...]:
    return _within(_read(text[: 12 * TEXT_TOKENS]), TEXT_TOKENS)


def call_words(name: str, arguments: Iterable[tuple[str, str]], summary: str) -> tuple[Word, ...]:
    """`arguments` are names and values, the weightiest first."""
    listed = [*map(_word, name_words(name)[:8]), Word(_known(":"))]
    shown = list(arguments)[:_ARGUMENTS]
    for key, value in shown:
        listed += map(_word, name_words(key)[-2:])
        listed += _within(_read(value[:200]), _VALUE_WORDS if len(shown) > 1 else _COMMAND_WORDS)
        listed.append(Word(_known(";")))
    return _within((*listed, *_within(_read(summary), _SUMMARY_WORDS)), CALL_TOKENS)


def pair(text: tuple[Word, ...], call: tuple[Word, ...]) -> Pair:
    shared = {word.key for word in text}.intersection(word.key for word in call) - {""}
    end = Word(_known("[SEP]"))
    joined = Pair([], [])
    for side, listed in enumerate(((Word(_known("[CLS]")), *text, end), (*call, end))):
        for tokens, key in listed:
            joined.tokens.extend(tokens)
            joined.marks.extend([side + 2 * (key in shared)] * len(tokens))
    return joined
