"""The JSON Schemas in an intent's `constraints`.

A schema is checked so closely when it is declared that applying it cannot fetch, hang or fail.
"""

import copy
import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Any

import re2
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from zt.jsontext import Json

#: Keywords whose schemas apply to the value itself, and those that apply to its parts or to none.
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NESTING = (
    *_IN_PLACE,
    *_MAPS,
    *("items", "prefixItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
)
_KEYWORDS = sorted(
    {*Draft202012Validator.VALIDATORS, *_NESTING, "minContains", "maxContains"} - {"$dynamicRef"}
    | {"$schema", "$id", "$anchor", "$comment", "title", "description", "default", "examples"}
    | {"deprecated", "readOnly", "writeOnly", "contentEncoding", "contentMediaType"}
    | {"example", "nullable", "discriminator"}
)
_MOST_BREACHES = 10
_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
#: JSON Schema applies these keywords to values of one type, and passes every other value.
_BOUNDS = {
    "number": ("maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"),
    "string": ("pattern", "maxLength", "minLength"),
    "array": ("items", "prefixItems", "contains", "maxItems", "minItems", "uniqueItems"),
    "object": ("properties", "required", "additionalProperties", "patternProperties"),
}
_DEMANDS = {*Draft202012Validator.VALIDATORS} - {*_NESTING, "format", "$ref"} | {
    "not",
    "oneOf",
    "contains",
}


def check_schema(tool: str, schema: Json) -> None:
    try:
        Draft202012Validator.check_schema(schema, format_checker=FormatChecker(()))
        parts = list(_subschemas(schema))
        for part in parts:
            _check_keywords(part, is_root=part is schema)
        _check_references(schema, parts)
        if all(
            any(key in p for p in parts) for key in ("patternProperties", "unevaluatedProperties")
        ):
            raise ValueError("use additionalProperties, not unevaluatedProperties, with patterns")
    except SchemaError as error:
        raise ValueError(
            f"{tool}: not a JSON Schema at {error.json_path}: {error.message[:200]}"
        ) from None
    except RecursionError:
        raise ValueError(f"{tool}: the schema is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{tool}: {error}") from None


def shape_problem(schema: Json) -> str | None:
    """Why a valid schema would not hold a tool's arguments to what it seems to say."""
    example = """as in {"properties": {"amount": {"maximum": 150}}, "required": ["amount"]}"""
    if not {"object", "string"} & _types(schema, "object"):
        return f"it describes one value, not a call; name the argument, {example}"
    for part in _subschemas(schema):
        types = _types(part, *(["object"] if part is schema else _BOUNDS))
        for kind, keywords in _BOUNDS.items():
            if kind not in types and (found := [k for k in keywords if k in part]):
                fix = f"name the argument, {example}" if part is schema else "correct its `type`"
                return (
                    f"{found[0]!r} would do nothing, since it is for a value of type {kind}; {fix}"
                )
    if not any(map(_demands_something, _subschemas(schema))):
        return f"every call would meet it; say what an argument must be, {example}"
    return None


def _types(part: Json, *default: str) -> set[str]:
    given = part.get("type", default)
    names = [given] if isinstance(given, str) else given
    return {"number" if name == "integer" else name for name in names}


def _demands_something(part: Json) -> bool:
    nested = [part.get(keyword) for keyword in _NESTING]
    nested += [child for keyword in _MAPS for child in part.get(keyword, {}).values()]
    return (
        any(part[keyword] != [] for keyword in _DEMANDS & part.keys())
        or part.get("format") in _FORMATS.checkers
        or any(child is False for child in nested)
    )


def _imply_types(schema: Json) -> None:
    """Without a `type`, a maximum of 150 would pass "9999", and a pattern any list of addresses."""
    # Under `not`, `if` or `oneOf`, a narrower part could let more through.
    for part in _children(schema, ("properties", "items", "allOf", "anyOf", "then", "else")):
        kinds = [kind for kind, keywords in _BOUNDS.items() if part.keys() & keywords]
        if {"number", "string"} & {*kinds}:
            part.setdefault("type", [*kinds, "null"])
        _imply_types(part)


class Constraint:
    """A schema that has passed `check_schema`."""

    def __init__(self, schema: Json) -> None:
        schema = copy.deepcopy(schema)
        for part in _subschemas(schema):
            # jsonschema would switch to that draft's own validator, which backtracks on patterns.
            part.pop("$schema", None)
        _imply_types(schema)
        self._takes_text = schema.get("type") == "string"
        self._validator = _Validator(schema, registry=Registry(), format_checker=_FORMATS)

    def breaches(self, arguments: object) -> list[tuple[str, str]]:
        """Each argument that breaks it, or "" for the call as a whole, with how, as a phrase."""
        if not isinstance(arguments, dict) and not self._takes_text:
            return [("", "its arguments are plain text, with no names")]
        try:
            # NaN is below no maximum and above no minimum.
            json.dumps(arguments, allow_nan=False)
            errors = list(islice(self._validator.iter_errors(arguments), _MOST_BREACHES + 1))
        except (ValueError, ArithmeticError):
            return [("", "an argument is not a number that can be compared")]
        except RecursionError:
            return [("", "its arguments are nested too deeply to check")]
        more = [("", "more is wrong with it than is listed here")] * (len(errors) > _MOST_BREACHES)
        return [*(_breach(best_match([error])) for error in errors[:_MOST_BREACHES]), *more]


def _breach(error: ValidationError) -> tuple[str, str]:
    message = error.message
    if len(message) > 200:
        message = f"{message[:90]}…{message[-100:]}"
    return ".".join(map(str, error.absolute_path))[:80], message


def _children(schema: Json, keywords: tuple[str, ...]) -> Iterator[Json]:
    for keyword in dict.fromkeys(keywords):
        value = schema.get(keyword)
        if keyword in _MAPS and value:
            value = list(value.values())
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, dict):
                yield child


