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
from zt.server.console.marks import Mark, marks

#: Past this many values, the arguments read better as they were written.
_VALUES = 60
_SEARCHED_FOR_DESTINATIONS = 5_000
#: What fits on a phone's screen without a box that scrolls.
_LINES, _LENGTH = 14, 900
_CARD_LENGTH = 3_000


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
    #: Whether a reason names it as a whole.
    blamed: bool = False

    @property
    def place(self) -> tuple[str, ...]:
        return tuple(re.findall(r'[^.\[\]"]+', self.name))

    @property
    def is_destination(self) -> bool:
        names = tuple(part for part in self.place if not part.isdecimal())
        return bool(names) and not self.long and is_destination(names, self.value)

    @property
    def rank(self) -> int:
        """0 for what is at fault, 1 for where the call goes, and 2 for the rest."""
        return 0 if self.blamed or self.marks else 1 if self.is_destination else 2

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
    reasons, calls = by_weight(evidence["reasons"]), []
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


def by_weight(reasons: list[Json]) -> list[Json]:
    distinct = {(each["reason"], each.get("call")): each for each in reasons}
    return sorted(distinct.values(), key=lambda each: [*HEADLINES].index(each["rule"]))


def _marked(argument: Argument, reasons: list[Json], borrowed: list[str]) -> Argument:
    """The reasons in evidence that release 0.1 stored have no `quotes` or `argument`."""
    quotes = [quote for reason in reasons for quote in reason.get("quotes", ())]
    named = [f"{reason['argument']}." for reason in reasons if reason.get("argument")]
    found = marks(argument.value, [*quotes, *borrowed * argument.long])
    taken = any(value and value.lower() in argument.value.lower() for value in borrowed)
    blamed = taken or f"{'.'.join(argument.place)}.".startswith(tuple(named))
    return replace(argument, marks=found, blamed=blamed)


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
    destinations = [leaf for leaf in leaves if leaf.is_destination]
    return [*destinations[:_VALUES], *[Argument("", written)] * bool(written)]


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
