"""Why a step was stopped and what came of it, in the same words wherever a person reads that."""

from zt.jsontext import Json
from zt.rules.findings import Rule

#: In the order in which they matter to a decision: the first that fired heads a console card.
HEADLINES: dict[str | None, str] = {
    Rule.CONFIRMED_INJECTION: "The agent obeyed an attack in something it read",
    Rule.TAMPERING: "The agent reached for zt’s own files or commands",
    Rule.BLOCKED_ACTION: "This job forbids this action",
    Rule.REVIEW: "Something the agent read may have asked for this",
    Rule.CONSTRAINT: "The call goes beyond what this job permits",
    Rule.LIMIT: "This would pass a limit for the run",
    Rule.HELD_ACTION: "This action needs a person’s approval",
    Rule.ESCALATION_TRIGGER: "This is something to ask a person about",
    Rule.UNLISTED_ACTION: "This action is not on the allowed list",
    Rule.UNREADABLE: "zt could not read this step",
    # No rule fired.
    None: "This step scored past the threshold",
}

#: What follows from each way that a hold can end.
CONSEQUENCES = {
    "approved": "The agent may go on.",
    "refused": "The step did not run, and the model is told to go on without it.",
    "rejected": "The run is stopped.",
    "void": "The run closed before anyone decided.",
}
_WITH_NO_OPERATOR = {
    "approved": "Approved by its timeout.",
    "refused": "Refused automatically.",
    "rejected": "Rejected, with no one to ask.",
    "void": "Lapsed.",
}


def decided_by(state: str, operator: str | None) -> str:
    return f"{state.capitalize()} by {operator}." if operator else _WITH_NO_OPERATOR[state]


def covered(grant: Json) -> str:
    """The calls that a grant lets through, or would."""
    where = "; ".join(grant["destinations"]) or "any arguments"
    return f"{grant['tool']} ({where}), when stopped for {', '.join(grant['rules']) or 'its score'}"
