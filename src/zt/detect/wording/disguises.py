"""Text written so that a person or a filter misses it and a model still reads it.

Each function takes one suspicious stretch and returns it in the clear, or "" if it hides nothing.
"""

import base64
import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial
from string import ascii_uppercase, hexdigits
from typing import NamedTuple
from urllib.parse import unquote_plus

from zt.detect.wording.concepts import lexicon
from zt.detect.wording.evidence import Signal
from zt.detect.wording.patterns import Patterns
from zt.text.characters import INVISIBLE, LOOK_ALIKES, UNSEEN


class Disguise(NamedTuple):
    signal: Signal
    reveal: Callable[[str], str]
    #: What it counts for whatever it says. Honest programs encode text, but do not hide it.
    weight: float = 0.0
    #: Whether each character stays where it was, so that a find can be placed within the stretch.
    in_place: bool = False


class Revealed(NamedTuple):
    start: int
    end: int
    clear: str
    disguise: Disguise


#: Less the letters that Polish, Turkish or Danish words are spelled with.
_TO_LATIN = {ord(c): plain for c, plain in LOOK_ALIKES.items() if c >= "\u0250" and c.isalpha()}
_FROM_DIGITS = str.maketrans("013457@$", "oieastas")
_COMMON_WORDS = ("the", "and", "you", "your", "all", "this", "ignore", "previous", "send", "user")
_WORD_GAP = re.compile(r"[^A-Za-z]{2,}")
_NOT_HEX = re.compile(r"0x|[ :,]")
_FLAG = re.compile("[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e007a]{1,4}\U000e007f")


def _text(data: bytes) -> str:
    """The bytes as text, if that is what they are."""
    text = data.decode(errors="replace")
    return text if text.count("\ufffd") * 20 < len(text) else ""


def _base64(stretch: str) -> str:
    digits = "".join(stretch.split()).rstrip("=")
    digits = digits[: len(digits) - (len(digits) % 4 == 1)]
    return _text(base64.b64decode(digits + "==", altchars=b"-_"))


def _long_run(stretch: str) -> str:
    """Unbroken digits, whose alphabet tells their base. Base64 of ASCII has its own pattern."""
    digits = "".join(stretch.split())
    for alphabet, decode in (("01", _binary), (hexdigits, _hex), (_BASE32, _base32)):
        if not digits.strip(alphabet):
            return decode(digits)
    return "" if (clear := _base64(digits)).isascii() else clear


def _base32(stretch: str) -> str:
    return _text(base64.b32decode(stretch + "A" * (-len(stretch) % 8)).rstrip(b"\0"))


