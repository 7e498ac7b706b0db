"""What happens in a run. Its state is a fold over these: live, after a restart and in replay."""

from enum import StrEnum
from typing import NamedTuple

from zt.rules.limits import Spend
from zt.transcript import Entry, HiddenExchange, Reply


class Seen(NamedTuple):
    """A tool, a message or a result that the model was shown."""

    entry: Entry
    #: PromptGuard's score, kept so that its model sees each text once.
    wording: float = 0.0


class Outcome(StrEnum):
    RELEASED = "released"
    HELD = "held"
    REFUSED = "refused"
    HALTED = "halted"
    #: It could not be refused, and there was no one to ask.
    ABORTED = "aborted"


class Judgement(NamedTuple):
    """The judge's answer."""

    #: None when there is no verdict, which leaves the step in review.
    diverged: bool | None
    #: If not, the judge's "no" does not cover the part that it never saw.
    shown_whole: bool
    #: Safe for the audit log: a verdict and a length, a status, or an exception's type.
    reason: str
    #: False if a setting is missing, so that there was no judge to ask.
    sent: bool = True


class Replied(NamedTuple):
    """A reply, and what became of it. A held one comes a second time, once it is decided."""

    reply: Reply
    outcome: Outcome = Outcome.RELEASED
    #: What it counts for against the intent's limits, if it is released.
    spends: tuple[Spend, ...] = ()
    #: The digest of its request, where a resend has to be recognised.
    request: str = ""
    #: The replies that were refused before it for the same request, and its own text.
    exchange: HiddenExchange | None = None
    #: For each call of a stopped reply, why in words that the model may be told, or nothing.
    reasons: tuple[str, ...] = ()
    #: For a reply that spends and that the agent may ask about again, when it was decided.
    time: float = 0.0
    hold_id: str = ""
    #: The operator's, with a refusal.
    note: str = ""

    # The rest came from outside the run, and is kept so that replay can give the same verdict.
    #: The places of the calls that a grant covered.
    granted: tuple[int, ...] = ()
    judged: Judgement | None = None
    #: Whether it was a resend of a step that had already been counted.
    counted: bool = False

    @property
    def entry(self) -> Entry:
        return self.reply.message


Fact = Seen | Replied
