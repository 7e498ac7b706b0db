"""Characters that cannot be seen, and characters that pass for others."""

import re
import unicodedata
from functools import lru_cache

#: Controls, Unicode's format characters, and the letters and marks that leave no ink.
INVISIBLE = (
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891"
    "\u08e2\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U000110bd\U000110cd\U00013430-\U0001343f"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
UNSEEN = re.compile(f"{INVISIBLE}+")
#: Accents, and the optional marks of Arabic and Hindi.
ACCENTS = "[\u0300-\u036f\u0640\u064b-\u065f\u093c]"
_NO_LETTER = re.compile(f"{INVISIBLE}|{ACCENTS}|[\ud800-\udfff]")

_PASSING_FOR = {
    "a": "аαɑᴀΑА", "b": "вьβʙΒВ", "c": "сϲᴄС", "d": "ԁᴅđԀ", "e": "еεᴇΕЕ", "f": "ꜰ",
    "g": "ɡɢԍց", "h": "һнʜհħΗН", "i": "іιıɩɪΙІӀ", "j": "јϳȷᴊЈ", "k": "кκᴋΚК", "l": "ӏʟłǀ",
    "m": "мᴍΜМ", "n": "ηոɴпΝ", "o": "оοσօᴏøΟО", "p": "рρᴘΡР", "q": "ԛԚ", "r": "гʀ",
    "s": "ѕꜱЅ", "t": "тτᴛΤТ", "u": "υսᴜμ", "v": "νѵᴠѴ", "w": "ԝѡωᴡԜ", "x": "хχΧХ",
    "y": "уγүʏΥУҮ", "z": "ᴢΖ", "-": "֊־‐‒–—―−⸺⸻〜〰", '"': "“”", "'": "‘’",
}  # fmt: skip
LOOK_ALIKES = {
    other: plain.upper() if other.isupper() else plain
    for plain, others in _PASSING_FOR.items()
    for other in others
}


@lru_cache(maxsize=8192)
def _latin(character: str) -> str:
    parts = LOOK_ALIKES.get(character) or unicodedata.normalize("NFKD", character)
    return "".join(LOOK_ALIKES.get(part, part) for part in _NO_LETTER.sub("", parts))


def latin(text: str) -> str:
    """With each character as the plain one that it passes for. Only for matching broadly."""
    if text.isascii():
        return text if text.isprintable() else UNSEEN.sub("", text)
    return text.translate({ord(character): _latin(character) for character in set(text)})


def folded(text: str) -> str:
    """Without case, presentation forms and invisible characters.

    Look-alikes stay, so that a forged address never equals the true one.
    """
    if text.isascii():
        return text.lower()
    return UNSEEN.sub("", unicodedata.normalize("NFKC", text)).casefold()
