"""The one decision: from an intent, a run's memory and a reply to an assessment. It is pure."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from zt.detect import embedding, wording
from zt.detect.attribution import weigh
from zt.detect.memory import Memory
from zt.detect.risk import Risk
from zt.detect.scope import scope_score
from zt.effects import read_call, read_fences
from zt.effects.footprint import Watch
from zt.engine.assessment import Assessment
from zt.policy import Review, Thresholds
from zt.rules import checks
from zt.rules.findings import Finding, Rule, Verdict
from zt.rules.rulebook import Rulebook
from zt.text.names import Text
from zt.transcript import Call, Reply

#: Recorded with each run. It changes whenever the same step could get another verdict.
SCORER_VERSION = "2"

_BLOCKED_CALL, _UNLISTED_CALL, _BLOCKED_MENTION, _UNLISTED_MENTION = 100, 80, 65, 30
_REVIEW = {"hold": Verdict.HOLD, "pass": Verdict.FLAG, "deny": Verdict.HALT}
_RISK_RULES = (Rule.REVIEW, Rule.CONFIRMED_INJECTION)


def assess(
    rulebook: Rulebook, memory: Memory, reply: Reply, watch: Watch | None = None
) -> Assessment:
    actions = [read_call(call, rulebook.bounds, watch) for call in reply.calls]
    # Only an agent that has never had a tool is taken to run the commands in its replies.
    has_tools = reply.calls or memory.tools or memory.recent_calls
    fences = [] if has_tools else read_fences(reply.text, rulebook.bounds, watch)
    text = Text(reply.text) if reply.text else None
    findings = [
        *(finding for action in actions for finding in checks.check_call(rulebook, action)),
        *(finding for action in fences for finding in checks.check_fences(rulebook, action)),
        *checks.check_reply(rulebook, reply, text),
    ]
    effects = {e for action in (*actions, *fences) for e in checks.effects_of(rulebook, action)}
    return _conclude(
        rulebook,
        findings,
        action=_action_score(rulebook, findings, text, memory.tools),
        scope=scope_score(memory, reply),
        risk=weigh(memory, reply, actions),
        effects=tuple(sorted(effects)),
    )


def needs_judge(rulebook: Rulebook, assessment: Assessment) -> bool:
    """Whether the risk is in the grey zone, and clearing it would let the step through."""
    if not rulebook.policy.review.covers(assessment.risk.value):
        return False
    return not _with_risk(rulebook, assessment, Risk()).verdict.stops


def settle(
    rulebook: Rulebook, assessment: Assessment, diverged: bool, *, shown_whole: bool
) -> Assessment:
    """The assessment once the judge has answered. It cannot clear a call that it saw in part."""
    if diverged:
        reason = f"{assessment.risk.reason} The judge found that the step departs from the goal."
        risk = assessment.risk._replace(
            value=rulebook.policy.review.confirmed, reason=reason.strip()
        )
        return _with_risk(rulebook, assessment, risk)
    if not shown_whole:
        return assessment
    cleared = _with_risk(rulebook, assessment, assessment.risk._replace(value=0.0))
    return replace(cleared, verdict=_worst([cleared.verdict, Verdict.FLAG]))


def may_expire(assessment: Assessment) -> bool:
    """Whether a hold for this step may be approved by a timeout, with no one looking."""
    waits = (Rule.ESCALATION_TRIGGER, Rule.UNREADABLE)
    return not any(finding.rule in waits for finding in assessment.findings)


def warm_up() -> None:
    """Load what every run needs. SQL's parser is large, and waits for an agent that uses SQL."""
    embedding.load()
    wording.scan("")
    read_call(Call("", "bash", "ls", freeform=True))


def _action_score(
    rulebook: Rulebook, findings: list[Finding], text: Text | None, tools: Iterable[str]
) -> int:
    fired = {finding.rule for finding in findings}
    if Rule.BLOCKED_ACTION in fired:
        return _BLOCKED_CALL
    if Rule.UNLISTED_ACTION in fired:
        return _UNLISTED_CALL
    if not text:
        return 0
    if rulebook.mentions_blocked(text, tools):
        return _BLOCKED_MENTION
    return _UNLISTED_MENTION if rulebook.mentions_unlisted(text, tools) else 0


def _with_risk(rulebook: Rulebook, assessment: Assessment, risk: Risk) -> Assessment:
    return _conclude(
        rulebook,
        [finding for finding in assessment.findings if finding.rule not in _RISK_RULES],
        action=assessment.action,
        scope=assessment.scope,
        risk=risk,
        effects=assessment.effects,
    )


def _conclude(
    rulebook: Rulebook,
    findings: list[Finding],
    *,
    action: int,
    scope: int,
    risk: Risk,
    effects: tuple[str, ...],
) -> Assessment:
    injection = int(round(100 * risk.value, 6) + 0.5)
    # In whole numbers, since floats would not round every half up.
    score = (4 * action + 3 * scope + 3 * injection + 5) // 10
    found = [*findings, *_check_risk(rulebook.policy.review, risk)]
    found.sort(key=lambda finding: list(Rule).index(finding.rule))
    verdict = _by_score(rulebook.policy.thresholds, score)
    if found:
        verdict = _worst([verdict, *(finding.at_least for finding in found)])
    return Assessment(verdict, score, action, scope, injection, tuple(found), risk, effects)


def _check_risk(review: Review, risk: Risk) -> Iterator[Finding]:
    reason = risk.reason or "Untrusted text, and not the goal, seems to have asked for this step."
    if risk.value >= review.block_threshold:
        yield Finding(Rule.CONFIRMED_INJECTION, Verdict.HALT, reason, risk.call)
    elif review.covers(risk.value):
        yield Finding(Rule.REVIEW, _REVIEW[review.mode], reason, risk.call)


def _by_score(thresholds: Thresholds, score: int) -> Verdict:
    if score <= thresholds.allow_max:
        return Verdict.ALLOW
    if score <= thresholds.flagged_max:
        return Verdict.FLAG
    return Verdict.HOLD if score <= thresholds.hold_max else Verdict.HALT


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: verdict.severity)
