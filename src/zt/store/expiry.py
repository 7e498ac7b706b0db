"""What falls due with time. Any replica may act on it; the run's lock lets only one succeed."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, exists, or_, select

from zt.states import Move, State
from zt.store import schema
from zt.store.database import Transaction
from zt.store.holds import latest_end
from zt.store.journal import locked

_AT_ONCE = 200
_EXPIRING = schema.evidence, schema.sign_ins, schema.grants, schema.conversations
_CAN_IDLE = (State.SEALED, State.RUNNING)


@dataclass(frozen=True, slots=True)
class Due:
    #: Pairs of run and hold.
    approvals: list[tuple[str, str]]
    refusals: list[tuple[str, str]]
    delivered: list[tuple[str, str]]
    idle_runs: list[str]
    old_records: bool


def due(sql: Connection, now: float) -> Due:
    holds, runs = schema.holds.c, schema.runs.c
    pairs = select(holds.run_id, holds.hold_id).limit(_AT_ONCE)
    pending = pairs.where(holds.state == "pending")
    lapsed = (holds.redeliver_until <= now) | (holds.redeliver_until > latest_end(now))
    idle = select(runs.run_id).where(runs.state.in_(_CAN_IDLE), runs.idle_at <= now)
    old = or_(*(exists().where(table.c.expires <= now) for table in _EXPIRING))
    return Due(
        [(run, hold) for run, hold in sql.execute(pending.where(holds.approve_at <= now))],
        [(run, hold) for run, hold in sql.execute(pending.where(holds.refuse_at <= now))],
        [(run, hold) for run, hold in sql.execute(pairs.where(lapsed))],
        list(sql.scalars(idle.limit(_AT_ONCE))),
        bool(sql.scalar(select(old))),
    )


def end_if_idle(tx: Transaction, run_id: str) -> None:
    with locked(tx, run_id) as journal:
        if journal.state in _CAN_IDLE and journal.idle_at <= tx.now:
            journal.close(Move.END, "idle")


def delete_old_records(tx: Transaction) -> None:
    for table in _EXPIRING:
        tx.sql.execute(delete(table).where(table.c.expires <= tx.now))