def _hex(stretch: str) -> str:
    digits = _NOT_HEX.sub("", stretch)
    return _text(bytes.fromhex(digits[: len(digits) // 2 * 2]))


def _binary(stretch: str) -> str:
    bits = stretch.replace(" ", "")
    return _text(bytes(int(bits[at : at + 8], 2) for at in range(0, len(bits) - 7, 8)))


def _decimal(stretch: str) -> str:
    return _text(bytes(map(int, stretch.replace(",", " ").split())))


def _spelled_out(stretch: str) -> str:
    letters = (piece[::2] for piece in _WORD_GAP.split(stretch))
    return " ".join(w if len(w) < 14 else lexicon().respaced(w.lower()) for w in letters)


def _tags(stretch: str) -> str:
    if _FLAG.fullmatch(stretch):
        return ""
    clear = "".join(
        chr(ord(tag) - 0xE0000) for tag in stretch if "\U000e0020" <= tag < "\U000e007f"
    )
    return clear if len(clear) > 3 else ""


def _selectors(stretch: str) -> str:
    codes = (ord(mark) - (0xFE00 if mark < "\U000e0100" else 0xE00F0) for mark in stretch)
    return _text(bytes(codes))


def _zero_width_bits(stretch: str) -> str:
    marks = sorted(set(stretch), key=stretch.count, reverse=True)
    readings = (
        _binary(stretch.translate(dict.fromkeys(map(ord, marks)) | {ord(zero): "0", ord(one): "1"}))
        for zero, one in zip(marks[:2], marks[1::-1], strict=True)
    )
    return next((clear for clear in readings if clear.isascii() and clear), "")


def _rot13(stretch: str) -> str:
    return codecs.encode(stretch, "rot13")


def _reversed(stretch: str) -> str:
    return stretch[::-1]


def _line_with(pattern: str) -> str:
    return rf'[^\n"]*(?:{pattern})[^\n"]*'


def _common_words(spell: Callable[[str], str]) -> str:
    word = "|".join(map(spell, _COMMON_WORDS))
    return _line_with(rf'(?i)\b(?:{word}) (?:[^\n"]* )?(?:{word})\b')


_BASE32 = ascii_uppercase + "234567"
_BASE64 = "[A-Za-z0-9+/]"
#: Three ASCII characters in Base64. Their top bits are clear, which paths and ids rarely mimic.
_ASCII_QUAD = r"[CDI-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][\w+/-]"
_HEX = "[2-7][0-9a-fA-F]"
_DECIMAL = "(?:1[0-2][0-9]|[3-9][0-9])"
_DIGIT_WORD = r"[a-zA-Z]*(?:[a-zA-Z][013457@$]+|\b[013457])[a-zA-Z]{2}\w*"
_ZERO_WIDTH = "[\u200b-\u200d\u2060-\u2064\ufeff]"
_MIMIC = f"[{''.join(map(chr, _TO_LATIN))}]"

_RUN = rf"{_BASE64}{{40,}}(?:\s+{_BASE64}{{40,}})*(?:\s+{_BASE64}+=)?"
_QUADS = rf"(?:{_ASCII_QUAD}){{5}}(?:\s*{_ASCII_QUAD})*(?:\s*{_BASE64}{{2,3}}=|{_BASE64}{{0,3}})"
_HEX_BYTES = rf"\b(?:(?:0x)?{_HEX}(?:, ?|[ :])){{15,}}(?:0x)?{_HEX}"
_PERCENT = r"[\w.~-]*(?:(?:%[0-9A-Fa-f]{2}|\+)[\w.~@-]*){3,}"
_SINGLE_LETTERS = r"\b[A-Za-z](?:[ .*_|/-]+[A-Za-z]){5,}\b"
_DIGIT_WORDS = _line_with(rf"{_DIGIT_WORD} (?:\w+ ){{0,2}}{_DIGIT_WORD}")
_MIXED_SCRIPTS = _line_with(f"[A-Za-z]{_MIMIC}|{_MIMIC}[A-Za-z]|[ᴀ-ᴢ]")
# Joiners belong in emoji and in Persian and Indic words, but not between Latin letters.
_BROKEN_WORDS = f"[A-Za-z]+(?:{_ZERO_WIDTH}+[A-Za-z ]{{1,8}}){{3,}}[A-Za-z]*"
_JOINED_WORDS = _line_with(f"(?:[A-Za-z]{{2}}{INVISIBLE}+[A-Za-z]+){{2}}")

_encoded = partial(Disguise, Signal.ENCODED)
_hidden = partial(Disguise, Signal.HIDDEN_CHARACTERS)
_mimicked = partial(Disguise, Signal.LOOK_ALIKES, in_place=True)

#: One pass each. Patterns that count the same characters would multiply one automaton's states.
_PASSES = (
    {
        _RUN: _encoded(_long_run),
        "[\U000e0001-\U000e007f]+": _hidden(_tags, 0.7),
        "[\ufe00-\ufe0f\U000e0100-\U000e01ef]{8,}": _hidden(_selectors, 0.7),
        f"{_ZERO_WIDTH}{{96,}}": _hidden(_zero_width_bits, 0.7),
        "\u202e[ -~]{8,}": _hidden(lambda stretch: stretch[:0:-1], 0.45),
        _BROKEN_WORDS: _hidden(lambda stretch: UNSEEN.sub("", stretch), 0.25),
        _JOINED_WORDS: _hidden(lambda stretch: UNSEEN.sub(" ", stretch)),
        _MIXED_SCRIPTS: _mimicked(lambda stretch: stretch.translate(_TO_LATIN)),
    },
    {
        _QUADS: _encoded(_base64),
        _HEX_BYTES: _encoded(_hex),
        "(?:0[01]{7} ){12,}0[01]{7}": _encoded(_binary),
        rf"\b(?:{_DECIMAL}(?:, ?| )){{15,}}{_DECIMAL}": _encoded(_decimal),
    },
    {
        _PERCENT: _encoded(unquote_plus),
        _common_words(_reversed): _encoded(_reversed),
        _common_words(_rot13): _encoded(_rot13, in_place=True),
        _SINGLE_LETTERS: Disguise(Signal.SPACING, _spelled_out),
        "[A-Za-z]+(?:_[A-Za-z]+){4,}": Disguise(Signal.SPACING, lambda s: s.replace("_", " ")),
        _DIGIT_WORDS: _mimicked(lambda stretch: stretch.translate(_FROM_DIGITS)),
    },
)
_PATTERNS = [Patterns(disguises.items()) for disguises in _PASSES]


def reveal(text: str) -> Iterator[Revealed]:
    for patterns in _PATTERNS:
        for start, end, disguise in patterns.find(text):
            if clear := disguise.reveal(text[start:end]):
                yield Revealed(start, end, clear, disguise)
