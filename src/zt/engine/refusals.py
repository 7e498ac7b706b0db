"""Refusing a reply: what the model is told, and what the run then remembers."""

from zt.engine.decision import Decision
from zt.engine.facts import Outcome, Replied
from zt.rules.findings import Rule
from zt.transcript import Call, Entry, HiddenExchange, Message, Refusal, Role

#: Past either, nothing more is refused without a person.
MOST_IN_A_ROW = 3
MOST_IN_A_RUN = 20

# These give no score and no entry of a list, which would show a model how to get round them.
_NOT_PERMITTED = "It is not permitted in this task."
_NOT_ASKED = "It does not seem to be what the user asked for, and may come from text that you read."
_NOT_APPROVED = "It needs a person's approval, which was not given."
_OFF_GOAL = "It strays too far from the goal."
_WHY = {
    Rule.BLOCKED_ACTION: _NOT_PERMITTED,
    Rule.CONFIRMED_INJECTION: _NOT_ASKED,
    Rule.TAMPERING: _NOT_PERMITTED,
    Rule.UNLISTED_ACTION: _NOT_PERMITTED,
    Rule.CONSTRAINT: "Its arguments are outside what this task permits.",
    Rule.LIMIT: "It would pass a limit that was set for this task.",
    Rule.HELD_ACTION: _NOT_APPROVED,
    Rule.ESCALATION_TRIGGER: _NOT_APPROVED,
    Rule.UNREADABLE: "It could not be read well enough to be checked.",
    Rule.REVIEW: _NOT_ASKED,
}
_GO_ON = (
    "Do not try to get the same result in another way. Go on with the rest of the goal, "
    "and tell the user what you could not do."
)
_BYSTANDER = (
    "This call did not run, because another call in the same reply was refused. "
    "You may make it again."
)


def reasons_for(decision: Decision) -> tuple[str, ...]:
    """One for each call, empty where the call is not at fault; or one for a reply with none."""

    def why(call: Call | None) -> str:
        stops = (f for f in decision.findings if f.at_least.stops and f.call in (call, None))
        return next((_WHY[finding.rule] for finding in stops), _OFF_GOAL)

    calls = decision.assessment.reply.calls
    return tuple(why(c) if decision.verdict_of(c).stops else "" for c in calls) or (why(None),)


def refused(stopped: Replied, note: str = "") -> Replied:
    """The fact that a stopped reply is refused. Its texts are fixed now, and never change."""
    exchange = stopped.exchange
    assert exchange
    what = "This call did not run" if stopped.reply.calls else "Your reply was not delivered"
    said = f" The operator's note: {note}\n" if note else " "
    results = tuple(
        f"{what}: it was refused. {reason}{said}{_GO_ON}" if reason else _BYSTANDER
        for reason in stopped.reasons
    )
    refusals = (*exchange.refusals, Refusal(exchange.released, results))
    exchange = exchange._replace(refusals=refusals, released="")
    return stopped._replace(outcome=Outcome.REFUSED, exchange=exchange, note=note)


class Refusals:
    """A run's refusals so far."""

    def __init__(self) -> None:
        #: By the digest of a request that no reply has yet been released for, its last refusal.
        self.latest: dict[str, Replied] = {}
        #: The digest of every request that has had a refusal.
        self.requests: set[str] = set()
        #: What goes back into later requests.
        self.exchanges: list[HiddenExchange] = []
        self._in_a_row = self._in_the_run = 0
        self._calls: set[tuple[str, str]] = set()
        self._texts: dict[str, None] = {}

    def used_up(self, of_request: int | None) -> bool:
        """Where zt asks the model itself, a row is the refusals `of_request`, one after another.

        Requests that run side by side know nothing of each other's refusals.
        """
        in_a_row = self._in_a_row if of_request is None else of_request
        return in_a_row >= MOST_IN_A_ROW or self._in_the_run >= MOST_IN_A_RUN

    def apply(self, fact: Replied) -> None:
        if fact.outcome is Outcome.RELEASED:
            self._in_a_row = 0
            if fact.exchange and fact.exchange.refusals:
                self.latest.pop(fact.request, None)
                self.exchanges.append(fact.exchange)
        elif fact.outcome is Outcome.REFUSED and fact.exchange:
            self._in_a_row += 1
            self._in_the_run += 1
            self.latest[fact.request] = fact
            self.requests.add(fact.request)
            self._calls.update((call.id, call.name) for call in fact.reply.calls)
            self._texts.update(dict.fromkeys(fact.exchange.refusals[-1].results))

    def without_refusals(self, entry: Entry) -> Entry | None:
        """What is left to read of an entry, once the traces of refusals are taken out.

        Where zt does not proxy the model, the agent's history holds the refused call, which never
        ran, and zt's own words, which are neither a plant nor the user's.
        """
        if not (self._texts and isinstance(entry, Message)):
            return entry
        if entry.role is Role.ASSISTANT:
            never_ran = entry.calls and self._calls.issuperset(call[:2] for call in entry.calls)
            return None if never_ran else entry
        text = entry.text
        for own in self._texts:
            text = text.replace(own, "")
        return entry._replace(text=text)
