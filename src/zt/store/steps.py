"""Committing one step: the state check, the decision and its events, in one transaction."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, insert, select

from zt.audit.events import Draft, EventType
from zt.jsontext import Json
from zt.rules.findings import Verdict
from zt.states import Move, State, require_open
from zt.store import holds, outbox, schema
from zt.store.database import Transaction
from zt.store.holds import HeldReply
from zt.store.journal import Journal, locked
from zt.store.prepared import Prepared
from zt.store.readings import Reading

_runs = schema.runs.c
_STATUS = Prepared(
    select(_runs.state, _runs.stops, _runs.readings, _runs.live_holds).where(
        _runs.run_id == bindparam("id")
    )
)


class Status(NamedTuple):
    state: State
    stops: int
    readings: int
    live_holds: int


class Step(NamedTuple):
    run_id: str
    #: `Status.stops` when the request was let in. If it has moved, a hold came between.
    stops_seen: int
    #: The fields of `execution_start`, for a run that has not started.
    start: Json
    #: The reply, remembered once it is released. None where monitoring is off, as is `verdict`.
    reply: Reading | None
    enforced: bool
    figures: Json
    details: Json
    verdict: Verdict | None = None
    #: What the request brought, and the events that go before the decision.
    readings: tuple[Reading, ...] = ()
    notes: tuple[Draft, ...] = ()
    #: For a hold or a halt: what the operator is shown, and the channel that is told.
    evidence: str = ""
    notify: outbox.Address | None = None
    held: HeldReply | None = None


class Recorded(NamedTuple):
    state: State
    #: The places that the step's readings took.
    readings: range
    hold_id: str | None = None


def status(sql: Connection, run_id: str) -> Status:
    """Raises RunClosed."""
    row = _STATUS.first(sql, {"id": run_id})
    require_open(run_id, state := State(row.state))
    return Status(state, row.stops, row.readings, row.live_holds)


def record(tx: Transaction, step: Step) -> Recorded | None:
    """None, with nothing written, if the run was held meanwhile. Raises RunClosed."""
    with locked(tx, step.run_id) as journal:
        journal.require_open()
        halts = step.enforced and step.verdict is Verdict.HALT
        overtaken = journal.state is State.HELD or journal.stops != step.stops_seen
        if step.enforced and overtaken and not halts:
            return None
        if journal.state is State.SEALED:
            journal.move(Move.START)
            journal.log(EventType.EXECUTION_START, **step.start)
        for kind, fields in step.notes:
            journal.log(kind, **fields)

        first = journal.readings
        if step.reply and not halts:
            journal.remember(step.readings if step.held else (*step.readings, step.reply))
        _log_decision(journal, step)
        if halts:
            journal.close(Move.HALT, "halted")
        hold_id = step.held.hold_id if step.held else None
        return Recorded(journal.state, range(first, journal.readings), hold_id)


def _log_decision(journal: Journal, step: Step) -> None:
    journal.steps += 1
    figures = {"step": journal.steps, **step.figures}
    if step.verdict is None:
        journal.log(EventType.UNCHECKED_STEP, **figures, **step.details)
        return
    shadow = {} if step.enforced else {"shadow": True}
    journal.log(EventType.DRIFT_CHECK, **figures, **step.details, **shadow)
    if step.verdict is Verdict.FLAG:
        journal.flagged += 1
        journal.log(EventType.DRIFT_FLAGGED, **figures)
    if not step.verdict.stops:
        return

    journal.stops += 1
    tx = journal.tx
    seq = journal.log(
        EventType.DRIFT_HOLD if step.verdict is Verdict.HOLD else EventType.DRIFT_HALT,
        **figures,
        **shadow,
        **({"hold_id": step.held.hold_id} if step.held else {}),
        reply_digest=step.details["reply_digest"],
        evidence_digest=tx.key.digest(step.evidence),
    )
    row = {"run_id": step.run_id, "seq": seq, "evidence": step.evidence}
    tx.sql.execute(insert(schema.evidence), row)
    if step.held and step.reply:
        holds.begin(journal, seq, step.held, step.reply)
    if step.notify and step.enforced:
        outbox.add(tx, step.run_id, seq, step.notify)


def note(tx: Transaction, run_id: str, notes: Iterable[Draft], readings: Iterable[Reading]) -> None:
    """Events that decide nothing about the run. Raises RunClosed."""
    with locked(tx, run_id) as journal:
        journal.require_open()
        for kind, fields in notes:
            journal.log(kind, **fields)
        journal.remember(readings)
