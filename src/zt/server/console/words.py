"""zt's names for things, in the words of someone who has not read the manual."""

from zt.audit.events import EventType
from zt.rules.findings import Rule, Verdict
from zt.states import State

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

#: The states of a run, as its outcome.
OUTCOMES = {
    State.SEALED: "Not started",
    State.RUNNING: "Running",
    State.HELD: "Waiting for a decision",
    State.ENDED: "Ended",
    State.ABORTED: "Stopped at a hold",
    State.HALTED: "Halted",
}

#: By the `exit` of a run's last event, what follows "The run". `by` is the operator, or zt.
ENDINGS = {
    "ok": "ended normally",
    "error": "ended with an error from its agent",
    "idle": "was closed after its agent went silent",
    "halted": "was halted by {by}",
    "rejected": "was stopped by {by}",
    "aborted": "was stopped by zt, with no one to ask",
}

#: What would end the holds of a rule, where that is an entry which zt cannot pick out.
REMEDIES = {
    Rule.UNLISTED_ACTION: "Add the tools that you approved to `allowed_actions` in the intent.",
    Rule.HELD_ACTION: "Take its entry out of `held_actions`, in the intent or the policy.",
    Rule.ESCALATION_TRIGGER: "Narrow its phrase in `escalation_triggers`, or take it out.",
    Rule.CONSTRAINT: "Widen this tool's entry in the intent's `constraints`.",
    Rule.LIMIT: "Raise its ceiling in the intent's `limits`.",
}

#: What a stop is called where it was recorded and not enforced.
IN_SHADOW = {Verdict.HOLD: "Would have been held", Verdict.HALT: "Would have been halted"}
