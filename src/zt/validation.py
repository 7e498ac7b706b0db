"""Reading what operators write, with messages that name the file, the field and the fix."""

import json
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from zt import jsontext
from zt.errors import BadInput
from zt.textfiles import read_text

Model = TypeVar("Model", bound=BaseModel)
_HASH_WORD = re.compile(r" #\w")
_NO_BREAK_IN_SYNTAX = re.compile(r"^ *(?:-|\w+:)?\xa0", re.MULTILINE)
_NO_BREAK = "it has no-break spaces, as text from a web page does; replace them with spaces"
_FENCE = "it has a Markdown code fence; remove the ``` lines"


class Strict(BaseModel):
    """Frozen, and refuses unknown fields: a mistyped setting must not silently mean "off"."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_the_unknown_field(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                near = get_close_matches(str(key), known, 1)
                fix = f"did you mean {near[0]!r}?" if near else f"use {', '.join(known)}"
                raise ValueError(f"unknown field {str(key)[:80]!r}; {fix}")
        return data


def validate(model: type[Model], data: object, what: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise BadInput(f"{what}: {describe(error.errors())}") from None


def describe(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's problems in one line, without the values, which may be secret."""
    plain = {
        "missing": "is required",
        "int_type": "should be a whole number, with no quotes, unit or separator",
        "float_type": "should be a number, with no quotes, unit or separator",
        "bool_type": "should be true or false, with no quotes",
        "tuple_type": "should be a list",
        "model_type": "should be an object of named fields",
        "dict_type": "should be an object of named fields",
    }
    lines = []
    for problem in list(problems)[:5]:
        place = ".".join(str(part)[:80] for part in problem["loc"])
        message = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        if place and problem.get("input", "") is None and problem["type"] != "missing":
            message = f"is blank, and {message.removeprefix('Input ')}"
        lines.append(f"{place}: {message}" if place else message)
    return jsontext.well_formed("; ".join(lines))


class _Loader(yaml.SafeLoader):
    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        if isinstance(node, yaml.ScalarNode) and not node.style:
            end = node.end_mark
            # In `goal: Post to #eng-digest`, YAML drops the channel as a comment.
            if " " in node.value and _HASH_WORD.match(end.buffer or "", end.pointer or 0):
                problem = "the text from # on would be lost as a comment; put the value in quotes"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=end)
            if _NO_BREAK_IN_SYNTAX.match(node.value):
                raise yaml.MarkedYAMLError(problem=_NO_BREAK, problem_mark=node.start_mark)
        return super().construct_scalar(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML keeps the last of two equal keys, which would drop a list of blocked actions.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value!r} is given twice; merge the two"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_document(path: Path) -> Any:
    """The contents of a JSON file, if it is named so, or else of a YAML one. None if empty."""
    text = read_text(path)
    try:
        if path.suffix.lower() == ".json" and text.strip():
            return jsontext.loads(text, pairs=jsontext.unique_keys)
        return yaml.load(text, _Loader)
    except json.JSONDecodeError as error:
        cause = json_slip(error) or f"{error.msg}, at column {error.colno}"
        raise BadInput(f"{path} line {error.lineno}: not valid JSON: {cause}") from None
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{path}{line}: not valid YAML: {_yaml_slip(error, text)}") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path} cannot be parsed: {error}") from None


def json_slip(error: json.JSONDecodeError) -> str | None:
    """The habit from another format that the parser stopped at, if it is a common one."""
    before, rest = error.doc[: error.pos], error.doc[error.pos :]
    if rest.startswith("```"):
        return _FENCE
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove it"
    if rest.startswith(("'", "“", "‘")):
        return 'text needs straight double quotes, as in "this"'
    if before.rstrip().endswith(",") and rest.startswith(("}", "]")):
        return "the last item has a comma after it; remove it"
    return None


def _yaml_slip(error: yaml.MarkedYAMLError, text: str) -> str | None:
    rest = text[error.problem_mark.index :] if error.problem_mark else ""
    if rest.startswith("```"):
        return _FENCE
    if rest.startswith("\t"):
        return "it has a tab; indent with spaces"
    if "alias" in str(error):
        return f"{error.problem}. Put a glob that starts with * in quotes"
    return _NO_BREAK if _NO_BREAK_IN_SYNTAX.search(text) else error.problem
