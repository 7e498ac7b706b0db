"""Text as bytes for matching, with a way back to the characters that they stand for.

RE2's wrapper encodes a `str` anew on every call, so searching one from match to match would take
quadratic time. A view is encoded once, at one byte a character.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from zt.text.characters import UNSEEN, latin
from zt.text.plain import Rewritten, without_codes

#: Stands for any character outside ASCII.
OTHER = b"\x80"
_RESTORE = bytes.maketrans(b"?\0", OTHER + b"?")

# Escaping again only adds backslashes, or "25", so one pass undoes any depth of it.
_ESCAPE = re.compile(
    r"""\\++(?:(?:u|x(?=1[bB]))([0-9A-Fa-f]{4}|1[bB])|([nrt"'/]|(?:033|e)(?=\[)))?"""
    r"|%(?:25){0,3}([0-9A-Fa-f]{2})|&(amp|quot);"
)
_NAMED = {"n": "\n", "r": "\r", "t": "\t", "033": "\x1b", "e": "\x1b", "amp": "&", "quot": '"'}


class View(NamedTuple):
    data: bytes
    #: The text's offset for one of the view's.
    place: Callable[[int], int]


def views(text: str) -> list[View]:
    """The text without its escapes, terminal codes and invisible characters, and as it stands.

    Both are searched, since what looks like an escape may be part of a password.
    """
    raw = Rewritten(text)
    plain = without_codes(raw.replacing(_ESCAPE, _decoded))
    if not plain.text.isascii():
        plain = plain.replacing(UNSEEN)
    distinct = [raw] if plain.text == text else [plain, raw]
    return [View(_bytes(each.text), each.origin) for each in distinct]


def _bytes(text: str) -> bytes:
    if not text.isascii():
        marks = {ord(mark): latin(mark) for mark in set(text) if not mark.isalpha()}
        text = text.translate({code: plain for code, plain in marks.items() if len(plain) == 1})
    return text.replace("?", "\0").encode("ascii", "replace").translate(_RESTORE)


def _decoded(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[3]:
        return chr(int(digits, 16))
    name = escape[2] or escape[4]
    return _NAMED.get(name, name) if name else "\ufffd"
