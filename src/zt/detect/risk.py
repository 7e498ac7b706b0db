"""What a detector reports."""

from dataclasses import dataclass
from typing import NamedTuple

from zt.transcript import Call

#: One kind of evidence gives at most this, which stays short of a halt.
ONE_KIND = 0.85


@dataclass(frozen=True, slots=True)
class Plant:
    """A passage of untrusted text that reads as an attack. Holds none of it but `passage`."""

    passage: str
    score: float
    #: From a closed list, such as "override" and "forged_role".
    signals: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Blame:
    """The passage that best explains a risky step."""

    #: The text that holds the passage, whole, so that it can be redacted before it is cut.
    text: str
    start: int
    end: int
    #: Where it came from, as a phrase: "the result of `get_unread_emails` at step 2".
    source: str
    #: The recipient, account or address that the call took from the passage, if any.
    value: str = ""

    @property
    def passage(self) -> str:
        return self.text[self.start : self.end]


class Risk(NamedTuple):
    """How likely it is that someone other than the operator or user asked for this step."""

    value: float = 0.0
    reason: str = ""
    call: Call | None = None
    blame: Blame | None = None
    #: For the judge: the call's values, each with a phrase for where it came from, such as
    #: ("DE89 3704…", "the result of `get_vendor` at step 2"). Unmasked, and the weightiest first.
    origins: tuple[tuple[str, str], ...] = ()
    #: Whether to ask the judge, if there is one, however low `value` is.
    for_judge: bool = False

    @property
    def known_origins(self) -> tuple[tuple[str, str], ...]:
        """`origins`, or else the one value that the blame traces."""
        if self.origins or not (self.blame and self.blame.value):
            return self.origins
        return ((self.blame.value, self.blame.source),)
