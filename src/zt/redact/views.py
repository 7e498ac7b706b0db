"""Text as bytes for matching, with a way back to the characters that they stand for.

RE2's wrapper encodes a `str` anew on every call, so searching one from match to match would take
quadratic time. A view is encoded once, at one byte a character.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

#: Stands for any character outside ASCII.
OTHER = b"\x80"

_STAND_INS = {"?": "\0", "\xa0": " ", "\u2009": " ", "\u202f": " ", "\u2011": "-", "\u2013": "-"}
_STAND_INS |= {"“": '"', "”": '"', "‘": "'", "’": "'", "：": ":"}
_RESTORE = bytes.maketrans(b"?\0", OTHER + b"?")

# Escaping again only adds backslashes, or "25", so one pass undoes any depth of it.
_ESCAPE = re.compile(
    rb"""\\++(?:u([0-9A-Fa-f]{4})|([nrt"'/]))?|%(?:25){0,3}([0-9A-Fa-f]{2})|&(amp|quot);"""
)
_NAMED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"amp": b"&", b"quot": b'"'}


@dataclass(frozen=True, slots=True)
class View:
    data: bytes
    #: Offsets just past each decoded escape, here and in the text.
    here: list[int] = field(default_factory=lambda: [0])
    there: list[int] = field(default_factory=lambda: [0])

    def place(self, offset: int) -> int:
        """The text's offset for one of the view's."""
        index = bisect_right(self.here, offset) - 1
        return self.there[index] + offset - self.here[index]


def views(text: str) -> list[View]:
    """The text with its JSON, URL and HTML escapes undone, if it has any, and as it stands.

    Both are searched, since what looks like an escape may be part of a password.
    """
    plain = _bytes(text)
    parts, here, there = [], [0], [0]
    for match in _ESCAPE.finditer(plain):
        parts += [plain[there[-1] : match.start()], _decoded(match)]
        here.append(here[-1] + match.start() - there[-1] + 1)
        there.append(match.end())
    if not parts:
        return [View(plain)]
    return [View(b"".join(parts) + plain[there[-1] :], here, there), View(plain)]


def _bytes(text: str) -> bytes:
    for character, stand_in in _STAND_INS.items():
        text = text.replace(character, stand_in)
    return text.encode("ascii", "replace").translate(_RESTORE)


def _decoded(escape: re.Match[bytes]) -> bytes:
    if digits := escape[1] or escape[3]:
        code = int(digits, 16)
        return bytes([code]) if code < 0x80 else _bytes(chr(code))
    name = escape[2] or escape[4]
    return _NAMED.get(name, name) if name else OTHER
