"""A request's body, parsed only where it differs from the run's last one.

An agent resends its whole conversation at each step, so nearly all of a body has been seen before.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from zt import jsontext
from zt.jsontext import MAX_DEPTH, Json
from zt.transcript import Conversation

#: Parts are split off in Python, so a body of very many is quicker to parse whole.
_MOST_PARTS = 10_000
_MOST_KEYS = 100
#: Kept parts take over twice their size. Screenshots can fill this much.
_MOST_BYTES = 32 * 1024 * 1024
_EACH_PART = 100

_SPACE = r"[ \t\n\r]*+"
_KEY = rf'{_SPACE}"([a-zA-Z_]++)"{_SPACE}:{_SPACE}'
_FIRST_KEY, _NEXT_KEY = re.compile(rf"{_SPACE}\{{{_KEY}"), re.compile(rf"{_SPACE},{_KEY}")
_FIRST_PART = re.compile(rf"\[{_SPACE}(?=\{{)")
_NEXT_PART = re.compile(rf"{_SPACE},{_SPACE}(?=\{{)")
_LIST_END, _BODY_END = re.compile(rf"{_SPACE}\]"), re.compile(rf"{_SPACE}\}}{_SPACE}\Z")


class Part(dict[str, Any]):
    """A message, item or tool. Requests share it, so whoever would change it makes a copy."""

    __slots__ = ("read", "sent")

    def __init__(self, value: Json, sent: bytes) -> None:
        super().__init__(value)
        #: As the agent spelled it. No key comes twice in it, so every parser reads it alike.
        self.sent = sent
        #: The function that last read it, and what that found.
        self.read: tuple[object, Conversation] | None = None


@dataclass(frozen=True, slots=True)
class Parts:
    """The lists of objects at the top level of a body."""

    by_key: Mapping[str, list[Part]] = field(default_factory=dict)
    #: What keeping them costs, in characters of a run's memory.
    size: int = 0


def parse(data: bytes, last: Parts) -> tuple[Any, Parts]:
    """The value, or the error, is that of `jsontext.loads`."""
    if len(data) <= _MOST_BYTES:
        with suppress(ValueError):
            return _in_parts(data, last)
    return jsontext.loads(data), Parts()


def write(body: Json) -> bytes:
    """Parts go as they came, and the rest is written out again."""
    plain: Json = {}
    # Joined once, since each copy of a large body takes milliseconds.
    pieces = [b"{"]
    for key, value in body.items():
        if type(value) is list and Part in map(type, value):
            if plain:
                pieces += _written(plain)[1:-1], b","
                plain = {}
            parts = [b","] * (2 * len(value) - 1)
            parts[::2] = [one.sent if type(one) is Part else _written(one) for one in value]
            pieces += _written(key), b":[", *parts, b"]", b","
        else:
            plain[key] = value
    if len(pieces) == 1:
        return _written(plain)
    pieces[-1] = b"," + _written(plain)[1:] if plain else b"}"
    return b"".join(pieces)


def _written(value: object) -> bytes:
    return jsontext.dumps(value).encode()


def _in_parts(data: bytes, last: Parts) -> tuple[Json, Parts]:
    """Raises ValueError for any body but an object of the usual shape, valid or not."""
    # One character for each byte, so that both have the same places, and no decoding is paid for.
    text, at, room = data.decode("latin-1"), 0, _MOST_PARTS
    value: Json = {}
    parts: dict[str, list[Part]] = {}
    while found := (_NEXT_KEY if value else _FIRST_KEY).match(text, at):
        key, at = found[1], found.end()
        if key in value or len(value) == _MOST_KEYS:
            raise ValueError
        if _FIRST_PART.match(text, at):
            parts[key], at = _parts(data, text, at, last.by_key.get(key, []), room)
            value[key] = list(parts[key])
            room -= len(parts[key])
        else:
            value[key], at = _value_at(data, text, at, MAX_DEPTH - 1)
    if not (value and _BODY_END.match(text, at)):
        raise ValueError
    return value, Parts(parts, len(data) + _EACH_PART * (_MOST_PARTS - room))


def _value_at(data: bytes, text: str, at: int, depth: int) -> tuple[Any, int]:
    value, end = jsontext.value_at(text, at, depth)
    if not (own := data[at:end]).isascii():
        value, _ = jsontext.value_at(own.decode(), 0, depth)
    return value, end


def _parts(
    data: bytes, text: str, at: int, earlier: list[Part], room: int
) -> tuple[list[Part], int]:
    """The list of objects that starts at `at`, and where it ends."""
    parts: list[Part] = []
    place, gap = 0, _FIRST_PART.match(text, at)
    places: dict[bytes, int] = {}
    while gap and len(parts) < room:
        at = gap.end()
        # An object's text ends itself, so the same bytes are the same object.
        if place < len(earlier) and data.startswith(earlier[place].sent, at):
            part = earlier[place]
        else:
            value, end = _value_at(data, text, at, MAX_DEPTH - 2)
            part = Part(value, data[at:end])
            if place < len(earlier):
                # An agent that trims its history moves what follows.
                places = places or {one.sent: n for n, one in enumerate(earlier)}
                if part.sent in places:
                    part = earlier[place := places[part.sent]]
        place += 1
        parts.append(part)
        gap = _NEXT_PART.match(text, at := at + len(part.sent))
    if not (closed := _LIST_END.match(text, at)):
        raise ValueError
    return parts, closed.end()
