"""JSON as it crosses the wire.

The standard library's parser is used because it keeps what the faster ones refuse or round:
lone surrogates and integers of any size, both of which must reach the provider unchanged.
"""

import json
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

MAX_DEPTH = 200

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    """For `loads`: parsers disagree on which of two equal keys wins, so neither may."""
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("a key is given twice in one object")
    return value


_decode_at = json.JSONDecoder(object_pairs_hook=unique_keys).raw_decode


def loads(data: bytes | str, *, pairs: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """Parse `data`, or raise a ValueError whose message quotes none of it."""
    try:
        text = data if isinstance(data, str) else data.decode("utf-8-sig", "surrogatepass")
        value = json.loads(text, object_pairs_hook=pairs)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None
    return _shallow(value, len(data), MAX_DEPTH)


def value_at(text: str, start: int, depth: int) -> tuple[Any, int]:
    """The value at `start`, of at most `depth` levels and no key twice, and where it ends."""
    try:
        value, end = _decode_at(text, start)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    return _shallow(value, end - start, depth), end


def _shallow(value: Any, length: int, depth: int) -> Any:
    # Each level takes two characters.
    if length > 2 * depth and not within_depth(value, depth):
        raise ValueError(_TOO_DEEP)
    return value


def within_depth(value: object, depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(depth):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return True
    return False


def dumps(value: object) -> str:
    """Compact and all ASCII, so that any database and any encoder can take it."""
    return _encode(value)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8, RE2 and RFC 8785 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def readable(value: object, indent: int | None = None) -> str:
    """For people: every script as itself."""
    return well_formed(json.dumps(value, ensure_ascii=False, indent=indent))