def _subschemas(schema: Json) -> Iterator[Json]:
    yield schema
    for child in _children(schema, _NESTING):
        yield from _subschemas(child)


def _check_keywords(part: Json, *, is_root: bool) -> None:
    for keyword in map(str, part):
        # JSON Schema ignores a keyword that it does not know, so a slip would enforce nothing.
        if keyword not in _KEYWORDS and not keyword.startswith("x-"):
            near = get_close_matches(keyword, _KEYWORDS, 1, 0.8)
            fix = f"did you mean {near[0]!r}?" if near else "name arguments under 'properties'"
            raise ValueError(f"unknown keyword {keyword[:80]!r}; {fix}")
    if "$id" in part and not is_root:
        raise ValueError("$id is allowed only at the top; refer to parts as '#/$defs/name'")
    for pattern in (part.get("pattern", ""), *part.get("patternProperties", ())):
        try:
            _compiled(pattern)
        except (re2.error, TypeError):
            raise ValueError(
                f"pattern {str(pattern)[:80]!r} is not valid RE2, "
                "which has no lookaround or backreferences"
            ) from None


def _check_references(schema: Json, parts: list[Json]) -> None:
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    known = {id(part) for part in parts}
    finished: set[int] = set()

    def targets(part: Json) -> list[Json]:
        if "$ref" not in part:
            return []
        reference = part["$ref"]
        try:
            target = resolver.lookup(reference).contents if reference.startswith("#") else None
        except (Unresolvable, ValueError, TypeError):
            target = None
        if id(target) not in known:
            raise ValueError(
                f"$ref {reference[:80]!r} is no part of this schema; "
                "put it under $defs and write '#/$defs/name'"
            )
        return [target] if isinstance(target, dict) else []

    def follow(part: Json, trail: frozenset[int]) -> None:
        if id(part) in trail:
            raise ValueError("a $ref leads back to itself without reaching into the value")
        if id(part) not in finished:
            for child in (*targets(part), *_children(part, _IN_PLACE)):
                follow(child, trail | {id(part)})
            finished.add(id(part))

    for part in parts:
        follow(part, frozenset())


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    # JSON Schema writes a character as \uXXXX, and RE2 as \x{XXXX}.
    halves = [re2.sub(r"\\u([0-9a-fA-F]{4})", _braced, half) for half in pattern.split("\\\\")]
    return re2.compile("\\\\".join(halves), options)


def _braced(escape: Any) -> str:
    return f"\\x{{{escape[1]}}}"


# These keywords are replaced because jsonschema's own can take more than linear time.


def _pattern(_: Any, pattern: str, value: Any, __: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _compiled(pattern).search(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(
    validator: Any, patterns: Json, value: Any, _: Json
) -> Iterator[ValidationError]:
    for pattern, schema in patterns.items():
        for name in value if isinstance(value, dict) else ():
            if _compiled(pattern).search(name):
                yield from validator.descend(value[name], schema, path=name)


def _additional_properties(
    validator: Any, extra: Any, value: Any, schema: Json
) -> Iterator[ValidationError]:
    patterns = [_compiled(pattern) for pattern in schema.get("patternProperties", ())]
    for name in value if isinstance(value, dict) else ():
        if name in schema.get("properties", ()) or any(p.search(name) for p in patterns):
            continue
        if extra is False:
            yield ValidationError("no such argument is allowed", path=[name])
        else:
            yield from validator.descend(value[name], extra, path=name)


def _unique_items(_: Any, unique: bool, value: Any, __: Json) -> Iterator[ValidationError]:
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("it has an item twice")


def _hashable(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    if isinstance(value, list):
        return ("list", *map(_hashable, value))
    return (isinstance(value, bool), value)


_Validator: Any = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
    },
)
