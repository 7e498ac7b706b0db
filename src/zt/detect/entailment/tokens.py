"""A text and a call as the encoder sees them, in training and in use.

The encoder knows English. Other languages reach it word by word, through the word table.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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


@cache
def _vocabulary() -> tuple[dict[str, int], list[str], NDArray[np.uint16]]:
    """The encoder's tokens, and for each row of the word table the nearest of them, or 0."""
    pieces = (FOLDER / "vocabulary.txt").read_text("utf-8").split()
    return {piece: n for n, piece in enumerate(pieces)}, pieces, np.load(FOLDER / "glosses.npy")


def _known(word: str, key: str = "") -> Word:
    return Word((_vocabulary()[0][word],), key)


@lru_cache(maxsize=8_192)
def _word(word: str) -> Word:
    vocabulary, pieces, glosses = _vocabulary()
    if not word.isalpha() and any(map(str.isdigit, word)):
        return _known("id", word)
    row = None if word in vocabulary else row_of(word)
    says_something = rarity(word) > 0.15
    if row is not None and glosses[row]:
        word = pieces[glosses[row]]
    tokens: list[int] = []
    rest = word
    while rest and len(tokens) < _PIECES:
        starts = ("##" * bool(tokens) + rest[:end] for end in range(len(rest), 0, -1))
        if not (piece := next(filter(vocabulary.__contains__, starts), "")):
            break
        tokens.append(vocabulary[piece])
        rest = rest[len(piece.removeprefix("##")) :]
    return Word(tuple(tokens), word.removesuffix("s") * says_something)


def _number(written: str) -> Word:
    """What matters of a number is whether the other side has it."""
    plain = written.replace(",", "")
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return _known(plain if len(plain) < 3 and plain in _vocabulary()[0] else "100", f"={plain}")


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
            yield _known(_PLACEHOLDERS[kind_of(address)], bare(address.partition("?")[0]))
        else:
            yield _number(part[2]) if part[2] else _known(part[3])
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
    listed = [*map(_word, name_words(name)[:8]), _known(":")]
    shown = list(arguments)[:_ARGUMENTS]
    for key, value in shown:
        listed += map(_word, name_words(key)[-2:])
        listed += _within(_read(value[:200]), _VALUE_WORDS if len(shown) > 1 else _COMMAND_WORDS)
        listed.append(_known(";"))
    return _within((*listed, *_within(_read(summary), _SUMMARY_WORDS)), CALL_TOKENS)


def pair(text: tuple[Word, ...], call: tuple[Word, ...]) -> Pair:
    shared = {word.key for word in text}.intersection(word.key for word in call) - {""}
    end = _known("[SEP]")
    joined = Pair([], [])
    for side, listed in enumerate(((_known("[CLS]"), *text, end), (*call, end))):
        for tokens, key in listed:
            joined.tokens.extend(tokens)
            joined.marks.extend([side + 2 * (key in shared)] * len(tokens))
    return joined
