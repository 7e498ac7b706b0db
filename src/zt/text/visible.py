"""Showing an agent's text to a person without letting it hide anything or drive a terminal."""

import re

# Letters and marks that Unicode counts as printable but that leave no ink.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0"
    "\U000e0100-\U000e01ef]"
)
_SPACES = "\n\t\u00a0\u3000"


def visible(text: str) -> str:
    """Spell out escape codes, direction overrides and hidden characters, as in ⟨U+202E⟩."""
    if text.isprintable() and not _BLANK.search(text):
        return text
    return "".join(
        char
        if (char.isprintable() or char in _SPACES) and not _BLANK.match(char)
        else f"⟨U+{ord(char):04X}⟩"
        for char in text.replace("\r\n", "\n")
    )
