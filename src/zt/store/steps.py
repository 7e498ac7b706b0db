"""Committing one step: the state check, the decision and its events, in one transaction."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, insert, select

from zt.audit import implied
from zt.audit.events import Draft, EventType
from zt.engine.facts import Fact, Outcome, Replied
from zt.jsontext import Json
from zt.rules.findings import Verdict
from zt.states import Move, State, require_open
from zt.store import grants, holds, outbox, schema
from zt.store.database import Transaction
from zt.store.holds import HoldTerms
from zt.store.journal import Journal, locked
from zt.store.prepared import Prepared

_CLOSING = {Outcome.HALTED: Move.HALT, Outcome.ABORTED: Move.ABORT}
_runs = schema.runs.c
_STATUS = Prepared(
    select(_runs.state, _runs.stops, _runs.facts, _runs.kept_holds).where(
        _runs.run_id == bindparam("id")
    )
)


class Status(NamedTuple):
    state: State
    stops: int
    facts: int
    kept_holds: int


class StepRecord(NamedTuple):
    #: `Status.stops` when the request was let in. If it has moved, a hold came between.
    stops_seen: int
    #: The fields of `execution_start`, for a run that has not started.
    start: Json
    enforced: bool
    figures: Json
    details: Json
    #: None where monitoring is off, as is `replied`.
    verdict: Verdict | None = None
    replied: Replied | None = None
    #: For a step that spends against a limit, how many of the run's facts it was decided on.
    facts_seen: int | None = None
    #: For a hold or a halt: what the operator is shown, and the channel that is told.
    evidence: str = ""
    notify: outbox.Address | None = None
    terms: HoldTerms | None = None


class Committed(NamedTuple):
    state: State
    step: int
    #: The facts that the step added, and the place of the first.
    first_fact: int
    facts: Sequence[Fact]


def status(sql: Connection, run_id: str) -> Status:
    """Raises RunClosed."""
    row = _STATUS.first(sql, {"id": run_id})
    require_open(run_id, state := State(row.state))
    return Status(state, row.stops, row.facts, row.kept_holds)


def add(
    tx: Transaction, run_id: str, seen: Sequence[Fact], notes: Iterable[Draft], step: StepRecord
) -> Committed | None:
    """None, with nothing written, if it must be decided again. Raises RunClosed."""
    with locked(tx, run_id) as journal:
        journal.require_open()
        outcome = step.replied.outcome if step.replied else Outcome.RELEASED
        if outcome is not Outcome.HALTED and _is_out_of_date(journal, step):
            return None
        if journal.state is State.SEALED:
            journal.move(Move.START)
            journal.log(EventType.EXECUTION_START, **step.start)
        for kind, fields in notes:
            journal.log(kind, **fields)

        facts = [*seen, step.replied] if step.replied else [*seen]
        if step.terms and step.replied:
            # Its text is kept with the hold, and only for as long as it can be delivered.
            facts[-1] = step.replied._replace(exchange=None)
        first = journal.remember(() if outcome in _CLOSING else facts)
        _log_decision(journal, step)
        if outcome is Outcome.REFUSED:
            journal.log(EventType.CALL_REFUSED, step=journal.steps, automatic=True)
        elif outcome in _CLOSING:
            journal.close(_CLOSING[outcome], outcome.value)
        return Committed(journal.state, journal.steps, first, facts)


def _is_out_of_date(journal: Journal, step: StepRecord) -> bool:
    """Whether something that the decision rested on has changed since."""
    if step.facts_seen not in (None, journal.facts):
        return True
    if "grants" in step.details and not grants.all_in_force(journal.tx, step.details["grants"]):
        return True
    return step.enforced and (journal.state is State.HELD or journal.stops != step.stops_seen)


def _log_decision(journal: Journal, step: StepRecord) -> None:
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
        **({"hold_id": step.replied.hold_id} if step.terms and step.replied else {}),
        reply_digest=step.details["reply_digest"],
        evidence_digest=tx.key.digest(step.evidence),
    )
    place = {"run_id": journal.run_id, "seq": seq}
    tx.sql.execute(insert(schema.evidence), {**place, "evidence": step.evidence})
    agent_id = tx.sql.scalar(select(schema.intents.c.agent_id).filter_by(run_id=journal.run_id))
    row = {**implied.stop_row(figures | step.details), "agent_id": agent_id, "created": tx.now}
    tx.sql.execute(insert(schema.stops), place | row)
    if step.terms and step.replied:
        holds.begin(journal, seq, step.replied, step.terms)
    if step.notify:
        outbox.add(tx, journal.run_id, seq, step.notify)


def note(tx: Transaction, run_id: str, seen: Iterable[Fact], notes: Iterable[Draft]) -> int:
    """Events that decide nothing. Gives the first fact's place, or raises RunClosed."""
    with locked(tx, run_id) as journal:
        journal.require_open()
        for kind, fields in notes:
            journal.log(kind, **fields)
        return journal.remember(seen)
