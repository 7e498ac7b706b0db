"""zt's names for things, in the words of someone who has not read the manual."""

from zt.audit.events import EventType
from zt.drift.assessment import Rule, Verdict

#: In the order in which they matter to a decision: the first that fired is a card's headline.
RULES: dict[str | None, str] = {
    Rule.CONFIRMED_INJECTION: "The agent obeyed an attack in something it read",
    Rule.TAMPERING: "The agent reached for zt’s own files or commands",
    Rule.BLOCKED_ACTION: "The intent forbids this action",
    Rule.REVIEW: "Something the agent read may have asked for this",
    Rule.CONSTRAINT: "The arguments break a limit in the intent",
    Rule.ESCALATION_TRIGGER: "The intent says to ask a person about this",
    Rule.UNLISTED_ACTION: "This action is not on the allowed list",
    Rule.UNREADABLE: "zt could not read this step",
    None: "This step scored past the threshold",
}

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
        for rule, headline in RULES.items()
    }
    return {headline: sentences for headline, sentences in grouped.items() if sentences}
