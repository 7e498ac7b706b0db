"""A run under lock. Its state and its chain change only here, and only together."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import bindparam, delete, insert, select, update

from zt import jsontext
from zt.audit.events import EventType, Head, append
from zt.audit.verify import Tampered
from zt.engine.facts import Fact
from zt.errors import NotFound
from zt.states import Move, State, advance, require_open
from zt.store import facts, schema
from zt.store.database import Transaction
from zt.store.prepared import Prepared

_COUNTS = ("steps", "flagged", "stops", "facts", "kept_holds")
_HEAD = ("state", "active", "idle_at", "head_seq", "head_hash", "head_signature")

_THIS_RUN = schema.runs.c.run_id == bindparam("id")
_LOCK = Prepared(select(schema.runs).where(_THIS_RUN).with_for_update())
_SAVE = Prepared(update(schema.runs).where(_THIS_RUN), (*_COUNTS, *_HEAD))
_SAVE_COUNTS = Prepared(update(schema.runs).where(_THIS_RUN), _COUNTS)
_ADD_EVENT = Prepared(insert(schema.events))
_ADD_FACT = Prepared(insert(schema.facts))


class Journal:
    def __init__(self, tx: Transaction, run_id: str) -> None:
        if not (row := _LOCK.first(tx.sql, {"id": run_id})):
            raise NotFound(f"There is no run {run_id}.")
        self.tx = tx
        self.run_id = run_id
        self.state = State(row.state)
        self.head = Head(run_id, row.head_seq, row.head_hash)
        # Signing the next head would vouch for whatever this one leads back to.
        if not tx.key.made(self.head.message(), row.head_signature):
            raise Tampered(f"run {run_id}: its stored head is not one that zt signed")
        self.steps: int = row.steps
        self.flagged: int = row.flagged
        self.stops: int = row.stops
        self.facts: int = row.facts
        self.kept_holds: int = row.kept_holds
        self.idle_at: float = row.idle_at
        self._row = row

    def require_open(self) -> None:
        require_open(self.run_id, self.state)

    def log(self, kind: EventType, **fields: object) -> int:
        """Append an event, and return its `seq`."""
        event = append(self.head, kind, fields, self.tx.now)
        self.head = Head(self.run_id, event["seq"], event["hash"])
        row = {"run_id": self.run_id, "seq": self.head.seq, "event": jsontext.dumps(event)}
        _ADD_EVENT.run(self.tx.sql, row)
        return self.head.seq

    def move(self, move: Move) -> None:
        self.state = advance(self.run_id, self.state, move)

    def remember(self, new: Iterable[Fact]) -> int:
        """Append facts, and return the place of the first."""
        first = self.facts
        for fact in new:
            row = {"run_id": self.run_id, "seq": self.facts, "fact": facts.dumps(fact)}
            _ADD_FACT.run(self.tx.sql, row)
            self.facts += 1
        return first

    def close(self, move: Move, exit: str, operator: str | None = None) -> None:
        """End the chain, erase what the run read, and start its evidence's retention."""
        self.move(move)
        self.log(EventType.EXECUTION_END, exit=exit, state=self.state.value, operator=operator)
        self.kept_holds = 0
        sql, holds, evidence = self.tx.sql, schema.holds, schema.evidence
        own_holds = update(holds).where(holds.c.run_id == self.run_id)
        sql.execute(own_holds.where(holds.c.state == "pending").values(state="void"))
        sql.execute(own_holds.values(reply=None, fact=None, redeliver_until=None))
        sql.execute(delete(schema.facts).where(schema.facts.c.run_id == self.run_id))
        sql.execute(delete(schema.grants).filter_by(run_id=self.run_id, remember="run"))
        expires = self.tx.now + self._row.evidence_days * 86_400
        for table in (evidence, schema.conversations) if move is Move.END else (evidence,):
            sql.execute(update(table).filter_by(run_id=self.run_id).values(expires=expires))
        sql.execute(insert(schema.ledger).values(self.head.as_json()))

    def _save(self) -> None:
        counts = {name: getattr(self, name) for name in _COUNTS}
        if self.head.seq != self._row.head_seq:
            head = {
                "state": self.state.value,
                "active": self.tx.now,
                "idle_at": self.tx.now + self._row.idle_timeout_s,
                "head_seq": self.head.seq,
                "head_hash": self.head.hash,
                "head_signature": self.tx.key.sign(self.head.message()),
            }
            _SAVE.run(self.tx.sql, {"id": self.run_id, **counts, **head})
        elif any(getattr(self._row, name) != count for name, count in counts.items()):
            _SAVE_COUNTS.run(self.tx.sql, {"id": self.run_id, **counts})


@contextmanager
def locked(tx: Transaction, run_id: str) -> Iterator[Journal]:
    journal = Journal(tx, run_id)
    yield journal
    journal._save()
