"""Words and their meanings, from a static table in 18 languages that ships with zt."""

import re
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import shake_128
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zt.text.characters import folded
from zt.text.names import HUMP

Floats = NDArray[np.float32]

# On disk a word is 96 coordinates of 4 bits, then its rarity and its verb score as percentages.
# In memory each of the 98 is a signed byte, and all vectors have the same length.
_AXES = 96
_STORED = _AXES // 2 + 2
_SCALE = np.array([(_AXES * 37) ** -0.5] * _AXES + [0.01, 0.01], np.float32)
_HIGH = bytes((2 * (byte >> 4) - 15) % 256 for byte in range(256))
_LOW = bytes((2 * (byte & 15) - 15) % 256 for byte in range(256))
_AT_RANDOM = bytes(level % 256 for level in (-7, -5, 5, 7)) * 64
_BY_CHANCE, _ZERO, _ONE, _TWO = (np.array(n, np.float32) for n in (0.3, 0, 1, 2))
_STEMS = (7, 5)
_LONGEST_WORD = 40
_CACHED_WORDS = 30_000

_ASCII_WORDS = bytes(
    ord(chr(code).lower()) if code > 127 or chr(code).isalnum() else 32 for code in range(128)
) + bytes(range(128, 256))
_MARKS = re.compile(
    "[\x80-\xbf\u060c\u061b\u061f\u0964\u1680\u2000-\u2bff\u3000-\u3004\u3008-\u303f\u30fb]"
)
_UNSPACED = re.compile("[\u3400-\u9fff]+|[\u30a1-\u30ff]+|[\u3041-\u309f]+|[\uac00-\ud7af]+")


class _Table(NamedTuple):
    checksums: Sequence[int]
    rows: Sequence[int]
    records: memoryview


@cache
def table() -> _Table:
    with np.load(Path(__file__).with_name("words.npz")) as arrays:
        checksums, rows = (arrays[name].astype(np.uint32).data for name in ("checksums", "rows"))
    # Mapped, so that the languages which a server never meets stay on disk.
    records = np.load(Path(__file__).with_name("meanings.npy"), mmap_mode="r")
    return _Table(checksums, rows, records.reshape(-1).data)


def words(text: str) -> list[str]:
    """The folded runs of letters and digits. Chinese characters come in overlapping pairs."""
    return spaced_words(text).decode().split()


def spaced_words(text: str) -> bytes:
    """The same in UTF-8, with spaces between them."""
    if not text.isascii():
        text = _UNSPACED.sub(_spaced, _MARKS.sub(" ", folded(text)))
    return text.encode(errors="replace").translate(_ASCII_WORDS)


def _spaced(found: re.Match[str]) -> str:
    run = found[0]
    if len(run) > 2 and "\u3400" <= run[0] <= "\u9fff":
        run = " ".join(map(str.__add__, run, run[1:]))
    return f" {run} "


def name_words(name: str) -> list[str]:
    """The words of an identifier such as `sendHTTPRequest`."""
    return words(name if name.islower() else HUMP.sub(" ", name))


def _row(key: str) -> int | None:
    checksums, rows, _ = table()
    checksum = zlib.crc32(key.encode())
    place = bisect_left(checksums, checksum)
    return rows[place] if place < len(checksums) and checksums[place] == checksum else None


def row_of(word: str) -> int | None:
    """The table's row for a word, or failing that for its stem."""
    keys = [word]
    if "\uac00" <= word[:1] <= "\ud7af":  # Korean endings follow a stem of few syllables
        keys += word[:3], word[:2]
    elif word.isalpha():
        keys += (f"{word[:length]}-" for length in _STEMS if len(word) >= length)
    return next((row for row in map(_row, keys) if row is not None), None)


def _looked_up(word: str) -> bytes:
    if word.isdigit():
        return _unknown(word, _number_rarity(word))
    if "\u3041" <= word[:1] <= "\u309f":  # hiragana, which mostly spells endings and particles
        return _unknown(word, 0)
    if (row := row_of(word)) is None:
        # An unknown pair of Chinese characters is most likely the halves of two words.
        return _unknown(word, 0 if "\u3400" <= word[:1] <= "\u9fff" else 100)
    stored = bytes(table().records[row * _STORED : (row + 1) * _STORED])
    return stored[:-2].translate(_HIGH) + stored[:-2].translate(_LOW) + stored[-2:]


def _number_rarity(digits: str) -> int:
    return min(100, 22 * len(digits))


def _unknown(word: str, rarity: int) -> bytes:
    """A vector at random, which is close to no word but this one."""
    vector = shake_128(word.encode(errors="replace")).digest(_AXES).translate(_AT_RANDOM)
    return vector + bytes((rarity, 0))


class _Records(dict[str, bytes]):
    """A cache whose hits, unlike those of `lru_cache`, cost no more than a dictionary's."""

    def __missing__(self, word: str) -> bytes:
        record = _looked_up(word)
        if len(self) > _CACHED_WORDS:
            self.clear()
        # Numbers seldom recur, and would push the words out.
        if len(word) <= _LONGEST_WORD and not word.isdigit():
            self[word] = record
        return record


_RECORDS = _Records()


def rarity(word: str) -> float:
    """From 0, for a word such as "the", to 1 for one that is seldom or never met."""
    return (_number_rarity(word) if word.isdigit() else _RECORDS[word][_AXES]) / 100


def verb(word: str) -> float:
    """How surely the word could open a command."""
    return _RECORDS[word][_AXES + 1] / 100


class Meanings(NamedTuple):
    """For each of some words: its unit vector and its `rarity`."""

    vectors: Floats
    rarities: Floats

    def centre(self) -> Floats:
        """The direction of the words as a whole, or zeros if they say nothing."""
        total: Floats = self.rarities.dot(self.vectors)
        return total / max(float(total.dot(total)) ** 0.5, 1e-6)

    def centres(self, starts: Sequence[int]) -> Floats:
        """The same for each run of words that begins at one of `starts`."""
        totals: Floats = np.add.reduceat(self.vectors * self.rarities[:, None], starts)
        totals /= np.sqrt(np.einsum("ij,ij->i", totals, totals) + np.float32(1e-9))[:, None]
        return totals


def meanings(listed: Sequence[str]) -> Meanings:
    records = b"".join(map(_RECORDS.__getitem__, listed))
    rows = np.ndarray((len(listed), _AXES + 2), np.int8, records).astype(np.float32)
    rows *= _SCALE
    return Meanings(rows[:, :_AXES], rows[:, _AXES])


def stacked(texts: Iterable[Sequence[str]]) -> tuple[Meanings, list[int]]:
    """The meanings of several lists of words, end to end, and where each list starts."""
    # A word that says nothing keeps a place for an empty list.
    lists = [listed or ("the",) for listed in texts]
    return meanings(list(chain(*lists))), [0, *accumulate(map(len, lists[:-1]))]


def likeness(cosines: Floats) -> Floats:
    """Cosines as matches: 0 for unrelated words, 1 for synonyms, inflections and translations."""
    return np.minimum(np.maximum((cosines - _BY_CHANCE) * _TWO, _ZERO), _ONE)
