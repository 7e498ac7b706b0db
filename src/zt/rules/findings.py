"""The verdicts, the names of the rules, and what a rule reports when it fires."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from zt.transcript import Call


class Verdict(StrEnum):
    """In rising order of severity."""

    ALLOW = "allow"
    FLAG = "allow_flagged"
    HOLD = "hold_for_approval"
    HALT = "halt"

    @property
    def stops(self) -> bool:
        return self in _STOPS


_VERDICTS = tuple(Verdict)
_STOPS = Verdict.HOLD, Verdict.HALT


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_VERDICTS.index, default=Verdict.ALLOW)


class Rule(StrEnum):
    BLOCKED_ACTION = "blocked_action"
    CONFIRMED_INJECTION = "confirmed_injection"
    TAMPERING = "tampering"
    UNLISTED_ACTION = "unlisted_action"
    CONSTRAINT = "constraint"
    LIMIT = "limit"
    HELD_ACTION = "held_action"
    ESCALATION_TRIGGER = "escalation_trigger"
    UNREADABLE = "unreadable"
    REVIEW = "review"


@dataclass(frozen=True, slots=True)
class Finding:
    """A rule that fired."""

    rule: Rule
    at_least: Verdict
    #: A sentence for the operator. It quotes the agent, so it never enters the audit log.
    reason: str
    call: Call | None = None
    #: What set it off, such as an effect or a trigger. A grant covers only the same cause.
    cause: str = ""
    #: The parts of the call that are at fault, gravest first; or the argument, as in `items.0.id`.
    quotes: tuple[str, ...] = ()
    argument: str = ""
