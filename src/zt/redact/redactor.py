"""Finding what to mask, and numbering it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from zt.redact.commands import CommandPasswords
from zt.redact.shapes import IBAN, PERSONAL, SECRETS, is_iban, occurrences, unusual
from zt.redact.views import OTHER, View, views

#: How every placeholder begins.
MARK = "[REDACTED:"

#: How far past a window's edges to look for the start or end of a secret. The longest private
#: keys in use are a fifth of this.
_REACH = 65_536
#: Keeps the pattern that finds them again small.
_MAX_REMEMBERED = 128
_NUMBERS = ("CREDIT_CARD", "IBAN", "NATIONAL_ID", "PHONE")


class _Found(NamedTuple):
    start: int
    end: int
    kind: str
    #: Equal for two spellings of one value.
    value: bytes | str


class Redactor:
    """Replaces each secret with a numbered placeholder, the same one wherever it recurs.

    It remembers the values that it has masked, so make one for each message or record. With
    `personal` off, emails, IBANs and phone numbers stay.
    """

    def __init__(self, personal: bool = True) -> None:
        self._shapes = (*SECRETS, CommandPasswords(), *(PERSONAL if personal else ()))
        self._placeholders: dict[bytes | str, str] = {}
        self._counts: Counter[str] = Counter()
        #: Known only by their labels, which they may lack when they are next seen.
        self._passwords: set[bytes] = set()

    @property
    def passwords_known(self) -> int:
        return len(self._passwords)

    def __call__(self, text: str) -> str:
        return self._masked(text, self._find(text), 0, len(text))

    def window(self, text: str, start: int, end: int, limit: int) -> str:
        """At most `limit` characters around `text[start:end]`, masked before they are cut.

        A span that does not fit keeps its head. The cost does not grow with the text.
        """
        start = min(max(start, 0), len(text))
        end = min(max(end, start), start + _REACH, len(text))
        offset = max(start - limit - _REACH, 0)
        text = text[offset : end + limit + _REACH]
        start, end = start - offset, end - offset
        found = self._find(text)
        for item in found:
            if item.start < start < item.end:
                start = item.start
            if item.start < end < item.end:
                end = item.end
        before = self._masked(text, found, max(start - limit, 0), start)
        middle = self._masked(text, found, start, end)[:limit]
        after = self._masked(text, found, end, end + limit)
        room = limit - len(middle)
        lead = min(len(before), max(room // 2, room - len(after)))
        return before[len(before) - lead :] + middle + after[: room - lead]

    def _masked(self, text: str, found: list[_Found], start: int, end: int) -> str:
        parts = []
        for item in found:
            if item.end > start and item.start < end:
                if item.value not in self._placeholders:
                    self._counts[item.kind] += 1
                    self._placeholders[item.value] = f"{MARK}{item.kind}_{self._counts[item.kind]}]"
                parts += [text[start : item.start], self._placeholders[item.value]]
                start = item.end
        return "".join(parts) + text[start:end]

    def _find(self, text: str) -> list[_Found]:
        """In order, with overlaps joined so that no part of either value shows."""
        found = []
        for view in views(text):
            for start, end, kind in self._spans(view):
                value = view.data[start:end]
                start, end = view.place(start), view.place(end)
                same = text[start:end] if OTHER in value else _plain(kind, value)
                found.append(_Found(start, end, kind, same))
        joined: list[_Found] = []
        for item in sorted(found, key=lambda item: (item.start, -item.end)):
            if not joined or item.start >= joined[-1].end:
                joined.append(item)
            elif item.end > joined[-1].end:
                joined[-1] = joined[-1]._replace(end=item.end)
        return joined

    def _spans(self, view: View) -> Iterator[tuple[int, int, str]]:
        data = view.data
        # One IBAN in ten holds digits that would pass for a card number.
        accounts = bytearray(len(data))
        for start, end in IBAN.find(data):
            if is_iban(data[start:end]):
                accounts[start:end] = b"\1" * (end - start)
        logins = set()
        for shape in self._shapes:
            for start, end in shape.find(data):
                if shape.kind == "CREDIT_CARD" and accounts[start] and accounts[end - 1]:
                    continue
                # In "user:password@host", the host is no part of an email address.
                if shape.kind == "EMAIL" and data.find(b"@", start) in logins:
                    continue
                if shape.kind == "CONNECTION_STRING":
                    logins.add(end)
                    self._remember(data[start:end].rpartition(b":")[2])
                elif shape.kind == "CREDENTIAL":
                    self._remember(data[start:end])
                yield start, end, shape.kind
        for start, end in occurrences(self._passwords, data):
            yield start, end, "CREDENTIAL"

    def _remember(self, password: bytes) -> None:
        if len(self._passwords) < _MAX_REMEMBERED and len(password) <= 256 and unusual(password):
            self._passwords.add(password)


def _plain(kind: str, value: bytes) -> bytes:
    if kind in _NUMBERS:
        return value.translate(None, b" .()-/").upper()
    return value.lower() if kind == "EMAIL" else value
