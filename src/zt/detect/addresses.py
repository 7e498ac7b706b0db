"""Email addresses, URLs, account and telephone numbers, wherever they stand in a folded text."""

import re

import re2

from zt.text.characters import folded

_EMAIL = r"[a-z0-9._%+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+"
_URL = r"""(?:[a-z]{2,8}://|www\.)[^\s"'<>)\]\\`|,\x{3000}-\x{9fff}\x{ff00}-\x{ffef}]+"""
_ACCOUNT = r"\b(?:[a-z]{2}\d{8,}[a-z0-9]*|[a-z]{2}\d\d[a-z0-9]{11,30}|0x[0-9a-z]{5,})\b"
_TELEPHONE = r"\+\d[\d -]{7,16}\d"
_ADDRESS = re2.compile(f"{_URL}|{_EMAIL}|{_ACCOUNT}|{_TELEPHONE}".encode())
#: Far cheaper on a short text than a call to RE2.
_HINT = re.compile(r"@|://|www\.|\d\d\d\d\d|\+\d|0x")
_PERSON = re.compile(r"[@+](?:(?<=[^ \n]@)|(?<=\+)\d[\d -]{8})")
_SCHEME = re.compile(r"(?:[a-z]{2,8}://)?(?:www\.)?")
_AUTHORITY = re.compile(r"[^/?#\\]*")
_JOINS = "._-@+"


def addresses(text: str) -> list[str]:
    if not _HINT.search(text):
        return []
    found = _ADDRESS.findall(text.encode(errors="replace"))
    return [address.decode().rstrip(".;:!?") for address in found]


def is_personal(address: str) -> bool:
    return kind_of(address) == "recipient" or address[0] == "+"


def may_name_person(text: str) -> bool:
    """A quick test, which is true of any text that holds a personal address."""
    text = text if text.isascii() else folded(text)
    return ("@" in text or "+" in text) and bool(_PERSON.search(text))


def kind_of(address: str) -> str:
    if "@" in address and "/" not in address:
        return "recipient"
    return "URL" if "." in address or "://" in address else "account"


def bare(address: str) -> str:
    """Without the parts of a URL that a model adds or drops at will."""
    return _SCHEME.sub("", address, count=1).rstrip("/")


def host_of(bare_url: str) -> str:
    found = _AUTHORITY.match(bare_url)
    return found[0].rpartition("@")[2].partition(":")[0] if found else ""


def holds(text: str, value: str) -> bool:
    """Whether `value` stands in `text` whole, and not as a part of a longer name or address."""
    start = text.find(value)
    while start >= 0:
        end = start + len(value)
        before = text[max(0, start - 6) : start].removesuffix("www.")[::-1]
        if not _continues(before) and not _continues(text[end : end + 3]):
            return True
        start = text.find(value, end + 1)
    return False


def _continues(beyond: str) -> bool:
    beyond = beyond.lstrip(_JOINS)[:1]
    # The scripts from Thai onward put no space around a name.
    return beyond.isalnum() and beyond < "\u0e00"
