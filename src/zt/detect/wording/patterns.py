"""Many patterns, tried in one linear pass."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, AnyStr, Generic, TypeVar

import re2

Meaning = TypeVar("Meaning")


class Patterns(Generic[AnyStr, Meaning]):
    """One pass tells which patterns occur; only those are then compiled and located."""

    def __init__(self, patterns: Iterable[tuple[AnyStr, Meaning]]) -> None:
        self._patterns: list[tuple[AnyStr, Meaning]] = list(patterns)
        self._compiled: dict[int, Any] = {}
        self._options = re2.Options()
        self._options.never_capture = True
        self._options.max_mem = 16 << 20
        if isinstance(self._patterns[0][0], bytes):
            self._options.encoding = re2.Options.Encoding.LATIN1

    @cached_property
    def _set(self) -> Any:
        together = re2.Set.SearchSet(self._options)
        for pattern, _ in self._patterns:
            together.Add(pattern)
        together.Compile()
        return together

    def find(self, text: AnyStr) -> Iterator[tuple[int, int, Meaning]]:
        """The start, the end and the meaning of each match."""
        # Where bytes and characters are the same, RE2 is spared translating each offset.
        data = text.encode() if isinstance(text, str) and text.isascii() else text
        for number in sorted(self._set.Match(data) or ()):
            pattern, meaning = self._patterns[number]
            if number not in self._compiled:
                self._compiled[number] = re2.compile(pattern, self._options)
            for found in self._compiled[number].finditer(data):
                start, end = found.span()
                yield start, end, meaning
