"""A stopped reply laid out for reading. Nothing in it is dropped, reordered or rounded."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from zt import jsontext
from zt.jsontext import Json

#: Past this many values, the arguments read better as they were written.
_VALUES = 60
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

    @property
    def lines(self) -> int:
        return self.value.count("\n") + 1

    @property
    def long(self) -> bool:
        return self.lines > _LINES or len(self.value) > _LENGTH


@dataclass(frozen=True, slots=True)
class ShownCall:
    name: str
    arguments: list[Argument]
    blamed: bool


@dataclass(frozen=True, slots=True)
class ShownReply:
    calls: list[ShownCall]
    text: Argument
    #: Whether a card in a list has room for all of it. If not, the card offers no Approve.
    brief: bool


def laid_out(evidence: Json) -> ShownReply:
    calls = [
        ShownCall(call["name"], _arguments(call["arguments"]), call["blamed"])
        for call in evidence["calls"]
    ]
    text = Argument("", evidence["text"].strip())
    parts = [text, *(argument for call in calls for argument in call.arguments)]
    length = sum(len(part.name) + len(part.value) for part in parts)
    length += sum(len(call.name) for call in calls)
    return ShownReply(calls, text, length <= _CARD_LENGTH and not any(p.long for p in parts))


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
        leaves = list(islice(_leaves("", value), _VALUES + 1)) if isinstance(value, dict) else []
    except (ValueError, RecursionError):
        leaves = []
    return leaves if 0 < len(leaves) <= _VALUES else [Argument("", written)] * bool(written)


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
