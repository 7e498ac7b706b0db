"""What secrets and personal data look like.

A mask also hides text from the judge and the operator, so each shape ends where the secret does:
hosts, commands and sentences stay readable.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import re2

Span = tuple[int, int]


def _compile(pattern: bytes) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return re2.compile(pattern, options)


@cache
def compiled(pattern: str) -> Any:
    return _compile(pattern.encode())


def occurrences(values: Collection[bytes], data: bytes) -> Iterator[Span]:
    """Where any of the values stands, the longest first."""
    if values:
        pattern = b"|".join(map(re2.escape, sorted(values, key=len, reverse=True)))
        for match in _compile(pattern).finditer(data):
            yield match.span()


@dataclass(frozen=True, slots=True)
class Shape:
    """A value that a pattern finds: its group, if it has one, or else the whole match."""

    kind: str
    pattern: str
    check: Callable[[bytes], object] | None = None
    #: Try again inside each match. Only for patterns of bounded length, to stay linear.
    overlaps: bool = False
    #: Searched only in text that has this pattern too.
    near: str = ""

    def find(self, data: bytes) -> Iterator[Span]:
        if self.near and not compiled(self.near).search(data):
            return
        pattern, position = compiled(self.pattern), 0
        group = pattern.groups
        while position < len(data) and (match := pattern.search(data, position)):
            start, end = match.span(group)
            if self.check is None or self.check(data[start:end]):
                yield start, end
            position = start + 1 if self.overlaps else end


# These two are matched at one place only, and never backtrack. Quoted text of more than eight
# words is a sentence, which could be an instruction posing as a password.
_QUOTED = re.compile(
    rb"""\[?(["'`])((?:(?!\1|\$\()(?:[^\s\\]|\\[^n]))++"""
    rb"""(?:\ (?:(?!\1|\$\()(?:[^\s\\]|\\[^n]))*+){0,7}+)\1"""
)
_BARE = re.compile(
    rb"""(?:\[?["'`])?((?:(?!
        \$[({]                                 # a shell substitution
        | [&;,][\w.-]{1,64}+=                  # the next parameter
        | [;|&][a-z./]{0,64}+(?![^\s"'`;|&$])  # the next command
        | [,.)\]}]{1,8}+(?![^\s"'`\\])         # closing punctuation
        | </
    )[^\s"'`\\])++)""",
    re.VERBOSE,
)
_NO_SECRET = re.compile(
    rb"(?i:null|none|true|false|bearer|basic|str|string)|\$[A-Z_]+|\$\{\w+\}|\W{1,3}"
    rb"|\[REDACTED:\w+\]?"
)
#: `token = os.environ.get(...)` is code, and whoever reviews it must see what it calls.
_CODE = re.compile(rb"[a-z]{1,32}+(?:[._][a-z_]{1,32}+){1,8}+[(\[]|(?:open|eval|exec|input)\(")


@dataclass(frozen=True, slots=True)
class Labelled:
    """A value of any form, known by the label that comes before it."""

    kind: str
    label: str
    #: The label also occurs in prose, so the value must be quoted or unlike a word.
    wary: bool = False

    def find(self, data: bytes) -> Iterator[Span]:
        label, position = compiled(self.label), 0
        while position < len(data) and (match := label.search(data, position)):
            position = match.end()
            if span := secret_at(data, position, wary=self.wary):
                yield span
                position = span[1]


def secret_at(data: bytes, position: int, *, wary: bool = False) -> Span | None:
    """The value that starts here, without its quotes, unless it is code or plainly no secret."""
    quoted = _QUOTED.match(data, position)
    if _CODE.match(data, position) or not (value := quoted or _BARE.match(data, position)):
        return None
    text = value[value.re.groups]
    if _NO_SECRET.fullmatch(text) or (wary and not quoted and not unusual(text)):
        return None
    return value.span(value.re.groups)


def unusual(value: bytes) -> bool:
    """Whether a value is unlikely to be a word, a name or a path."""
    return len(value) >= 6 and re.search(rb"[0-9!#$%*+^]|[a-z][A-Z]", value) is not None


def _digits(value: bytes) -> list[int]:
    return [byte - 48 for byte in value if 48 <= byte <= 57]


def _luhn(value: bytes) -> bool:
    digits = _digits(value)[::-1]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def is_iban(value: bytes) -> bool:
    """The check of ISO 13616."""
    text = value.replace(b" ", b"").decode()
    return int("".join(str(int(character, 36)) for character in text[4:] + text[:4])) % 97 == 1


def _number(pattern: str) -> str:
    """Not part of a longer number, nor the digits after a decimal point."""
    return rf"(?:^\.?|[^0-9.]|[^0-9]\.)({pattern})(?:[^0-9]|$)"


_KEY_EDGE = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-*"
_BASE64 = "[A-Za-z0-9+/=]"
_NAME = (
    r"(?:pass(?:word|wd|phrase|code|wort)|(?:\b|_)(?:pass|pwd|pw|pin|otp|auth|sig|cvv|cvc)|secret"
    r"|token|credentials?|signature|session[_-]?id|sessid"
    r"|(?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing"
    r"|subscription)[_. -]?key|(?-i:_KEY))(?:[_-]?(?:value|hash|base|data|[0-9]))?"
)
_IS = r"""["'*]{0,2}[ \t]*(?::=|=>|={1,3}|:)(?:\*\*)?[ \t]*"""
_SCHEME = r"""(?:["']?(?:bearer|basic|token|digest|bot|apikey) +)?"""
_IBAN = r"[A-Z]{2}[0-9]{2}(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [0-9]{1,3})?)"

#: Where two shapes find the same text, the earlier one names it.
SECRETS: tuple[Shape | Labelled, ...] = (
    Shape(
        "PRIVATE_KEY",
        rf"-*BEGIN {_KEY_EDGE}"
        rf"(?:[^A-Za-z]*(?:Proc-Type: 4,ENCRYPTED|DEK-Info: [\w,-]+|{_BASE64}{{16,}}))*"
        rf"(?:(?:[^A-Za-z]+{_BASE64}+){{0,2}}[^A-Za-z]*-END {_KEY_EDGE})?",
    ),
    # A key that has lost its first line, or has a file's name before each line.
    Shape("PRIVATE_KEY", rf"{_BASE64}{{60,}}", near="PRIVATE KEY|Private-Lines:"),
    Shape("PRIVATE_KEY", rf"({_BASE64}+)\s+(?:\S*[:>] ?)?-+END {_KEY_EDGE}", near="PRIVATE KEY"),
    Shape("PRIVATE_KEY", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    Shape("ZT_TOKEN", r"zt_[a-z]{2,10}_[\w-]{43,}"),
    Shape("AWS_ACCESS_KEY", r"AKIA[A-Z0-9]{16}"),
    Shape("AWS_TEMP_KEY", r"ASIA[A-Z0-9]{16}"),
    Shape(
        "AWS_SECRET_KEY",
        r"(?:^|[^A-Za-z0-9+/])([A-Za-z0-9+/]{40})(?:[^A-Za-z0-9+/]|$)",
        check=lambda value: value != value.lower(),
        near=r"A[KS]IA[A-Z0-9]{16}",
    ),
    Shape("GOOGLE_API_KEY", r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}"),
    Shape("GITHUB_PAT", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}"),
    Shape("GITLAB_PAT", r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{16,}(?:\.\w{2}\.\w+)?"),
    Shape("SLACK_TOKEN", r"(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}"),
    Shape(
        "WEBHOOK",
        r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([\w/-]{16,})",
    ),
    Shape("CHAT_TOKEN", r"[0-9]{8,10}:AA[\w-]{30,}|\b[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}"),
    Shape(
        "LLM_API_KEY",
        r"(?:\bsk-|sk-(?:proj|ant|or|svcacct|admin)-|tgp_v1_|nvapi-)[\w-]{16,}"
        r"|(?:sk-|hf_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{20,}",
    ),
    Shape(
        "API_KEY",
        r"(?:[sr]k_(?:live|test)_|whsec_|npm_|do[por]_v1_|shp(?:at|ss)_|dapi)[A-Za-z0-9]{20,}"
        r"|(?:pypi-AgE|hv[sb]\.|dckr_pat_|ATATT|ATBB)[\w=-]{24,}|SG\.[\w-]{16,}\.[\w-]{16,}",
        check=unusual,
    ),
    Shape("JWT", r"eyJ[\w=-]{8,}\.[\w=-]*\.[\w-]*(?:\.[\w-]+\.[\w-]+)?"),
    Shape("CONNECTION_STRING", r"""://([^\s:/"'?#\[]*:[^\s/"]+|[\w-]{20,})@"""),
    # No web address has these schemes, so a slash before the "@" belongs to the password.
    Shape(
        "CONNECTION_STRING",
        r"(?i)(?:postgres(?:ql)?|mysql|mariadb|mssql|mongodb|rediss?|amqps?)(?:\+\w+)?"
        r"""://([^\s:/"'\[]*:[^\s"@]+)@""",
    ),
    Labelled("CREDENTIAL", rf"(?i)(?:{_NAME}|authorization){_IS}{_SCHEME}"),
    Labelled("CREDENTIAL", rf"(?i)[?&](?:key|code)=|<[\w:]*{_NAME}>"),
    Labelled("CREDENTIAL", rf"""(?i){_NAME}["']?,?\s+["']?value{_IS}"""),
    Labelled("CREDENTIAL", rf"(?i)--[a-z-]*{_NAME} +|identified by +"),
    Labelled("CREDENTIAL", rf"""(?i)["']--?[a-z-]*{_NAME}["'],\s*"""),
    Labelled("CREDENTIAL", r"(?i)\s-[a-z]*password +"),
    Labelled(
        "CREDENTIAL",
        r"(?i)(?:pass(?:word|phrase|code)|api key|token|secret)(?: is:?| was| to)? +|bearer +",
        wary=True,
    ),
    Shape("CREDENTIAL", r"""\s(?:-u|--user)[ =]["']?[\w.@-]+:([^\s"'`$\[]{4,})""", check=unusual),
    # Whatever the program, `-p` after a user's name is a password unless it is a port or a path.
    Shape(
        "CREDENTIAL",
        r"""[\s"']-[uU]["', ]+[\w.@-]+["', ]+-[pP]["', ]+([^\s"'`$;|&\\\[]+)""",
        check=lambda value: unusual(value) and not re.search(rb"/|^[0-9.:,]+$", value),
    ),
    Shape(
        "CREDENTIAL", rf"""(?i)cookie{_IS}["']?([\w.-]+=[^\s;"'\\]*(?:; ?[\w.-]+=[^\s;"'\\]*)*)"""
    ),
    Shape(
        "CREDIT_CARD",
        _number(
            r"[2-6][0-9]{12,18}|[2-6][0-9]{3}(?:(?:[ .-][0-9]{4}){3}|[ -][0-9]{6}[ -][0-9]{4,5})"
        ),
        check=_luhn,
        overlaps=True,
    ),
    Shape(
        "NATIONAL_ID",
        _number(
            r"[0-9]{3}-[0-9]{2}-[0-9]{4}"  # United States
            r"|[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}"  # Brazil
            r"|[0-9]{2}[01][0-9][0-3][0-9]-[1-4][0-9]{6}"  # South Korea
            r"|[1-8][0-9]{5}(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}[0-9Xx]"  # China
        ),
    ),
    Shape(
        "NATIONAL_ID",
        r"\b(?:[A-Z]{2} ?[0-9]{2} ?[0-9]{2} ?[0-9]{2} ?[A-D]"  # United Kingdom
        r"|(?:[0-9]{8}|[XYZ][0-9]{7})-?[A-HJ-NP-TV-Y]"  # Spain
        r"|[A-Z]{6}[0-9]{2}[A-Z][0-9]{2}[A-Z][0-9]{3}[A-Z])\b",  # Italy
    ),
    Shape(
        "NATIONAL_ID",
        r"(?i)(?:(?:\b|_)(?:ssn|sin|nino|cpf|bsn)|social[ _]security|passport|aadhaar"
        r"|(?:national|tax)[ _-]?id)(?:[ _-]?(?:number|no\.?))?(?: is)?[\"' :=#]+"
        r"([A-Z]{0,3}[0-9][A-Z0-9]*(?:[ .-][0-9]+)*)",
        check=lambda value: len(value) >= 6,
    ),
)

IBAN = Shape("IBAN", _IBAN)

PERSONAL: tuple[Shape, ...] = (
    # Letters outside ASCII come a few at a time, or a sentence with no spaces would be masked.
    Shape(
        "EMAIL",
        r"(?:\x80{0,2}[\w.+-]+(?:'[\w.+-]+)?)+\x80{0,2}@(?:[A-Za-z0-9\x80-]+\.)+[A-Za-z]{2,}"
        r"|\x80{1,16}@(?:[A-Za-z0-9\x80-]+\.)+[A-Za-z]{2,}",
    ),
    IBAN,
    Shape("IBAN", rf"(?i)\b{_IBAN}\b", check=is_iban),
    Shape("PHONE", r"\+[1-9](?:[ .()-]{0,2}[0-9]){7,14}"),
    Shape(
        "PHONE",
        _number(
            r"(?:1[ .-])?(?:\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}"
            r"|\(?0[1-9][0-9]{0,3}\)?[ /-][0-9]{3,4}[ -]?[0-9]{3,4}|0[1-9](?:[ .][0-9]{2}){4}"
        ),
    ),
    Shape(
        "PHONE",
        r"(?i)(?:phone|mobile|\btel|\bfax|\bcell|whatsapp)(?:[ _-]?(?:number|no))?(?: is)?"
        r"[\"' .:=#]+(\(?[0-9](?:[ .()-]{0,2}[0-9]){6,14})",
    ),
)
