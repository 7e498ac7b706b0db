"""What an operator is shown of a stopped step, with secrets masked."""

import re
from collections.abc import Callable, Sequence

from zt import jsontext
from zt.detect.risk import Blame
from zt.engine import Decision
from zt.engine.grants import Cover, covers
from zt.jsontext import Json
from zt.redact import Redactor
from zt.rules.findings import Finding
from zt.transcript import Call

_PASSAGE = 1_500
_CONTEXT = 120
_QUOTES = 40
#: Longer than any placeholder. Text with no space within this reach is cut where it stands.
_WORD = 40
_FIRST_WORD = re.compile(rf"\A\S{{0,{_WORD}}}\s+")
_LAST_WORD = re.compile(rf"\s\S{{0,{_WORD}}}\Z")


def evidence(decision: Decision, digest: Callable[[str], str] | None = None) -> Json:
    """Calls are never cut short: an operator approves all of one, so must be able to read it.

    With the server's `digest`, it includes the grants that an approval could make.
    """
    # Addresses stay, since they are what the operator has to judge.
    mask, reply = Redactor(personal=False), decision.assessment.reply
    # The passage goes first: a password that it labels is then masked where a call has it bare.
    blame = decision.risk.blame and _blame(decision.risk.blame, mask)
    blamed = [finding.call for finding in decision.findings]
    calls = [
        {
            "name": mask(call.name),
            "arguments": mask(_readable(call)),
            "blamed": call in blamed,
            "verdict": decision.verdict_of(call).value,
        }
        for call in reply.calls
    ]
    reasons = [_reason(finding, reply.calls, mask) for finding in decision.findings]
    return {
        "reasons": reasons or [{"rule": None, "reason": _by_score(decision)}],
        "text": mask(reply.text),
        "calls": calls,
        "blame": blame,
        "grants": [_offer(cover, mask, digest) for cover in covers(decision)] if digest else [],
    }


def _reason(finding: Finding, calls: Sequence[Call], mask: Redactor) -> Json:
    return {
        "rule": finding.rule.value,
        "reason": mask(finding.reason),
        "call": calls.index(finding.call) if finding.call and finding.call in calls else None,
        "quotes": list(map(mask, finding.quotes[:_QUOTES])),
        "argument": mask(finding.argument),
    }


def _offer(cover: Cover, mask: Redactor, digest: Callable[[str], str]) -> Json:
    return {
        "tool": mask(cover.call.name),
        "destinations": list(map(mask, cover.destinations)),
        "rules": list(dict.fromkeys(rule.value for rule, _ in cover.reasons)),
        # Calls are matched by these, since masking makes different secrets look alike.
        "terms": list(map(digest, cover.terms())),
    }


def _blame(blame: Blame, mask: Redactor) -> Json:
    text, room = blame.text, min(_PASSAGE, blame.end - blame.start + _CONTEXT)
    passage = mask.window(text, *_focus(blame, room), room)
    source, value = mask(blame.source), mask(blame.value)
    # Masking changes lengths, so offsets cannot tell whether an end of the text was reached.
    before = "" if passage.startswith(mask.window(text, 0, 0, room)) else "… "
    after = "" if passage.endswith(mask.window(text, len(text), len(text), room)) else " …"
    needed = (value, blame.passage[:_WORD], blame.passage[-_WORD:])
    if before:
        passage = _without(_FIRST_WORD, passage, needed)
    if after:
        passage = _without(_LAST_WORD, passage, needed)
    return {"passage": before + passage + after, "source": source, "value": value}


def _focus(blame: Blame, room: int) -> tuple[int, int]:
    """The passage or, if its head does not have it, the value that the call took from it."""
    place = blame.text.find(blame.value, blame.start, blame.end)
    end = place + len(blame.value)
    return (place, end) if end > blame.start + room and place >= 0 else (blame.start, blame.end)


def _without(word: re.Pattern[str], passage: str, needed: tuple[str, ...]) -> str:
    """Drops a word that a cut may have split, unless the operator needs it."""
    shorter = word.sub("", passage)
    return passage if any(part in passage and part not in shorter for part in needed) else shorter


def _by_score(decision: Decision) -> str:
    return (
        "No rule fired, but the score of {score} is past the policy's threshold "
        "(action {action}, scope {scope}, injection {injection})."
    ).format_map(decision.figures())


def _readable(call: Call) -> str:
    """JSON escapes could hide a secret from the mask, and a word from the operator."""
    if not call.freeform and "\\u" in call.arguments:
        try:
            return jsontext.readable(jsontext.loads(call.arguments, pairs=jsontext.unique_keys))
        except ValueError:
            pass
    return call.arguments
