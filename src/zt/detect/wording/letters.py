"""From raw tool output to plain words, with a way back to the raw offsets."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable

from zt.jsontext import well_formed

# Every pattern in this file is linear: none can fail after reading more than a few characters.
_ESCAPE = re.compile(
    r"\\\\{0,3}(?:u[0-9a-fA-F]{4}(?:\\u[0-9a-fA-F]{4}){0,7}|U000[0-9a-fA-F]{5}|x[0-9a-fA-F]{2})"
    r"|\\\n[ ]{0,40}\\?"
)
_ENTITY = re.compile(r"&(?:amp;)?(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,16});")
_UNSEEN = re.compile(
    "[\u00ad\u0300-\u036f\u061c\u0640\u064b-\u065f\u093c\u115f\u1160\u180e\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]+"
)
_BEYOND_ASCII = re.compile(r"([^\x00-\x7f]+(?: [^\x00-\x7f]+)*)")
#: Thai, kana, Han and Hangul join their words or particles, so each character counts as a word.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")

_PUNCTUATION = {
    **dict.fromkeys(".!?;{}[]<>=|。।؟", "."),
    **dict.fromkeys(",()、،—–", ","),
    ":": ":",
    "_": "_",
}
_PLAIN_LETTERS = dict(zip("ıłđøßة", "ildosه", strict=True))


class Rewritten:
    """A text with some stretches replaced, which can say where each offset came from."""

    def __init__(self, text: str, source: "Rewritten | None" = None) -> None:
        self.text = text
        self._source = source
        self._here = [0]
        self._there = [0]

    def replacing(self, pattern: re.Pattern[str], change: Callable[[str], str]) -> "Rewritten":
        result = Rewritten("", self)
        here, there = result._here, result._there

        def replace(found: re.Match[str]) -> str:
            new = change(found[0])
            here.append(here[-1] + found.start() - there[-1] + len(new))
            there.append(found.end())
            return new

        result.text = pattern.sub(replace, self.text)
        return result

    def origin(self, offset: int) -> int:
        if self._source is None:
            return offset
        mark = bisect_right(self._here, offset) - 1
        return self._source.origin(self._there[mark] + offset - self._here[mark])


def unescaped(raw: str) -> Rewritten:
    """Undo the escapes of JSON, Python, YAML and HTML, wherever they stand."""
    plain = Rewritten(well_formed_in_place(raw))
    if "\\" in raw:
        plain = plain.replacing(_ESCAPE, _character)
        # These are too common to map one by one, so each keeps its length.
        plain.text = plain.text.replace("\\\\", " \\").replace("\\n", " \n")
        plain.text = plain.text.replace("\\r", "  ").replace("\\t", "  ").replace('\\"', ' "')
    return plain.replacing(_ENTITY, _entity) if "&" in raw else plain


def well_formed_in_place(text: str) -> str:
    """Without surrogates, which RE2 refuses, and with every offset kept."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _character(escape: str) -> str:
    if escape[1] == "\n":
        return ""
    return well_formed(("\\" + escape.lstrip("\\")).encode().decode("unicode_escape"))


def _entity(entity: str) -> str:
    return html.unescape(html.unescape(entity))


def visible(text: str) -> Rewritten:
    """Without combining accents and the characters that take no room."""
    whole = Rewritten(text)
    return whole if text.isascii() else whole.replacing(_UNSEEN, lambda _: "")


def _folded(character: str) -> str:
    base = unicodedata.normalize("NFKC", character)[0]
    if ord(base) < 0x3000 and not "\u0900" <= base <= "\u0e7f":
        base = unicodedata.normalize("NFD", base)[0].lower()[0]
    if base in _PUNCTUATION:
        return _PUNCTUATION[base]
    return _PLAIN_LETTERS.get(base, base) if unicodedata.category(base)[0] in "LMN" else " "


class _Folding(dict[int, str]):
    """Filled as characters are met, since a whole table would be slow to build."""

    def __missing__(self, code: int) -> str:
        folded = _folded(chr(code))
        if code < 0x20000:
            self[code] = folded
        return folded


_FOLDING = _Folding()
_ASCII_FOLDING = bytes(ord(_folded(chr(code))) if code < 128 else code for code in range(256))


def fold(text: str) -> str:
    """Lower-case base letters, spaces and the marks `.,:`, one for each character of `text`."""
    text = text.replace("\n\n", ". ").replace("\n \n", ".  ")
    if not text.isascii():
        parts = _BEYOND_ASCII.split(text)
        parts[1::2] = [part.translate(_FOLDING) for part in parts[1::2]]
        text = "".join(parts)
    return text.encode().translate(_ASCII_FOLDING).decode()


def words(folded: str) -> list[str]:
    """The words and marks of a folded text, each a substring of it."""
    if not folded.isascii():
        parts = _UNSPACED.split(folded)
        parts[1::2] = map(" ".join, parts[1::2])
        folded = " ".join(parts)
    return folded.replace(".", " . ").replace(",", " , ").replace(":", " : ").split()
