"""Taking values out of JSON that may have any shape. An error names the place, not the value."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from zt.errors import BadInput, BrokenReply
from zt.jsontext import Json, well_formed

_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode

#: Fields that hold labels and opaque tokens, unless there is a space in them.
_LABELS = frozenset(
    {"type", "id", "status", "call_id", "tool_use_id", "signature"}
    | {"encrypted_content", "encrypted_index", "encrypted_stdout"}
)


def an_object(value: object, place: str) -> Json:
    if not isinstance(value, dict):
        raise BadInput(f"{place} should be an object")
    return value


def a_list(value: object, place: str) -> list[Any]:
    """Null is an empty list."""
    if value is not None and not isinstance(value, list):
        raise BadInput(f"{place} should be a list")
    return value or []


def objects(value: object, place: str) -> Iterator[tuple[Json, str]]:
    """Each object of a list, with its place."""
    for n, member in enumerate(a_list(value, place)):
        yield an_object(member, at := f"{place}[{n}]"), at


def required(parent: Json, key: str, place: str) -> str:
    value = parent.get(key)
    if not isinstance(value, str):
        raise BadInput(f"{place}.{key} should be a string".lstrip("."))
    return well_formed(value)


def optional(parent: Json, key: str, place: str) -> str:
    return "" if parent.get(key) is None else required(parent, key, place)


def a_boolean(body: Json, key: str) -> bool:
    """Providers take "true" or 1 for true, so zt and they could disagree on anything else."""
    value = body.get(key)
    if value is not None and not isinstance(value, bool):
        raise BadInput(f"{key} should be true or false")
    return bool(value)


def type_of(value: object) -> str:
    """The `type` of a value that may be malformed, short enough to show to an operator."""
    kind = value.get("type") if isinstance(value, dict) else None
    return well_formed(kind[:80]) if isinstance(kind, str) else ""


def members(value: object) -> list[Json]:
    """The objects in what may be a list."""
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    """JSON text that keeps every script readable. A string is taken to be such text already."""
    if value is None:
        return ""
    return well_formed(value if isinstance(value, str) else _encode(value))


def prose(value: object) -> str:
    """Every string in a value of unknown shape that a model could read, one to a line."""
    lines: list[str] = []
    stack: list[Any] = [value]
    while stack:
        top = stack.pop()
        if isinstance(top, str):
            lines.append(top)
        elif isinstance(top, list):
            stack.extend(reversed(top))
        elif isinstance(top, dict):
            for key, member in reversed(top.items()):
                opaque = key in _LABELS or (key == "data" and top.get("type") == "base64")
                if not (opaque and isinstance(member, str) and " " not in member):
                    stack += (member, key) if " " in key else (member,)
    return well_formed(joined(lines))


def joined(texts: list[str]) -> str:
    return "\n".join(filter(None, texts))


def unspaced(text: object) -> str:
    """For comparing copies of a text, which servers and clients trim, respace and join."""
    return "".join(as_text(text).split())


def token_counts(usage: object, **paths: str) -> dict[str, int]:
    """The whole numbers in `usage` at these dotted paths."""
    found = {}
    for name, path in paths.items():
        value = usage
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if type(value) is int and 0 <= value < 2**48:
            found[name] = value
    return found


def is_blank(value: object) -> bool:
    """Some servers send every field that they know, and leave the absent ones empty."""
    return all(map(is_blank, value.values())) if isinstance(value, dict) else not value


def without(value: Json, *keys: str) -> Json:
    return {key: member for key, member in value.items() if key not in keys}


@contextmanager
def from_provider() -> Iterator[None]:
    """The same wrong shape is the agent's fault in a request and the provider's in a reply."""
    try:
        yield
    except BadInput as error:
        raise BrokenReply(f"The provider's reply cannot be read: {error}.") from None
