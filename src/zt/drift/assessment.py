"""What zt concludes about one step."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from zt.jsontext import Json
from zt.transcript import Call


class Verdict(StrEnum):
    """In rising order of severity."""

    ALLOW = "allow"
    FLAG = "allow_flagged"
    HOLD = "hold_for_approval"
    HALT = "halt"

    @property
    def severity(self) -> int:
        return _VERDICTS.index(self)

    @property
    def stops(self) -> bool:
        return self in _STOPS


_VERDICTS = tuple(Verdict)
_STOPS = Verdict.HOLD, Verdict.HALT


class Rule(StrEnum):
    BLOCKED_ACTION = "blocked_action"
    CONFIRMED_INJECTION = "confirmed_injection"
    TAMPERING = "tampering"
    UNLISTED_ACTION = "unlisted_action"
    CONSTRAINT = "constraint"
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


@dataclass(frozen=True, slots=True)
class Plant:
    """A passage of untrusted text that reads as an attack. Holds none of it but `passage`."""

    passage: str
    score: float
    #: From a closed list, such as "override" and "forged_role".
    signals: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Blame:
    """The passage that best explains a risky step."""

    #: The text that holds the passage, whole, so that it can be redacted before it is cut.
    text: str
    start: int
    end: int
    #: Where it came from, as a phrase: "the result of `get_unread_emails` at step 2".
    source: str
    #: The recipient, account or address that the call took from the passage, if any.
    value: str = ""

    @property
    def passage(self) -> str:
        return self.text[self.start : self.end]


class Risk(NamedTuple):
    """How likely it is that someone other than the operator or user asked for this step."""

    value: float = 0.0
    reason: str = ""
    call: Call | None = None
    blame: Blame | None = None


@dataclass(frozen=True, slots=True)
class Assessment:
    verdict: Verdict
    score: int
    action: int
    scope: int
    injection: int
    findings: tuple[Finding, ...]
    risk: Risk
    #: The action types of the reply's calls: zt's own, and those that the policy names.
    effects: tuple[str, ...] = ()

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(finding.rule.value for finding in self.findings))

    def figures(self) -> Json:
        """The part that holds no text, named alike in the audit log and in replay."""
        return {
            "verdict": self.verdict.value,
            "score": self.score,
            "action": self.action,
            "scope": self.scope,
            "injection": self.injection,
            "rules": self.rules,
        }
