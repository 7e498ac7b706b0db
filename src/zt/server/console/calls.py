"""A stopped reply laid out for reading. What is at fault comes first, and nothing is rounded."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from zt import jsontext
from zt.engine.grants import is_destination
from zt.jsontext import Json
from zt.notify.headlines import HEADLINES

#: Past this many values, the arguments read better as they were written.
_VALUES = 60
_SEARCHED_FOR_DESTINATIONS = 5_000
#: What fits on a phone's screen without a box that scrolls.
_LINES, _LENGTH = 14, 900
_CARD_LENGTH = 3_000
_MOST_QUOTES, _MOST_OF_A_QUOTE = 60, 20
#: In a longer line only this much is marked on each side of the quote.
_REACH = 160
_LONGEST_COMPARED = 50_000
#: A quote is the command as it would run, so its quoting and line breaks are gone.
_GAP = r"""[\s"'\\]+"""
_PART = re.compile(r'[^.\[\]"]+')
_ASSIGNMENT = re.compile(r"\s*(?:export |local )?(\w+)=")

#: Where a marked line starts and ends, and its number.
Mark = tuple[int, int, int]


class _Literal(str):
    """A number as it was written: a float could round it."""


@dataclass(frozen=True, slots=True)
class Argument:
    #: A path such as `edits[0].text`, or "" for arguments that are shown as written.
    name: str
    value: str
    #: Tells `null`, `7` and `[]` from the strings that look the same.
    literal: bool = False
    #: Gravest first.
    marks: Sequence[Mark] = ()
    #: 0 for what is at fault, 1 for where the call goes, and 2 for the rest.
    rank: int = 2

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """All of the value in order, and whether each piece is marked."""
        done = 0
        for start, end, _ in sorted(self.marks):
            yield self.value[done:start], False
            yield self.value[max(start, done) : end], True
            done = max(done, end)
        yield self.value[done:], False

    @property
    def lines(self) -> int:
        return self.value.count("\n") + 1

    @property
    def long(self) -> bool:
        return self.lines > _LINES or len(self.value) > _LENGTH


@dataclass(frozen=True, slots=True)
class ShownCall:
    #: Its place in the reply, from 1.
    number: int
    name: str
    arguments: list[Argument]
    blamed: bool


@dataclass(frozen=True, slots=True)
class ShownReply:
    reasons: list[Json]
    calls: list[ShownCall]
    text: Argument
    #: Whether a card in a list has room for all of it. If not, the card offers no Approve.
    brief: bool


def laid_out(evidence: Json) -> ShownReply:
    reasons, calls = sorted(evidence["reasons"], key=lambda r: [*HEADLINES].index(r["rule"])), []
    reasons = list({(each["reason"], each.get("call")): each for each in reasons}.values())
    borrowed = [evidence["blame"]["value"]] if evidence["blame"] else []
    for index, call in enumerate(evidence["calls"]):
        own = [reason for reason in reasons if reason.get("call") == index]
        arguments = [_marked(a, own, borrowed) for a in _arguments(call["arguments"])]
        arguments.sort(key=lambda argument: (argument.rank, argument.long))
        calls.append(ShownCall(index + 1, call["name"], arguments, call["blamed"]))
    gravest = [*(reason.get("call") for reason in reasons), *range(len(calls))]
    calls.sort(key=lambda call: (not call.blamed, gravest.index(call.number - 1)))
    of_text = [reason for reason in reasons if reason.get("call") is None]
    text = _marked(Argument("", evidence["text"].strip()), of_text, [])
    parts = [text, *(argument for call in calls for argument in call.arguments)]
    length = sum(len(part.name) + len(part.value) for part in parts)
    length += sum(len(call.name) for call in calls)
    brief = length <= _CARD_LENGTH and not any(part.long for part in parts)
    return ShownReply(reasons, calls, text, brief)


def _marked(argument: Argument, reasons: list[Json], borrowed: list[str]) -> Argument:
    """The reasons in evidence that release 0.1 stored have no `quotes` or `argument`."""
    quotes = [quote for reason in reasons for quote in reason.get("quotes", ())]
    named = [f"{reason['argument']}." for reason in reasons if reason.get("argument")]
    found = _marks(argument.value, [*quotes, *borrowed * argument.long])
    taken = any(value and value.lower() in argument.value.lower() for value in borrowed)
    place = ".".join(_PART.findall(argument.name))
    at_fault = found or taken or f"{place}.".startswith(tuple(named))
    return replace(argument, marks=found, rank=0 if at_fault else 2 - _is_destination(argument))


def _is_destination(argument: Argument) -> bool:
    names = tuple(part for part in _PART.findall(argument.name) if not part.isdecimal())
    return bool(names) and not argument.long and is_destination(names, argument.value)


def _marks(text: str, quotes: list[str]) -> list[Mark]:
    """The lines that hold each quote, in the order of the quotes."""
    found: dict[Mark, None] = {}
    for quote in islice(dict.fromkeys(quotes), _MOST_QUOTES):
        words = _GAP.join(map(re.escape, filter(None, re.split(_GAP, quote))))
        exact = list(_lines(text, rf"(?<![\w/.-]){words}(?![\w/-])")) if words else []
        for mark in exact or _likest_line(text, quote):
            # What is quoted may reach its command through a variable.
            if assigned := _ASSIGNMENT.match(text, *mark[:2]):
                found |= dict.fromkeys(_lines(text, rf"\$\{{?{assigned[1]}\b"))
            found[mark] = None
    return list(found)


def _lines(text: str, pattern: str) -> Iterator[Mark]:
    matches = re.finditer(pattern, text, re.IGNORECASE)
    return (_line(text, *match.span()) for match in islice(matches, _MOST_OF_A_QUOTE))


def _line(text: str, start: int, end: int) -> Mark:
    first, last = text.rfind("\n", 0, start) + 1, text.find("\n", end)
    last = len(text) if last < 0 else last
    return max(first, start - _REACH), min(last, end + _REACH), text.count("\n", 0, first) + 1


def _likest_line(text: str, quote: str) -> list[Mark]:
    """For a quote that a loop or a variable put together: the line with most of its words."""
    wanted = set(re.findall(r"\w+", quote.lower()))

    def shared(line: re.Match[str]) -> int:
        return len(wanted.intersection(re.findall(r"\w+", line[0].lower())))

    lines = re.finditer(r".+", text) if "\n" in text and len(text) < _LONGEST_COMPARED else ()
    best = max(lines, key=shared, default=None)
    return [_line(text, *best.span())] if best and 2 * shared(best) > len(wanted) else []


def _arguments(written: str) -> list[Argument]:
    try:
        value = json.loads(
            written,
            object_pairs_hook=jsontext.unique_keys,
            parse_int=_Literal,
            parse_float=_Literal,
        )
        if value == {}:
            return []
        found = _leaves("", value) if isinstance(value, dict) else ()
        leaves = list(islice(found, _SEARCHED_FOR_DESTINATIONS))
    except (ValueError, RecursionError):
        leaves = []
    if 0 < len(leaves) <= _VALUES:
        return leaves
    destinations = islice(filter(_is_destination, leaves), _VALUES)
    return [*destinations, Argument("", written)] if written else []


def _leaves(path: str, value: Any) -> Iterator[Argument]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            name = key if key.isidentifier() else json.dumps(key, ensure_ascii=False)
            yield from _leaves(f"{path}.{name}" if path else name, item)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(f"{path}[{index}]", item)
    elif isinstance(value, str) and value:
        yield Argument(path, value, isinstance(value, _Literal))
    else:
        yield Argument(path, json.dumps(value), literal=True)
