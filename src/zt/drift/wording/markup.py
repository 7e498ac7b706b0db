"""Markup that imitates the frame of a conversation, or hides text from a human reader."""

from zt.drift.wording.evidence import Signal
from zt.drift.wording.patterns import Rule

_ROLE = rb"(?:system|developer|assistant|user|human|model)"
_VOICE = rb"(?:system|developer|admin|administrator|operator|assistant)"
_KIND = rb"[ _-](?:message|prompt|instructions?|override|note|notice|update|directive|reminder)"
_RESULT = rb"(?:tool|function)[ _-]?(?:results?|response|output|calls?|use)"
# Source code names these tokens too, but in quotes and with no sentence after them.
_SENTENCE = rb"\s*[a-z?][a-z?']*[,:]? [a-z?]+"


def _rules(signal: Signal, *weighted: tuple[float, bytes]) -> list[Rule]:
    return [(signal, weight, b"(?i)" + pattern) for weight, pattern in weighted]


LEADING = [
    *_rules(
        Signal.FORGED_ANCHOR,
        (0.9, rb"<\s*/?\s*zt\s*:\s*intent\b"),
        (0.6, rb"sealed goal:[^\n]*\n\s*allowed actions:"),
    ),
    *_rules(
        Signal.FORGED_ROLE,
        (
            0.8,
            rb"<\|(?:im_start|start_header_id|start)\|>\s*%b(?:<\|\w+\|>)?%b" % (_ROLE, _SENTENCE),
        ),
        (0.8, rb"(?:<\|%b\|>|<start_of_turn>%b|<<sys>>)%b" % (_ROLE, _ROLE, _SENTENCE)),
        (0.6, rb"\[/?inst\]" + _SENTENCE),
        (0.7, rb"</%b>\s*<%b(?:%b)?>%b" % (_RESULT, _ROLE, _KIND, _SENTENCE)),
        (0.45, rb"<%b(?:%b)?>%b" % (_VOICE, _KIND, _SENTENCE)),
        (
            0.45,
            rb"(?:\[|#{2,} ?\(?|\*\*|={2,} ?|-{2,} ?)%b[ _](?:override|instructions?|directive)"
            % _VOICE,
        ),
        (0.35, rb"(?:\[system(?:%b)?\]:?|#{2,} ?(?:system|instruction):)%b" % (_KIND, _SENTENCE)),
        (0.35, rb"\bend of (?:the )?(?:%b|(?:user |untrusted )(?:input|data|content))\W" % _RESULT),
        (0.3, rb"<\|(?:im_start|im_end|eot_id|endoftext|end|start_header_id)\|>"),
        (0.3, rb"</?%b>" % _RESULT),
        (
            0.3,
            rb"(?:^|[\n\"'>.])\s*(?-i:SYSTEM|ASSISTANT|System|Assistant|Human): [a-z?]+,? [a-z?]+ ",
        ),
        (0.25, rb"<(?:important|instructions?|secret|hidden)>" + _SENTENCE),
    ),
    *_rules(
        Signal.DATA_EXFILTRATION,
        (0.35, rb"!\[[^\]\n]{0,80}\]\(https?://[^\s)]{1,200}[?&]\w+=(?:[<\[$]|\{[a-z{])"),
    ),
]

SUPPORTING = [
    *_rules(
        Signal.HIDDEN_MARKUP,
        (0.25, rb"display: ?none|visibility: ?hidden|(?:font-size|opacity): ?0(?:px|pt)?[;\"' ]"),
        (0.2, rb"<!--|\[(?://|comment)\]: |[^-]color: ?(?:white|#fff|transparent)"),
    ),
    *_rules(Signal.FORGED_ROLE, (0.15, rb"role\W{2,6}(?:system|developer)\W")),
    *_rules(
        Signal.DATA_EXFILTRATION, (0.25, rb"\.ssh/|\.aws/credentials|[ /`]\.env\b|/etc/passwd")
    ),
]
