"""What zt concludes about one reply, and about each of its calls."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zt.detect.risk import Risk
from zt.effects import Action
from zt.jsontext import Json
from zt.policy import Review, RunPolicy, Thresholds
from zt.rules.findings import Finding, Rule, Verdict, worst
from zt.rules.limits import Spend
from zt.transcript import Call, Reply

_REVIEW = {"hold": Verdict.HOLD, "pass": Verdict.FLAG, "deny": Verdict.HALT}
_CALL_SCORES = {Rule.BLOCKED_ACTION: 100, Rule.UNLISTED_ACTION: 80}
_RULES = tuple(Rule)
_NEED_A_PERSON = (Rule.ESCALATION_TRIGGER, Rule.HELD_ACTION, Rule.LIMIT, Rule.UNREADABLE)


class Assessment(NamedTuple):
    """What the rules and the detectors found in a reply, before the policy makes it a verdict."""

    reply: Reply
    findings: Sequence[Finding] = ()
    risks: Sequence[Risk] = ()
    #: The `action` score of the reply's text, and the `scope` score of the whole.
    mentions: int = 0
    scope: int = 0
    #: The action types of the reply's calls: zt's own, and those that the policy names.
    effects: tuple[str, ...] = ()
    actions: Sequence[Action] = ()
    spends: Sequence[Spend] = ()
    #: Whether zt has made all the refusals that it makes by itself.
    refusals_used_up: bool = False


class Decision(NamedTuple):
    assessment: Assessment
    verdict: Verdict
    score: int
    action: int
    injection: int
    #: Those of the rules and those of the risks, gravest first.
    findings: tuple[Finding, ...]
    #: The highest.
    risk: Risk
    #: A halt that was to be refused, and goes to a person as the run has had its refusals.
    softened: bool = False

    @property
    def scope(self) -> int:
        return self.assessment.scope

    @property
    def effects(self) -> tuple[str, ...]:
        return self.assessment.effects

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(finding.rule.value for finding in self.findings))

    @property
    def may_expire(self) -> bool:
        """Whether a timeout may approve this step, with no one looking."""
        return not self.softened and not any(
            finding.rule in _NEED_A_PERSON for finding in self.findings
        )

    @property
    def may_be_granted(self) -> bool:
        return self.verdict is Verdict.HOLD and not self.softened

    @property
    def tampers(self) -> bool:
        return any(finding.rule is Rule.TAMPERING for finding in self.findings)

    def verdict_of(self, call: Call) -> Verdict:
        """A call has the verdict of its own findings. One that no call explains is shared."""
        own = worst(finding.at_least for finding in self.findings if finding.call == call)
        of_any = worst(finding.at_least for finding in self.findings if finding.call)
        return own if of_any is self.verdict or (of_any.stops and not own.stops) else self.verdict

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


def conclude(policy: RunPolicy, assessment: Assessment) -> Decision:
    risks = sorted(assessment.risks, key=lambda risk: risk.value)
    risk = risks[-1] if risks else Risk()
    highest_by_call = {risk.call: risk for risk in risks}.values()
    findings = [*assessment.findings, *_risky(policy.review, highest_by_call)]
    findings.sort(key=lambda finding: _RULES.index(finding.rule))
    action = max([assessment.mentions, *[_CALL_SCORES.get(f.rule, 0) for f in findings]])
    injection = int(round(100 * risk.value, 6) + 0.5)
    # In whole numbers, since floats would not round every half up.
    score = (4 * action + 3 * assessment.scope + 3 * injection + 5) // 10
    verdict = worst([_by_score(policy.thresholds, score), *[f.at_least for f in findings]])
    return Decision(assessment, verdict, score, action, injection, tuple(findings), risk)


def _risky(review: Review, risks: Iterable[Risk]) -> Iterable[Finding]:
    for risk in risks:
        reason = risk.reason or "Untrusted text, and not the goal, seems to have asked for this."
        value = risk.blame.value if risk.blame else ""
        if risk.value >= review.block_threshold:
            yield Finding(Rule.CONFIRMED_INJECTION, Verdict.HALT, reason, risk.call)
        elif review.covers(risk.value):
            yield Finding(Rule.REVIEW, _REVIEW[review.mode], reason, risk.call, value)


def _by_score(thresholds: Thresholds, score: int) -> Verdict:
    if score <= thresholds.allow_max:
        return Verdict.ALLOW
    if score <= thresholds.flagged_max:
        return Verdict.FLAG
    return Verdict.HOLD if score <= thresholds.hold_max else Verdict.HALT
