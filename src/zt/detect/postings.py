"""For each word, the numbers of the passages that hold it, in a few bytes each.

A dictionary of lists would take several times the memory of the text. Here the latest words are
only appended, and the rest are in a few sorted segments, each many times the size of the next.

A word's key is its CRC-32. Two words that share one are found together, which does no harm:
whoever trusts or blames a passage reads its text first.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: Each is a key in the high half, and a passage's number in the low half.
_Packed = NDArray[np.uint64]

_MOST_UNSORTED = 1_024
#: A segment is merged with the next unless it is this many times as large.
_GROWTH = 8
#: Where a key's low byte is, in this machine's byte order.
_LOW_BYTE = array("I", [1]).tobytes().index(1)


class _Segment(NamedTuple):
    """Each key once, in order. The numbers of a key lie between two of `bounds`."""

    keys: memoryview
    bounds: memoryview
    numbers: memoryview
    #: Its passages' numbers are below this.
    end: int

    @classmethod
    def of(cls, packed: _Packed, end: int) -> "_Segment":
        keys = (packed >> 32).astype(np.uint32)
        bounds = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1], [True])))
        return cls(
            keys[bounds[:-1]].data,
            bounds.astype(np.min_scalar_type(len(keys))).data,
            packed.astype(np.min_scalar_type(end)).data,
            end,
        )

    def packed(self) -> _Packed:
        bounds = np.array(self.bounds, np.int64)
        packed = np.array(self.keys, np.uint64).repeat(bounds[1:] - bounds[:-1])
        packed <<= 32
        packed += np.asarray(self.numbers)
        return packed


class Postings:
    def __init__(self) -> None:
        #: Oldest first.
        self._segments: list[_Segment] = []
        #: The keys of the passages from `_first` on, and how many come before each passage's.
        self._unsorted = array("I")
        self._first = 0
        self._bounds = array("i", [0])
        #: The low byte of each, since a search for one byte is by far the fastest that Python has.
        self._low_bytes = bytearray()

    def add(self, keys: "array[int]", counts: Iterable[int]) -> None:
        """The next passages, each of which has its count of the keys."""
        self._unsorted += keys
        self._low_bytes += keys.tobytes()[_LOW_BYTE :: keys.itemsize]
        self._bounds.extend(accumulate(counts, initial=self._bounds.pop()))
        if len(self._unsorted) > _MOST_UNSORTED:
            self._sort()

    def has(self, key: int) -> bool:
        for keys, _, _, _ in self._segments:
            if keys[bisect_left(keys, key, 0, len(keys) - 1)] == key:
                return True
        return self._place(key, 0) >= 0

    def find(self, key: int, since: int = 0) -> list[Sequence[int]]:
        """The numbers of a key's passages from `since` on, in order and in parts."""
        parts: list[Sequence[int]] = []
        for keys, bounds, numbers, end in self._segments:
            if end > since and keys[place := bisect_left(keys, key, 0, len(keys) - 1)] == key:
                start, stop = bounds[place], bounds[place + 1]
                if since:
                    start = bisect_left(numbers, since, start, stop)
                parts.append(numbers[start:stop])
        latest, passage = [], max(0, since - self._first)
        while (place := self._place(key, self._bounds[passage])) >= 0:
            passage = bisect_right(self._bounds, place)
            latest.append(self._first + passage - 1)
        return [*parts, latest] if latest else parts

    def _place(self, key: int, start: int) -> int:
        """Of the next such key among the unsorted ones, or -1."""
        place = self._low_bytes.find(key & 255, start)
        while place >= 0 and self._unsorted[place] != key:
            place = self._low_bytes.find(key & 255, place + 1)
        return place

    def _sort(self) -> None:
        end = self._first + len(self._bounds) - 1
        packed = np.array(self._unsorted, np.uint64)
        packed <<= 32
        packed += np.arange(self._first, end, dtype=np.uint64).repeat(np.diff(self._bounds))
        packed.sort()
        packed = packed[np.concatenate(([True], packed[1:] != packed[:-1]))]
        while self._segments and len(self._segments[-1].numbers) < _GROWTH * len(packed):
            packed = np.concatenate((self._segments.pop().packed(), packed))
            packed.sort(kind="stable")  # It merges runs that are already sorted.
        self._segments.append(_Segment.of(packed, end))
        self._unsorted, self._first, self._bounds = array("I"), end, array("i", [0])
        self._low_bytes = bytearray()
