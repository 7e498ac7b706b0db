"""Many weighted patterns, tried in one linear pass."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import re2

from zt.drift.wording.evidence import Cue, Signal

Rule = tuple[Signal, float, bytes]


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.max_mem = 16 << 20
    return options


@cache
def _compiled(pattern: bytes) -> Any:
    return re2.compile(pattern, _options())


class Patterns:
    """One pass tells which patterns occur; only those are then compiled and located."""

    def __init__(self, patterns: Iterable[bytes]) -> None:
        self._patterns = tuple(patterns)
        self._set = re2.Set.SearchSet(_options())
        for pattern in self._patterns:
            self._set.Add(pattern)
        self._set.Compile()

    def find(self, data: bytes) -> Iterator[tuple[int, int, int]]:
        """The number of the pattern, the start and the end, for each match."""
        for number in sorted(self._set.Match(data) or ()):
            for found in _compiled(self._patterns[number]).finditer(data):
                yield number, *found.span()


class Rules:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = tuple(rules)
        self._patterns = Patterns(pattern for _, _, pattern in self._rules)

    def find(self, data: bytes) -> list[Cue]:
        found = self._patterns.find(data)
        return [Cue(start, end, *self._rules[number][:2]) for number, start, end in found]


def narrow(text: str) -> bytes:
    """One byte for each character, so that offsets carry over. Beyond Latin-1 it is `?`."""
    return text.encode("latin-1", "replace")
