"""Google's JSON, in which a field has two names and a list of one may be written as its member."""

import re
from collections.abc import Iterator

from zt.errors import BadInput
from zt.jsontext import Json
from zt.wire.shapes import an_object, objects

_SNAKE = re.compile("_([a-z])")


def camel_cased(value: object, place: str) -> Json:
    """An object by its camelCase names. Given both, zt and Google could read different ones."""
    given = an_object(value, place)
    if "_" not in "".join(given):
        return given
    named = {_SNAKE.sub(lambda found: found[1].upper(), key): one for key, one in given.items()}
    if len(named) < len(given):
        raise BadInput(f"{place} has a field in both camelCase and snake_case")
    return named


def lone_as_list(value: object) -> object:
    return [value] if isinstance(value, dict) else value


def each_object(value: object, place: str) -> Iterator[tuple[Json, str]]:
    return ((camel_cased(one, at), at) for one, at in objects(lone_as_list(value), place))


def parts_in(content: Json, place: str) -> list[tuple[Json, str]]:
    return list(each_object(content.get("parts"), f"{place}.parts"))


def canonical_base64(data: str) -> str:
    """Clients write the same bytes again in base64's other alphabet."""
    return data.replace("+", "-").replace("/", "_").rstrip("=")
