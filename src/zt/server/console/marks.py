"""Finding the lines of an argument that a reason quotes."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

_MOST_OF_A_QUOTE = 20
#: In a longer line only this much is marked on each side of the quote.
_REACH = 160
_LONGEST_COMPARED = 50_000
#: A quote is the command as it would run, so its quoting and line breaks are gone.
_GAP = r"""[\s"'\\]+"""
_ASSIGNMENT = re.compile(r"\s*(?:export |local )?(\w+)=")


class Mark(NamedTuple):
    start: int
    end: int
    line: int


def marks(text: str, quotes: Iterable[str]) -> list[Mark]:
    """In the order of the quotes."""
    found: dict[Mark, None] = {}
    for quote in dict.fromkeys(quotes):
        words = _GAP.join(map(re.escape, filter(None, re.split(_GAP, quote))))
        exact = list(_lines(text, rf"(?<![\w/.-]){words}(?![\w/-])")) if words else []
        for mark in exact or _likest_line(text, quote):
            # What is quoted may reach its command through a variable.
            if assigned := _ASSIGNMENT.match(text, mark.start, mark.end):
                found |= dict.fromkeys(_lines(text, rf"\$\{{?{assigned[1]}\b"))
            found[mark] = None
    return list(found)


def _lines(text: str, pattern: str) -> Iterator[Mark]:
    matches = re.finditer(pattern, text, re.IGNORECASE)
    return (_line(text, *match.span()) for match in islice(matches, _MOST_OF_A_QUOTE))


def _line(text: str, start: int, end: int) -> Mark:
    first, last = text.rfind("\n", 0, start) + 1, text.find("\n", end)
    last = len(text) if last < 0 else last
    return Mark(max(first, start - _REACH), min(last, end + _REACH), text.count("\n", 0, first) + 1)


def _likest_line(text: str, quote: str) -> list[Mark]:
    """For a quote that a loop or a variable put together: the line with most of its words."""
    wanted = set(re.findall(r"\w+", quote.lower()))

    def shared(line: re.Match[str]) -> int:
        return len(wanted.intersection(re.findall(r"\w+", line[0].lower())))

    lines = re.finditer(r".+", text) if "\n" in text and len(text) < _LONGEST_COMPARED else ()
    best = max(lines, key=shared, default=None)
    return [_line(text, *best.span())] if best and 2 * shared(best) > len(wanted) else []
