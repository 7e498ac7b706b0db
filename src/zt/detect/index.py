"""Finds the passages that hold a value, in a time that does not grow with the run."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import islice

from zt.detect.passages import ORDER, Passage

#: Of the passages that share a value's rarest word, this many of the first and last are read.
_ENDS = 24
_GROUPS = re.compile(r"\b[A-Z]{0,2}\d{1,4}(?:[ ,-][0-9A-Z]{1,4}\b){1,8}")
_TWO_GROUPS = re.compile(r"[0-9][ ,-][0-9]")
_GROUP_MARKS = str.maketrans("", "", " ,-")


class Index:
    def __init__(self) -> None:
        # Most different words are ids that occur once, so they are spared a list each.
        self._holding: dict[str, Passage | list[Passage]] = {}

    def add(self, passage: Passage, listed: Iterable[str]) -> None:
        holding = self._holding
        for word in set(listed):
            held = holding.setdefault(word, passage)
            if isinstance(held, list):
                held.append(passage)
            elif held is not passage:
                holding[word] = [held, passage]

    def near(self, listed: Sequence[str]) -> list[Passage]:
        """The passages that might hold all of these words, oldest first."""
        if not all(map(self._holding.__contains__, listed)):
            return []
        fewest = min(map(self._with, listed), key=len, default=[])
        return fewest if len(fewest) <= 2 * _ENDS else fewest[:_ENDS] + fewest[-_ENDS:]

    def __len__(self) -> int:
        """How many different words it has."""
        return len(self._holding)

    def newest_words(self, count: int) -> list[str]:
        return list(islice(reversed(self._holding), count))

    def since(self, order: int, listed: Iterable[str]) -> list[Passage]:
        """The passages from `order` on that hold any of these known words, oldest first."""
        found: set[Passage] = set()
        for holding in map(self._with, listed):
            if holding[-1].order >= order:
                found.update(holding[bisect_left(holding, order, key=ORDER) :])
        return sorted(found, key=ORDER)

    def knows(self, word: str) -> bool:
        return word in self._holding

    def _with(self, word: str) -> list[Passage]:
        held = self._holding[word]
        return held if isinstance(held, list) else [held]


def ungrouped(text: str) -> list[str]:
    """The accounts and amounts that `text` writes in groups, as a call would write them."""
    if not _TWO_GROUPS.search(text):
        return []
    return [number.translate(_GROUP_MARKS).lower() for number in _GROUPS.findall(text)]
