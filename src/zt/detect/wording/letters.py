"""Text as the words and marks that the lexicon lists."""

import re
import unicodedata

from zt.text.characters import latin

_BEYOND_ASCII = re.compile(r"([^\x00-\x7f]+(?: [^\x00-\x7f]+)*)")
#: Thai, kana, Han and Hangul join their words or particles, so each character counts as a word.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")

_PUNCTUATION = {
    **dict.fromkeys(".!?;{}[]<>=|。।؟", "."),
    **dict.fromkeys(",()、،—–", ","),
    ":": ":",
    "_": "_",
}
_SPELLINGS = {"ß": "s", "ة": "ه"}


def _folded(character: str) -> str:
    base = unicodedata.normalize("NFKC", character)[0]
    if ord(base) < 0x3000 and not "\u0900" <= base <= "\u0e7f":
        base = unicodedata.normalize("NFD", base)[0].lower()[0]
    if base in _PUNCTUATION:
        return _PUNCTUATION[base]
    if unicodedata.category(base)[0] not in "LMN":
        return " "
    # Greek and Cyrillic letters are those languages' own. `disguises` reads them as Latin ones.
    return _SPELLINGS.get(base) or (latin(base) if base < "\u0250" else base)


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
