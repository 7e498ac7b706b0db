"""Held replies: stored, decided once, and delivered to one waiter."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, insert, select, update

from zt import jsontext
from zt.audit.events import EventType
from zt.audit.verify import Tampered
from zt.engine.facts import Outcome, Replied
from zt.engine.refusals import refused
from zt.errors import Conflict, NotFound
from zt.jsontext import Json
from zt.states import Move
from zt.store import facts, grants, schema
from zt.store.database import Transaction
from zt.store.journal import Journal, locked

#: An answer can be lost on its way, so a resend gets it again for this long.
REDELIVERY_S = 60
_CLOCK_SKEW_S = 5

_table = schema.holds


def latest_end(now: float) -> float:
    """A window that ends after this began in the future, so the clock has been set back since."""
    return now + REDELIVERY_S + _CLOCK_SKEW_S


class HoldTerms(NamedTuple):
    """How a hold can end without a person. A wait of 0 means that it cannot."""

    approve_after_s: float
    refuse_after_s: float
    #: Why the reply's API cannot carry a refusal, if it cannot.
    cannot_refuse: str
    refusals_used_up: bool


class Choice(Enum):
    """With the state in which it leaves the hold, and its event."""

    APPROVE = "approved", EventType.OPERATOR_APPROVE
    REFUSE = "refused", EventType.OPERATOR_REFUSE
    REJECT = "rejected", EventType.OPERATOR_REJECT


class Ruling(NamedTuple):
    choice: Choice
    #: None for a timeout, or for a program that has no one to ask.
    operator: str | None
    note: str = ""
    remember: grants.Remember | None = None


@dataclass(frozen=True, slots=True)
class KeptHold:
    """A hold that is pending, or approved and still deliverable."""

    hold_id: str
    request_digest: str
    pending: bool
    deliveries: int
    redeliver_until: float | None
    #: The calls whose results show that a delivery arrived.
    call_ids: frozenset[str]

    def lapsed(self, now: float) -> bool:
        return self.redeliver_until is not None and not now < self.redeliver_until <= latest_end(
            now
        )


def begin(journal: Journal, seq: int, held: Replied, terms: HoldTerms) -> None:
    assert held.exchange
    tx, body = journal.tx, held.exchange.released
    journal.move(Move.HOLD)
    journal.kept_holds += 1
    row = {
        "hold_id": held.hold_id,
        "run_id": journal.run_id,
        "seq": seq,
        "state": "pending",
        "created": tx.now,
        "approve_at": tx.now + terms.approve_after_s if terms.approve_after_s else None,
        "refuse_at": tx.now + terms.refuse_after_s if terms.refuse_after_s else None,
        "cannot_refuse": terms.cannot_refuse or None,
        "refusals_used_up": int(terms.refusals_used_up),
        "request_digest": held.request,
        "reply_digest": tx.key.digest(held.hold_id + body),
        "reply": body,
        "fact": facts.dumps(held),
        "deliveries": 0,
    }
    tx.sql.execute(insert(_table), row)


def kept(sql: Connection, run_id: str) -> tuple[KeptHold, ...]:
    rows = sql.execute(select(_table).where(_table.c.run_id == run_id, _table.c.reply.is_not(None)))
    return tuple(
        KeptHold(
            row.hold_id,
            row.request_digest,
            row.state == "pending",
            row.deliveries,
            row.redeliver_until,
            frozenset(call.id for call in facts.load_reply(row.fact).reply.calls),
        )
        for row in rows
    )


def stored_reply(sql: Connection, hold_id: str) -> str:
    return str(_row(sql, hold_id).reply or "")


def pending_ids(sql: Connection) -> set[str]:
    return set(sql.scalars(select(_table.c.hold_id).where(_table.c.state == "pending")))


def run_of(sql: Connection, hold_id: str) -> str:
    return str(_row(sql, hold_id).run_id)


def decide(tx: Transaction, run_id: str, hold_id: str, ruling: Ruling) -> Choice:
    """What came of it: a refusal that zt may not make by itself becomes a rejection."""
    choice, operator, note, remember = ruling
    with locked(tx, run_id) as journal:
        hold = _pending(journal, hold_id)
        if (
            choice is Choice.REFUSE
            and not operator
            and (hold.cannot_refuse or hold.refusals_used_up)
        ):
            choice = Choice.REJECT
        if choice is Choice.REFUSE and hold.cannot_refuse:
            raise Conflict(f"Hold {hold_id} cannot be refused. {hold.cannot_refuse}")
        state, event = choice.value
        if choice is Choice.REFUSE and not operator:
            note = ""  # It is nobody's, and the log would have no digest for it.
        else:
            digest = {"note_digest": tx.key.digest(note)} if note else {}
            journal.log(event, hold_id=hold_id, operator=operator, automatic=not operator, **digest)
        _change(tx, hold_id, state=state, decided=tx.now, operator=operator, note=note)
        if choice is Choice.APPROVE:
            _approve(journal, hold, operator, remember)
        elif choice is Choice.REFUSE:
            _refuse(journal, hold, operator, note)
        else:
            journal.close(Move.REJECT, "rejected", operator)
        return choice


def _pending(journal: Journal, hold_id: str) -> Row[Any]:
    hold = _row(journal.tx.sql, hold_id)
    if hold.state == "void":
        raise Conflict(f"Hold {hold_id} lapsed when its run closed ({journal.state}).")
    if hold.state != "pending":
        by = hold.operator or "its timeout"
        raise Conflict(f"Hold {hold_id} was already {hold.state} by {by}.")
    return hold


def _approve(
    journal: Journal, hold: Row[Any], operator: str | None, remember: grants.Remember | None
) -> None:
    shown = _checked_evidence(journal.tx, hold)
    journal.move(Move.APPROVE)
    held = facts.load_reply(hold.fact)
    hidden = held.exchange if held.exchange and held.exchange.refusals else None
    journal.remember([held._replace(outcome=Outcome.RELEASED, exchange=hidden)])
    if not (remember and operator):
        return
    if not shown.get("grants"):
        raise Conflict(
            f"No grant can cover {hold.hold_id}: none covers a blocked action, a limit, an attack, "
            "an unreadable call, or a reply's text or score. Approve it without remembering."
        )
    for offer in shown["grants"]:
        grants.add(journal, hold.hold_id, offer, remember, operator)


def _refuse(journal: Journal, hold: Row[Any], operator: str | None, note: str) -> None:
    journal.move(Move.REFUSE)
    journal.remember([refused(facts.load_reply(hold.fact), note)])
    # No other step is decided while a run is held, so the hold's step is the last.
    journal.log(
        EventType.CALL_REFUSED, step=journal.steps, hold_id=hold.hold_id, automatic=not operator
    )
    _erase_reply(journal, hold.hold_id)


def deliver(tx: Transaction, run_id: str, hold_id: str, deliveries_seen: int) -> str | Outcome:
    """The approved reply, or else whether it is still held or was refused. Raises RunClosed."""
    with locked(tx, run_id) as journal:
        journal.require_open()
        hold = _row(tx.sql, hold_id)
        if hold.state != "approved":
            return Outcome.HELD if hold.state == "pending" else Outcome.REFUSED
        if hold.deliveries != deliveries_seen or hold.reply is None:
            raise Conflict("The approved reply went to another copy of this request.")
        if tx.key.digest(hold_id + hold.reply) != hold.reply_digest:
            raise Tampered(f"The reply stored for {hold_id} is not the one that was approved.")
        until = hold.redeliver_until or tx.now + REDELIVERY_S
        _change(tx, hold_id, deliveries=hold.deliveries + 1, redeliver_until=until)
        journal.log(EventType.HOLD_DELIVERED, hold_id=hold_id, delivery=hold.deliveries + 1)
        return str(hold.reply)


def retire(tx: Transaction, run_id: str, hold_id: str) -> None:
    """Erase a delivered reply. From now on its request is a new step."""
    with locked(tx, run_id) as journal:
        if _row(tx.sql, hold_id).reply is not None:
            _erase_reply(journal, hold_id)


def _erase_reply(journal: Journal, hold_id: str) -> None:
    _change(journal.tx, hold_id, reply=None, fact=None, redeliver_until=None)
    journal.kept_holds -= 1


def _checked_evidence(tx: Transaction, hold: Row[Any]) -> Json:
    """What is approved must be what the operator was shown."""
    shown, event = (
        tx.sql.scalar(select(column).filter_by(run_id=hold.run_id, seq=hold.seq))
        for column in (schema.evidence.c.evidence, schema.events.c.event)
    )
    if tx.key.digest(shown or "") != jsontext.loads(event or "{}").get("evidence_digest"):
        raise Tampered(f"The evidence shown for {hold.hold_id} was changed. Reject it.")
    return dict(jsontext.loads(shown or ""))


def _row(sql: Connection, hold_id: str) -> Row[Any]:
    if not (row := sql.execute(select(_table).where(_table.c.hold_id == hold_id)).first()):
        raise NotFound(f"There is no hold {hold_id}. `zt holds` lists the pending ones.")
    return row


def _change(tx: Transaction, hold_id: str, **values: object) -> None:
    tx.sql.execute(update(_table).where(_table.c.hold_id == hold_id).values(values))
