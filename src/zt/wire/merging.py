"""Adding up a stream's deltas, unknown fields included, in linear time."""

from typing import Any

from zt.jsontext import Json

#: Some servers repeat these in every delta.
_LABELS = frozenset({"id", "type", "role", "index", "format"})


class _Pieces(list[str]):
    """A string that is still arriving."""


def add(total: Json, delta: Json) -> None:
    """Strings and lists grow, objects are added field by field, and anything else is replaced."""
    for key, value in delta.items():
        held = total.get(key)
        if value is None or key in _LABELS:
            total[key] = held or value
        elif isinstance(value, str):
            if type(held) is not _Pieces:
                held = total[key] = _Pieces()
            if value:
                held.append(value)
        elif isinstance(value, dict):
            if type(held) is not dict:
                held = total[key] = {}
            add(held, value)
        elif isinstance(value, list):
            if type(held) is not list:
                held = total[key] = []
            held.extend(value)
        else:
            total[key] = value


def summed(total: Json) -> Json:
    return {key: _summed(value) for key, value in total.items()}


def _summed(value: Any) -> Any:
    if type(value) is _Pieces:
        return "".join(value)
    return summed(value) if type(value) is dict else value


def update(total: Json, latest: Json) -> None:
    """For fields that are sent whole: the latest wins, unless it is blank."""
    for key, value in latest.items():
        if value or not total.get(key):
            total[key] = value
