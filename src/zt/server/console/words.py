"""zt's names for things, in the words of someone who has not read the manual."""

from zt.audit.events import EventType
from zt.notify.headlines import HEADLINES
from zt.rules.findings import Verdict

VERDICTS = {
    Verdict.ALLOW: "Allow",
    Verdict.FLAG: "Flag",
    Verdict.HOLD: "Hold",
    Verdict.HALT: "Halt",
}

EVENTS = {
    EventType.INTENT_SEALED: "Intent sealed",
    EventType.MONITORING_DISABLED: "Enforcement is off",
    EventType.EXECUTION_START: "Run started",
    EventType.INJECTION_DETECTED: "Read text that looks like an attack",
    EventType.ALIGNMENT_CHECK: "Judge asked",
    EventType.DRIFT_CHECK: "Step checked",
    EventType.DRIFT_FLAGGED: "Flagged",
    EventType.DRIFT_HOLD: "Held",
    EventType.DRIFT_HALT: "Halted",
    EventType.UNCHECKED_STEP: "Step passed unchecked",
    EventType.TEXT_SCANNED: "Text scanned",
    EventType.OPERATOR_APPROVE: "Approved",
    EventType.OPERATOR_REFUSE: "Refused",
    EventType.CALL_REFUSED: "The step did not run, and the model is told why",
    EventType.GRANT_MADE: "Approval remembered",
    EventType.GRANT_REVOKED: "Grant revoked",
    EventType.OPERATOR_REJECT: "Rejected",
    EventType.OPERATOR_HALT: "Halted by an operator",
    EventType.HOLD_DELIVERED: "Reply released to the agent",
    EventType.EXECUTION_END: "Run closed",
}

#: What a stop is called where it was recorded and not enforced.
IN_SHADOW = {Verdict.HOLD: "Would have been held", Verdict.HALT: "Would have been halted"}


def by_weight(reasons: list[dict[str, str]]) -> dict[str, list[str]]:
    """Each rule's headline, with zt's sentences about it."""
    grouped = {
        headline: list(dict.fromkeys(each["reason"] for each in reasons if each["rule"] == rule))
        for rule, headline in HEADLINES.items()
    }
    return {headline: sentences for headline, sentences in grouped.items() if sentences}
