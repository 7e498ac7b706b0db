"""A call's arguments as a flat list of names and values, however they nest."""

from collections import deque
from collections.abc import Iterator
from typing import Any


def named_values(values: Any) -> Iterator[tuple[str, str]]:
    """Each value with the nearest name above it, the outermost first."""
    pending: deque[tuple[str, Any]] = deque([("", values)])
    while pending:
        name, value = pending.popleft()
        if isinstance(value, dict):
            pending += ((str(key)[:64], inner) for key, inner in value.items())
        elif isinstance(value, list):
            pending += ((name, inner) for inner in value)
        elif isinstance(value, str):
            if value.strip():
                yield name, value
        elif isinstance(value, bool):
            yield name, str(value).lower()
        elif isinstance(value, int | float) and abs(value) < 1e30:
            yield name, str(value).removesuffix(".0")


def leaves(values: Any) -> Iterator[str]:
    """The strings and numbers alone."""
    return (value for _, value in named_values(values) if value not in ("true", "false"))
