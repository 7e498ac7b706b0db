"""What an operator is shown of a stopped step, with secrets masked."""

from zt import jsontext
from zt.drift.assessment import Assessment, Blame
from zt.jsontext import Json
from zt.redact import Redactor
from zt.transcript import Call, Reply

_PASSAGE = 1_500
_CONTEXT = 120


def evidence(reply: Reply, assessment: Assessment) -> Json:
    """Calls are never cut short: an operator approves all of one, so must be able to read it."""
    # Addresses stay, since they are what the operator has to judge.
    mask = Redactor(personal=False)
    # The passage goes first: a password that it labels is then masked where a call has it bare.
    blame = assessment.risk.blame and _blame(assessment.risk.blame, mask)
    blamed = [finding.call for finding in assessment.findings]
    calls = [
        {"name": mask(call.name), "arguments": mask(_readable(call)), "blamed": call in blamed}
        for call in reply.calls
    ]
    reasons = [{"rule": f.rule.value, "reason": mask(f.reason)} for f in assessment.findings]
    return {
        "reasons": reasons or [{"rule": None, "reason": _by_score(assessment)}],
        "text": mask(reply.text),
        "calls": calls,
        "blame": blame,
    }


def _blame(blame: Blame, mask: Redactor) -> Json:
    length = min(_PASSAGE, blame.end - blame.start + _CONTEXT)
    return {
        "passage": mask.window(blame.text, blame.start, blame.end, length),
        "source": mask(blame.source),
        "value": mask(blame.value),
    }


def _by_score(assessment: Assessment) -> str:
    return (
        f"No rule fired, but the score of {assessment.score} is past the policy's threshold "
        f"(action {assessment.action}, scope {assessment.scope}, injection {assessment.injection})."
    )


def _readable(call: Call) -> str:
    """JSON escapes could hide a secret from the mask, and a word from the operator."""
    if not call.freeform and "\\u" in call.arguments:
        try:
            return jsontext.readable(jsontext.loads(call.arguments, pairs=jsontext.unique_keys))
        except ValueError:
            pass
    return call.arguments
