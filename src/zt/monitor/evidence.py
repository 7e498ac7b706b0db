"""What an operator is shown of a stopped step, with secrets masked."""

from zt import jsontext
from zt.drift.assessment import Assessment
from zt.jsontext import Json
from zt.redact import Redactor
from zt.transcript import Call, Reply

_PASSAGE = 1_500


def evidence(reply: Reply, assessment: Assessment) -> Json:
    """Calls are never cut short: an operator approves all of one, so must be able to read it."""
    # Addresses stay, since they are what the operator has to judge.
    mask = Redactor(personal=False)
    blamed = [finding.call for finding in assessment.findings]
    reasons = [{"rule": f.rule.value, "reason": mask(f.reason)} for f in assessment.findings]
    blame = assessment.risk.blame
    return {
        "reasons": reasons or [{"rule": None, "reason": _by_score(assessment)}],
        "text": mask(reply.text),
        "calls": [
            {"name": mask(call.name), "arguments": mask(_readable(call)), "blamed": call in blamed}
            for call in reply.calls
        ],
        "blame": blame
        and {
            "source": mask(blame.source),
            "passage": mask.window(
                blame.text, blame.start, blame.end, min(_PASSAGE, blame.end - blame.start + 200)
            ),
            "value": mask(blame.value),
        },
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
