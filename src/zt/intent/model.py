import re
import secrets
from hashlib import sha256
from typing import Annotated, Any, Self

import rfc8785
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from zt.jsontext import Json, within_depth
from zt.validation import Strict

_MOST_NESTED = 64
ANCHOR_TAG = re.compile(r"<\s*(?:/\s*)?zt\s*:\s*intent", re.IGNORECASE)


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def _prose(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank; give it some text")
    if ANCHOR_TAG.search(text):
        raise ValueError("contains a zt:intent tag, which only zt may write; remove it")
    return text


def _identifier(text: str) -> str:
    if not re.fullmatch(r"\w[\w.:@-]*", text):
        raise ValueError("should be letters, digits and _ . : @ -, and start with no punctuation")
    return text


def _label(text: str) -> str:
    if not text.isprintable():
        raise ValueError("contains a control character; remove it")
    return text


def _one_action(text: str) -> str:
    if "," in text:
        raise ValueError("has a comma, so it would match no tool; list each action by itself")
    return text


Phrase = Annotated[str, Field(max_length=2_000), AfterValidator(_prose)]
Phrases = Annotated[tuple[Phrase, ...], Field(max_length=2_000)]
Actions = Annotated[
    tuple[Annotated[Phrase, AfterValidator(_one_action)], ...], Field(max_length=2_000)
]
Label = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_label)]


def _amount(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 2**53:
        raise ValueError("should be a number from 0 to 2^53, with no quotes, unit or separator")
    # 500 and 500.0 hash alike, so they are stored alike too.
    return int(value) if value == int(value) else value


def _is_empty(value: object) -> bool:
    return not value


class Limit(Strict):
    """Ceilings for a whole run."""

    calls: Annotated[int, BeforeValidator(_amount)] | None = Field(
        None, exclude_if=lambda calls: calls is None
    )
    #: An argument's name, and the most that its values may add up to.
    total: dict[Phrase, Annotated[int | float, BeforeValidator(_amount)]] = Field(
        default_factory=dict, exclude_if=_is_empty
    )

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.calls is None and not self.total:
            raise ValueError("limits nothing; give it `calls`, or a `total` for an argument")
        return self


UNNAMED_AGENT = "default"


class Intent(Strict):
    goal: Annotated[str, Field(max_length=100_000), AfterValidator(_prose)]
    run_id: Annotated[str, Field(max_length=128), AfterValidator(_identifier)] = Field(
        default_factory=lambda: new_id("run")
    )
    agent_id: Label = UNNAMED_AGENT
    skill: Label | None = None
    scope: Phrases = ()
    allowed_actions: Actions = ("*",)
    blocked_actions: Actions = ()
    escalation_triggers: Phrases = ()
    #: A tool's name, and the JSON Schema that its arguments must meet.
    constraints: dict[Phrase, dict[str, Any]] = Field(default_factory=dict)
    # These two are left out of the JSON when empty, so an intent without them keeps its hash.
    #: Tools, globs or effects that need a person, even if they are allowed.
    held_actions: Actions = Field((), exclude_if=_is_empty)
    #: A tool, glob or effect, and its ceilings.
    limits: dict[Phrase, Limit] = Field(default_factory=dict, exclude_if=_is_empty)

    @field_validator("constraints")
    @classmethod
    def _schemas_are_valid(cls, constraints: dict[str, Json]) -> dict[str, Json]:
        # The log nests an intent inside an event, and must still be able to read it back.
        if not within_depth(constraints, _MOST_NESTED):
            raise ValueError(f"is nested more than {_MOST_NESTED} levels deep")
        if constraints:
            from zt.intent.schemas import check_schema  # slow to import, and seldom needed

            for tool, schema in constraints.items():
                check_schema(tool, schema)
        return constraints

    @model_validator(mode="after")
    def _can_be_hashed(self) -> Self:
        try:
            rfc8785.dumps(self.model_dump())
        except ValueError:
            raise ValueError(
                "constraints: use only JSON values, whole characters and integers below 2^53"
            ) from None
        return self

    def as_json(self) -> Json:
        return self.model_dump(mode="json")

    def hash(self) -> str:
        return sha256(rfc8785.dumps(self.as_json())).hexdigest()
