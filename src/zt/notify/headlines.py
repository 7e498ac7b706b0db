"""Why a step was stopped, in the same words in a notification and on the page that it links to."""

from zt.rules.findings import Rule

#: In the order in which they matter to a decision: the first that fired heads a console card.
HEADLINES: dict[str | None, str] = {
    Rule.CONFIRMED_INJECTION: "The agent obeyed an attack in something it read",
    Rule.TAMPERING: "The agent reached for zt’s own files or commands",
    Rule.BLOCKED_ACTION: "The intent forbids this action",
    Rule.REVIEW: "Something the agent read may have asked for this",
    Rule.CONSTRAINT: "The arguments break a constraint in the intent",
    Rule.LIMIT: "This would pass a limit for the run",
    Rule.HELD_ACTION: "The intent says that this action needs a person",
    Rule.ESCALATION_TRIGGER: "The intent says to ask a person about this",
    Rule.UNLISTED_ACTION: "This action is not on the allowed list",
    Rule.UNREADABLE: "zt could not read this step",
    # No rule fired.
    None: "This step scored past the threshold",
}
