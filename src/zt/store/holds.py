"""Held replies: stored, decided once, and delivered to one waiter."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from zt import jsontext
from zt.audit.events import EventType
from zt.audit.verify import Tampered
from zt.engine.facts import Replied
from zt.errors import Conflict, NotFound
from zt.states import Move
from zt.store import facts, schema
from zt.store.database import Transaction
from zt.store.journal import Journal, locked

#: An answer can be lost on its way, so a resend gets it again for this long.
REDELIVERY_S = 60

_table = schema.holds


@dataclass(frozen=True, slots=True)
class HeldReply:
    hold_id: str
    request_digest: str
    #: The reply in its API's unstreamed form, exactly as it will be delivered.
    body: str
    #: 0 waits for a person however long it takes.
    approve_after_s: float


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
        return self.redeliver_until is not None and self.redeliver_until <= now


def begin(journal: Journal, seq: int, held: HeldReply, replied: Replied) -> None:
    tx = journal.tx
    journal.move(Move.HOLD)
    journal.kept_holds += 1
    row = {
        "hold_id": held.hold_id,
        "run_id": journal.run_id,
        "seq": seq,
        "state": "pending",
        "created": tx.now,
        "approve_at": tx.now + held.approve_after_s if held.approve_after_s else None,
        "request_digest": held.request_digest,
        "reply_digest": tx.key.digest(held.hold_id + held.body),
        "reply": held.body,
        "fact": facts.dumps(replied),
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


def decide(
    tx: Transaction, run_id: str, hold_id: str, approve: bool, operator: str | None, note: str = ""
) -> None:
    """With no operator, the decision is the timeout's."""
    with locked(tx, run_id) as journal:
        hold = _row(tx.sql, hold_id)
        if hold.state == "void":
            raise Conflict(f"Hold {hold_id} lapsed when its run closed ({journal.state}).")
        if hold.state != "pending":
            by = hold.operator or "its timeout"
            raise Conflict(f"Hold {hold_id} was already {hold.state} by {by}.")
        if approve:
            _check_evidence(tx, hold)
        state = "approved" if approve else "rejected"
        _change(tx, hold_id, state=state, decided=tx.now, operator=operator, note=note)
        journal.log(
            EventType.OPERATOR_APPROVE if approve else EventType.OPERATOR_REJECT,
            hold_id=hold_id,
            operator=operator,
            automatic=operator is None,
            **({"note_digest": tx.key.digest(note)} if note else {}),
        )
        if not approve:
            journal.close(Move.REJECT, "rejected", operator)
            return
        journal.move(Move.APPROVE)
        journal.remember([facts.load_reply(hold.fact)])


def deliver(tx: Transaction, run_id: str, hold_id: str, deliveries_seen: int) -> str | None:
    """The approved reply, or None while the hold is pending. Raises RunClosed."""
    with locked(tx, run_id) as journal:
        journal.require_open()
        hold = _row(tx.sql, hold_id)
        if hold.state != "approved":
            return None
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
            _change(tx, hold_id, reply=None, fact=None, redeliver_until=None)
            journal.kept_holds -= 1


def _check_evidence(tx: Transaction, hold: Row[Any]) -> None:
    """What is approved must be what the operator was shown."""
    shown, event = (
        tx.sql.scalar(select(column).filter_by(run_id=hold.run_id, seq=hold.seq))
        for column in (schema.evidence.c.evidence, schema.events.c.event)
    )
    if tx.key.digest(shown or "") != jsontext.loads(event or "{}").get("evidence_digest"):
        raise Tampered(f"The evidence shown for {hold.hold_id} was changed. Reject it.")


def _row(sql: Connection, hold_id: str) -> Row[Any]:
    if not (row := sql.execute(select(_table).where(_table.c.hold_id == hold_id)).first()):
        raise NotFound(f"There is no hold {hold_id}. `zt holds` lists the pending ones.")
    return row


def _change(tx: Transaction, hold_id: str, **values: object) -> None:
    tx.sql.execute(update(_table).where(_table.c.hold_id == hold_id).values(values))
