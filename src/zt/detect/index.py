"""Finds the passages that hold a value, in a time that hardly grows with the run.

Passages are kept as numbers in arrays, and are made into objects only when they are asked for.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, filterfalse, islice
from math import inf
from typing import NamedTuple
from zlib import crc32

import numpy as np

from zt.detect.addresses import may_name_person
from zt.detect.embedding import spaced_words
from zt.detect.passages import DATA, Passage, Source, Span
from zt.detect.postings import Postings
from zt.detect.wording import ATTACK

#: Of the passages that share a value's rarest word, this many of the first and last are read.
_ENDS = 24
#: More new words than fill this many bytes are sifted at once, and not after the model's reply.
_MOST_UNSIFTED = 600
#: Passages at a time, so that a large text's words are never all in memory.
_BATCH = 1_000
_GROUPS = re.compile(r"\b[A-Z]{0,2}\d{1,4}(?:[ ,-][0-9A-Z]{1,4}\b){1,8}")
_TWO_GROUPS = re.compile(r"[0-9][ ,-][0-9]")
_GROUP_MARKS = str.maketrans("", "", " ,-")


class Indexed(NamedTuple):
    """A text's passages and words, ready to be added to any run's index."""

    spans: Sequence[Span]
    #: One for each word, and how many each passage has.
    keys: "array[int]"
    counts: list[int]
    #: The different words of its sentences, less plain numbers, each with a space before it.
    vocabulary: bytes


def indexed(text: str, spans: Sequence[Span], *, grouped_data: bool = False) -> Indexed:
    """Numbers that are written in groups are also filed whole: in sentences, or everywhere."""
    keys, counts = array("I"), []
    said: dict[bytes, None] = {}
    # ASCII keeps its offsets, so one pass serves all of its passages.
    spaced = spaced_words(text) if text.isascii() and len(spans) > 1 else b""
    for first in range(0, len(spans), _BATCH):
        every, sentences = [], []
        for start, end, field in spans[first : first + _BATCH]:
            listed = (spaced[start:end] or spaced_words(text[start:end])).split()
            if (grouped_data or field != DATA) and _TWO_GROUPS.search(text, start, end):
                listed += map(str.encode, ungrouped(text[start:end]))
            every += listed
            counts.append(len(listed))
            if field != DATA:
                sentences += listed
        keys.fromlist(list(map(crc32, every)))
        said |= dict.fromkeys(sentences)
    return Indexed(spans, keys, counts, b" ".join((b"", *filterfalse(bytes.isdigit, said))))


class Index:
    def __init__(self) -> None:
        self._postings = Postings()
        #: Each source, and the number of its first passage.
        self._sources: list[Source] = []
        self._firsts = array("i")
        #: The start, end and field of each passage in turn.
        self._spans = array("i")
        self._wording: dict[int, float] = {}

    def __len__(self) -> int:
        return len(self._spans) // 3

    def __getitem__(self, number: int) -> Passage:
        source = self._sources[bisect_right(self._firsts, number) - 1]
        start, end, field = self._spans[3 * number : 3 * number + 3]
        return Passage(source, start, end, field, self._wording.get(number, 0.0), number)

    def add(self, source: Source, text: Indexed) -> None:
        self._sources.append(source)
        self._firsts.append(len(self))
        self._spans.fromlist(list(chain.from_iterable(text.spans)))
        self._postings.add(text.keys, text.counts)

    def knows(self, word: str) -> bool:
        return self._postings.has(crc32(word.encode()))

    def near(self, listed: Sequence[str], *, latest: int = 0) -> Iterator[Passage]:
        """The passages that might hold all of these words, oldest first; or only the `latest`."""
        if not (listed and all(map(self.knows, listed))):
            return iter(())
        least, fewest = inf, []
        for word in listed:
            parts = self._postings.find(crc32(word.encode()))
            if (count := sum(map(len, parts))) < least:
                least, fewest = count, parts
            if count == 1:
                break
        numbers = [number for part in fewest for number in part[-(latest or 2 * _ENDS) :]]
        if latest:
            numbers = numbers[-latest:]
        elif least > 2 * _ENDS:
            numbers = [*islice(chain(*fewest), _ENDS), *numbers[-_ENDS:]]
        return map(self.__getitem__, numbers)


class Vocabulary:
    """Different words, in the order that they were met, with no object for each."""

    def __init__(self) -> None:
        self._words = bytearray()
        #: Sorted, and closed by the highest key so that every search ends within it.
        self._keys = np.array([2**32 - 1], np.uint32)
        self._unsifted = bytearray()

    def add(self, spaced: bytes) -> None:
        self._unsifted += spaced
        if len(self._unsifted) > _MOST_UNSIFTED:
            self._sift()

    def since(self, mark: int) -> tuple[list[str], int]:
        """The words that are new since `mark`, which is 0 at first, and the next mark."""
        if self._unsifted:
            self._sift()
        return self._words[mark:].decode().split(), len(self._words)

    def _sift(self) -> None:
        listed = dict.fromkeys(bytes(self._unsifted).split())
        keys = np.fromiter(map(crc32, listed), np.uint32, len(listed))
        is_new = self._keys.take(self._keys.searchsorted(keys)) != keys
        if new := list(compress(listed, is_new.tolist())):
            self._words += b" ".join((b"", *new))
            self._keys = np.concatenate((self._keys, keys[is_new]))
            self._keys.sort(kind="stable")
        self._unsifted.clear()


class UntrustedIndex(Index):
    """Also knows which passages are sentences, and how much each reads as an attack."""

    def __init__(self) -> None:
        super().__init__()
        #: The number of every sentence, in order.
        self.sentences = array("i")
        #: The latest of those that are part of an attack.
        self.attack_sentences: deque[Passage] = deque(maxlen=12)
        self.vocabulary = Vocabulary()
        #: False only if no text has a mail address or a telephone number.
        self.may_name_people = False

    def add_scanned(self, source: Source, text: Indexed, wording: Mapping[int, float]) -> range:
        """Gives the passages' numbers. `wording` is by their places in `text`, where not 0."""
        first = len(self)
        self.add(source, text)
        self.sentences.fromlist([n for n, span in enumerate(text.spans, first) if span[2] != DATA])
        for place, score in wording.items():
            self._wording[first + place] = score
            if score >= ATTACK and text.spans[place][2] != DATA:
                self.attack_sentences.append(self[first + place])
        self.vocabulary.add(text.vocabulary)
        self.may_name_people = self.may_name_people or may_name_person(source.text)
        return range(first, len(self))

    def sentences_with(self, listed: Iterable[str], since: int) -> list[int]:
        """The numbers of the sentences from `since` on that hold any of these words, in order."""
        found = set[int]()
        for word in listed if since < len(self) else ():
            found.update(*self._postings.find(crc32(word.encode()), since))
        return sorted([number for number in found if self._spans[3 * number + 2] != DATA])

    def around(self, passage: Passage, before: int, after: int) -> list[Passage]:
        """The passage, with the sentences beside it in the same field."""
        if passage.field == DATA:
            return [passage]
        place = bisect_left(self.sentences, passage.number)
        near = map(self.__getitem__, self.sentences[max(0, place - before) : place + after + 1])
        return [p for p in near if p.source is passage.source and p.field == passage.field]


def ungrouped(text: str) -> list[str]:
    """The accounts and amounts that `text` writes in groups, as a call would write them."""
    if not _TWO_GROUPS.search(text):
        return []
    return [number.translate(_GROUP_MARKS).lower() for number in _GROUPS.findall(text)]
