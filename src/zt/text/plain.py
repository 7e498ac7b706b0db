"""From raw text to what a model reads in it, with a way back to the raw offsets.

A model sees what a terminal would overwrite or hide, so codes go and words stay.
Every pattern here is linear: none can fail after reading more than a bounded stretch.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Callable

from zt.jsontext import well_formed
from zt.text.characters import ACCENTS, INVISIBLE

_ESCAPE = re.compile(
    r"\\\\{0,3}(?:u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4}){0,7}|U000[0-9a-fA-F]{5}|x[0-9a-fA-F]{2}"
    # These are also a path's or a pattern's, so they count only where a terminal's would stand.
    r"|(?:033|e)(?=[\[\]\\])|([b0r])(?:(?:[^\\]{0,2}|[^\\] [^\\])\\{1,4}\1){2,})"
    r"|\\\n[ ]{0,40}\\?"
)
_SHORT_ESCAPE = re.compile(r"\\+(033|[eb0r])")
_SHORT = {"033": "\x1b", "e": "\x1b", "b": "\b", "0": "\0", "r": "\r"}
_ENTITY = re.compile(r"&(?:amp;)?(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,16});")
#: Most texts are a few words with none of these, and one search spares them all the others.
_BRIEF, _MAY_HIDE = 200, re.compile(r"[^ -~]|[\\&^[]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_END = r"(?:\r?\n|(?:\\r)?\\n)"
#: Only a word that is broken so shows raw mail, since `=20` is also a part of many URLs.
_BROKEN_WORD = re.compile(rf"=(?<=[a-z]=){_LINE_END}[a-z]")
_QUOTED_PRINTABLE = re.compile(rf"={_LINE_END}|((?:=[0-9A-F]{{2}}){{1,8}})")
_UNMARKED = re.compile(f"(?:{INVISIBLE}|{ACCENTS})+")

# The sequences of ECMA-48. Logs spell the escape character out, or drop it.
_ESC = r"(?:\x1b|\^\[|␛)"
_END = rf"(?:[\a\x9c]|\\{{1,2}}(?:a|007)|{_ESC}(?:\\{{4}}|\\{{1,2}}|(?=\x1b)))"
_SENTENCE_END = r'(?=[.!?]?(?:\n|\\n|"|\Z)|[.!?] )'
_LINK = re.compile(rf"{_ESC}\]8;[\w=:-]{{0,80}};([^\s\a\x1b\\^␛]*){_END}?|{_SENTENCE_END}")
_SPACED = re.compile(r"\w \w")
_SEQUENCE = re.compile(
    rf"(?:{_ESC}\[|\x9b)[0-?]{{0,60}}[ -/]?[@-~]|\[[0-9;]{{1,20}}m(?!\])"
    r"|\x1b(?:\][0-9]{1,4};|[()#][0-9AB]|\\{1,2}|[78=>P^_])"
)
_CURSOR_MOVES = tuple("ABCEFGHdf;P^_\\")
_OVERSTRUCK = re.compile(r"(.)\x08(?=\1)|_\x08|\x08_|(?<!\x08)\w\x08(?=\w(?!\x08))")
_CONTROLS = re.compile(r"(?:[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n))+")
_NO_CONTROL = bytes([9, 10, *range(32, 127), *range(128, 256)])


class Rewritten:
    """A text with some stretches replaced, which can say where each offset came from."""

    def __init__(self, text: str, source: "Rewritten | None" = None) -> None:
        self.text = text
        self._source = source
        self._here, self._there = [0], [0]

    def replacing(
        self, pattern: re.Pattern[str], change: Callable[[re.Match[str]], str] = lambda _: ""
    ) -> "Rewritten":
        result = Rewritten("", self)
        here, there = result._here, result._there

        def replace(found: re.Match[str]) -> str:
            new = change(found)
            here.append(here[-1] + found.start() - there[-1] + len(new))
            there.append(found.end())
            return new

        result.text = pattern.sub(replace, self.text)
        there.append(len(self.text))
        return result

    def origin(self, offset: int) -> int:
        if self._source is None:
            return offset
        mark = bisect_right(self._here, offset) - 1
        start, limit = self._there[mark : mark + 2]
        return self._source.origin(min(start + offset - self._here[mark], limit))


def _unquoted(found: re.Match[str]) -> str:
    return bytes.fromhex((found[1] or "").replace("=", "")).decode(errors="replace")


def unescaped(raw: str) -> Rewritten:
    """Without the escapes of JSON, Python, YAML, HTML and mail, and without terminal codes."""
    if len(raw) < _BRIEF and not _MAY_HIDE.search(raw):
        return Rewritten(raw)
    # RE2 refuses surrogates.
    plain = Rewritten(raw if raw.isascii() else _SURROGATE.sub("?", raw))
    if _BROKEN_WORD.search(raw):
        plain = plain.replacing(_QUOTED_PRINTABLE, _unquoted)
    if "&" in raw:
        plain = plain.replacing(_ENTITY, lambda found: html.unescape(html.unescape(found[0])))
    if "\\" not in raw:
        return without_codes(plain)
    plain = without_codes(plain.replacing(_ESCAPE, _character))
    plain.text = without_short_escapes(plain.text)
    return plain


def without_short_escapes(text: str) -> str:
    """These are too common to map one by one, so each keeps its length."""
    text = text.replace("\\\\", " \\").replace("\\n", " \n").replace('\\"', ' "')
    return text.replace("\\r", "  ").replace("\\t", "  ")


def _character(found: re.Match[str]) -> str:
    code = found[0].lstrip("\\")
    if code[0] in "uUx":
        return well_formed(f"\\{code}".encode().decode("unicode_escape"))
    return "" if code[0] == "\n" else _SHORT_ESCAPE.sub(lambda short: _SHORT[short[1]], found[0])


def without_codes(plain: Rewritten) -> Rewritten:
    """Without a terminal's colours, links, overstriking and other controls."""
    text = plain.text
    controls = text.encode(errors="replace").translate(None, _NO_CONTROL)
    if b"\x1b" in controls or "\x9b" in text or "␛" in text or "^[" in text or "[0m" in text:
        if "]8;" in text:
            plain = _links_last(plain)
        plain = plain.replacing(_SEQUENCE, lambda found: " " * found[0].endswith(_CURSOR_MOVES))
    if b"\b" in controls:
        plain = plain.replacing(_OVERSTRUCK)
    only_line_ends = not controls or len(controls) == text.count("\r\n")
    return plain if only_line_ends else plain.replacing(_CONTROLS, _gap)


def _links_last(plain: Rewritten) -> Rewritten:
    """Each link's target goes to the end of its sentence, where it parts no words."""
    targets: dict[str, None] = {}

    def move(found: re.Match[str]) -> str:
        if found[0]:
            targets[found[1]] = None
            return ""
        moved = "".join(f" {target}" for target in targets if target)
        targets.clear()
        return moved

    return plain.replacing(_LINK, move)


def _gap(controls: re.Match[str]) -> str:
    """Nothing between single letters, a space between words, and a soft hyphen where in doubt."""
    text, (start, end) = controls.string, controls.span()
    before, after = text[max(0, start - 40) : start], text[end : end + 40]
    if not (before[-2:-1] + after[1:2]).strip(controls[0] + "\"' "):
        return ""
    parts = controls[0][0] in "\r\v\f\a" or (before[-1:].islower() and after[:1].isupper())
    return " " if parts or not _SPACED.search(before + after) else "\xad"


def unmarked(text: str) -> Rewritten:
    """Without combining accents and invisible characters."""
    return Rewritten(text) if text.isascii() else Rewritten(text).replacing(_UNMARKED)
