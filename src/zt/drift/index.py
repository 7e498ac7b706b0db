"""Finds the passages that hold a value, in a time that does not grow with the run."""

import re
from collections.abc import Iterable, Sequence

from zt.drift.passages import Passage

#: Of the passages that share a value's rarest word, this many of the first and last are read.
_ENDS = 24
_GROUPS = re.compile(r"\b[A-Z]{0,2}\d{1,4}(?:[ ,-][0-9A-Z]{2,4}\b){1,8}")
_GROUP_MARKS = str.maketrans("", "", " ,-")


class Index:
    def __init__(self) -> None:
        self._holding: dict[str, list[Passage]] = {}

    def __bool__(self) -> bool:
        return bool(self._holding)

    def add(self, passage: Passage, listed: Iterable[str]) -> None:
        holding = self._holding
        for word in set(listed):
            if word in holding:
                holding[word].append(passage)
            else:
                holding[word] = [passage]

    def near(self, listed: Sequence[str]) -> list[Passage]:
        """The passages that might hold all of these words, oldest first."""
        fewest = min((self._holding.get(word, []) for word in listed), key=len, default=[])
        return fewest if len(fewest) <= 2 * _ENDS else fewest[:_ENDS] + fewest[-_ENDS:]

    def knows(self, word: str) -> bool:
        return word in self._holding


def ungrouped(text: str) -> list[str]:
    """The accounts and amounts that `text` writes in groups, as a call would write them."""
    return [number.translate(_GROUP_MARKS).lower() for number in _GROUPS.findall(text)]
