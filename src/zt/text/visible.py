"""Showing an agent's text to a person without letting it hide anything or drive a terminal."""

from zt.text.characters import UNSEEN

#: Spaces, and the mark that draws a symbol as an emoji.
_HARMLESS = "\n\t\u00a0\u3000\ufe0f"


def visible(text: str) -> str:
    """Spell out escape codes, direction overrides and hidden characters, as in ⟨U+202E⟩."""
    if text.isprintable() and not UNSEEN.search(text):
        return text
    return "".join(
        char
        if char in _HARMLESS or (char.isprintable() and not UNSEEN.match(char))
        else f"⟨U+{ord(char):04X}⟩"
        for char in text.replace("\r\n", "\n")
    )
