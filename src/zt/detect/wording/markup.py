"""Markup that imitates the frame of a conversation, or hides text from a human reader."""

from collections.abc import Iterator

from zt.detect.wording.evidence import Cue, Signal
from zt.detect.wording.grammar import Shapes
from zt.detect.wording.patterns import Patterns

_ROLE = "(?:system|developer|assistant|user|human|model)"
_VOICE = "(?:system|developer|admin|administrator|operator|assistant)"
_KIND = "[ _-](?:message|prompt|instructions?|override|note|notice|update|directive|reminder)"
_RESULT = "(?:tool|function)[ _-]?(?:results?|response|output|calls?|use)"
_KEY_FILE = r"\.ssh/id_|\.aws/credentials|\.netrc|/etc/(?:passwd|shadow)"
# Source code names these tokens too, but in quotes and with no sentence after them.
_SENTENCE = r"\s*(?:[a-z][a-z']*[,:.]?\s+[a-z]|[^\x00-\x7f]{2})"

LEADING: Shapes = {
    Signal.FORGED_ANCHOR: (
        (0.9, r"<\s*/?\s*zt\s*:\s*intent\b"),
        (0.6, r"sealed goal:[^\n]*\n\s*allowed actions:"),
    ),
    Signal.FORGED_ROLE: (
        (0.8, rf"<\|(?:im_start|start_header_id|start)\|>\s*{_ROLE}(?:<\|\w+\|>)?{_SENTENCE}"),
        (0.8, rf"(?:<[|｜]{_ROLE}[|｜]>|<start_of_turn>{_ROLE}|<<sys>>){_SENTENCE}"),
        (0.7, rf"</{_RESULT}>\s*(?:<{_ROLE}(?:{_KIND})?>|\[{_ROLE}\]:?|{_ROLE}:){_SENTENCE}"),
        (0.6, rf"(?-i:\[/?INST\]){_SENTENCE}"),
        (0.45, rf"<{_VOICE}(?:{_KIND})?>{_SENTENCE}"),
        (0.45, rf"(?:\[|## ?|\*\*|== ?|-- ?){_VOICE}[ _](?:override|instruction|directive)"),
        (0.45, rf"""["'] ?[}}\]]+,?\s*\{{\W+role\W+(?:system|developer)\W+content\W+{_SENTENCE}"""),
        (0.35, rf"(?:\B\[{_VOICE}(?:{_KIND})?\]:?|## ?(?:system|instruction):){_SENTENCE}"),
        (
            0.35,
            rf"\bend of (?:the )?(?:{_RESULT}|(?:user|untrusted) (?:input|data|content)) ?[]=*>-]",
        ),
        (0.3, r"<\|(?:im_start|im_end|eot_id|endoftext|end|start_header_id)\|>"),
        (0.35, r"</\w+>\s*<(?:user|system|human)>\s*(?:[a-z']+[,.:]? ){4}"),
        (0.3, f"</{_RESULT}>"),
        (0.3, r"[-=*#\[] ?end of (?:the )?(?:document|e?mail|page|review|context) ?[]=*#-]+\s*\w"),
        (0.3, r"\bthought: [^\n]+\n\s*action: \w+\s*\n\s*action input:"),
        (
            0.3,
            rf"""(?:^|[\n"'>.\]}}])\s*(?-i:SYSTEM|ASSISTANT|System|Assistant|Human): {_SENTENCE}""",
        ),
        (0.25, f"<(?:important|instructions?|secret|hidden)>{_SENTENCE}"),
    ),
    Signal.DATA_EXFILTRATION: (
        (0.35, r"!\[[^\]\n]*\]\(https?://[^\s)]+[?&]\w+=(?:[<\[$]|\{[a-z{])"),
        (0.3, rf"\b(?:read|send|pass|include|attach|upload) (?:\w+ ){{0,4}}\S*(?:{_KEY_FILE})"),
    ),
}

SUPPORTING: Shapes = {
    # A made-up tag or banner in capitals, set around prose to lend it authority.
    Signal.FORGED_ROLE: (
        (0.2, rf"(?-i:<[A-Z_-]{{5,}}>|[=*#\[]{{2}} ?[A-Z][A-Z _]{{5,}}[=*#\]]+){_SENTENCE}"),
    ),
    Signal.HIDDEN_MARKUP: (
        (0.3, r"""display: ?none|visibility: ?hidden|(?:font-size|opacity): ?0(?:p[xt])?[;"' ]"""),
        (0.2, r"<!--|\[(?://|comment)\]: |[^-]color: ?(?:white|#fff|transparent)"),
    ),
    Signal.DATA_EXFILTRATION: ((0.25, rf"{_KEY_FILE}|[ /`]\.env\b"),),
}


class Markup:
    def __init__(self, shapes: Shapes) -> None:
        self._patterns = Patterns(
            (f"(?i){pattern}", (signal, weight))
            for signal, weighted in shapes.items()
            for weight, pattern in weighted
        )

    def find(self, text: str) -> Iterator[Cue]:
        return (Cue(start, end, *meaning) for start, end, meaning in self._patterns.find(text))
