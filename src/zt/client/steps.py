"""What a run sends to be checked, and the answers that let it go on."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from zt import jsontext
from zt.jsontext import Json


@dataclass(frozen=True, slots=True)
class Step:
    """What an agent is about to do. A hold belongs to the step exactly as it was sent."""

    #: In Chat Completions form: what the run has not yet seen, then the reply to check.
    messages: tuple[Json, ...] = field(repr=False)
    tools: tuple[Json, ...] = field(default=(), repr=False)
    #: For a step made by `call`, the id that its result should carry.
    call_id: str = ""

    @classmethod
    def reply(cls, messages: Iterable[Json], *, tools: Iterable[Json] = ()) -> Self:
        """The model's reply, which is the last of `messages`."""
        # A copy, because an agent goes on adding to its history while the step is held.
        return cls(tuple(jsontext.loads(jsontext.dumps(list(messages)))), tuple(tools))

    @classmethod
    def call(
        cls,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        after: Iterable[Json] = (),
        tools: Iterable[Json] = (),
    ) -> Self:
        """One tool call. Each has its own id, so an approval never covers a second one like it."""
        call_id = f"call_{secrets.token_hex(12)}"
        function = {"name": name, "arguments": jsontext.readable(dict(arguments or {}))}
        call = {"id": call_id, "type": "function", "function": function}
        step = cls.reply([*after, {"role": "assistant", "tool_calls": [call]}], tools=tools)
        return cls(step.messages, step.tools, call_id)


@dataclass(frozen=True, slots=True)
class Allowed:
    """The only thing that a check returns. Every other verdict is an exception."""

    verdict: Literal["allow", "allow_flagged"]
    #: The hold whose approval let the step through.
    hold_id: str | None = None


@dataclass(frozen=True, slots=True)
class Scan:
    outcome: Literal["ALLOW", "HUMAN_REVIEW", "BLOCK"]
    score: float
    signals: tuple[str, ...]

    def __bool__(self) -> bool:
        raise TypeError("A scan is neither true nor false. Compare its outcome.")
