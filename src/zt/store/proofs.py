"""The stored log as evidence: chains, checkpoints, and verifying all of it."""

import time
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection, Table, bindparam, func, select, update

from zt import jsontext
from zt.audit import implied
from zt.audit.checkpoint import Checkpoint, fold
from zt.audit.events import GENESIS, EventType, Head, timestamp
from zt.audit.export import header_line
from zt.audit.keys import PublicKey
from zt.audit.verify import Chain, Tampered, Verifier, linked
from zt.errors import NotFound
from zt.jsontext import Json
from zt.states import TRANSITIONS
from zt.store import digests, schema
from zt.store.database import Transaction
from zt.store.schema import AGENT_GRANT_S

_runs, _events, _ledger = schema.runs.c, schema.events.c, schema.ledger.c
_HEADS = select(_runs.run_id, _runs.head_seq, _runs.head_hash)
_LEDGER = select(_ledger.run_id, _ledger.seq, _ledger.hash)
_TIMES = "created", "active", "decided"
_YEAR_9999 = 253_370_764_800
#: When a hold is decided without a person, and the setting that says after how long.
_DEADLINES = {"approve_at": "auto_approve_timeout_s", "refuse_at": "refuse_after_s"}
#: The server that deleted expired evidence may be ahead of the machine that verifies.
_CLOCK_SKEW_S = 300
_EVENTS_AT_ONCE = 1_000


class StoredChain:
    """A run as it stood at one moment. Events are only added, so later reads can fetch them."""

    def __init__(self, sql: Connection, run_id: str) -> None:
        if not (run := sql.execute(select(schema.runs).where(_runs.run_id == run_id)).first()):
            raise NotFound(f"There is no run {run_id}.")
        self.head = Head(run_id, run.head_seq, run.head_hash)
        self.signature: str = run.head_signature
        last = sql.scalar(select(func.max(_events.seq)).filter_by(run_id=run_id))
        own = select(_events.seq, _events.event).filter_by(run_id=run_id).order_by(_events.seq)
        # Not the head's place: whoever verifies must see any event that lies past it.
        self._all = self._unread = own.where(_events.seq <= (last or 0)).limit(_EVENTS_AT_ONCE)
        self._header = header_line(self.head, self.signature)

    def next_events(self, sql: Connection) -> list[str]:
        if rows := sql.execute(self._unread).all():
            self._unread = self._all.where(_events.seq > rows[-1].seq)
        return [row.event for row in rows]

    def next_of_export(self, sql: Connection) -> bytes:
        """The export, a piece at each call, and then nothing."""
        header, self._header = self._header, ""
        return (header + "".join(f"{event}\n" for event in self.next_events(sql))).encode()


def chain(sql: Connection, run_id: str) -> Chain:
    stored = StoredChain(sql, run_id)
    pages = iter(lambda: stored.next_events(sql), [])
    return Chain(stored.head, stored.signature, (event for page in pages for event in page))


def checkpoint(tx: Transaction) -> Checkpoint:
    sql = tx.sql
    log = sql.execute(select(schema.log).with_for_update()).one()
    count, ledger_hash = 0, GENESIS
    if last := _last_checkpoint(sql):
        Verifier(tx.key.public, last)
        count, ledger_hash = last.closed_runs, last.ledger_hash

    # Open runs are read first, so one that closes meanwhile is in both lists and not in neither.
    heads = _HEADS.where(_runs.state.in_(list(TRANSITIONS))).order_by(_runs.run_id)
    open_runs = {row.run_id: Head(*row) for row in sql.execute(heads)}
    closed = {
        row.run_id: Head(*row) for row in sql.execute(_LEDGER.where(_ledger.position.is_(None)))
    }
    # A run that has lost what the last checkpoint saw stays pinned there, so that the loss is not
    # vouched for and every later checkpoint shows it too.
    for pinned in last.open_runs if last else ():
        now = open_runs.get(pinned.run_id) or _closed_head(sql, pinned.run_id)
        if now != pinned and not (now and _holds_event(sql, pinned)):
            open_runs[pinned.run_id] = pinned
    positions = []
    for head in closed.values():
        count, ledger_hash = count + 1, fold(ledger_hash, head)
        positions.append({"id": head.run_id, "position": count})
    if positions:
        sql.execute(update(schema.ledger).where(_ledger.run_id == bindparam("id")), positions)

    ledger = count, ledger_hash
    made = Checkpoint.sign(tx.key, log.checkpoints + 1, tx.now, ledger, open_runs.values())
    saved = {"checkpoints": made.number, "last_checkpoint": jsontext.dumps(made.as_json())}
    sql.execute(update(schema.log).values(saved))
    return made


def _closed_head(sql: Connection, run_id: str) -> Head | None:
    row = sql.execute(_LEDGER.where(_ledger.run_id == run_id)).first()
    return Head(*row) if row else None


def _holds_event(sql: Connection, head: Head) -> bool:
    event = sql.scalar(select(_events.event).filter_by(run_id=head.run_id, seq=head.seq))
    return f'"hash":"{head.hash}"' in (event or "")


def verify_run(sql: Connection, run_id: str, verifier: Verifier) -> Head:
    """The chain, and that the rows that zt acts on or shows say the same as the chain."""
    stored, outline = chain(sql, run_id), implied.Outline()
    verifier.run(stored, outline.add)
    events = outline.events
    holds = implied.hold_rows(events)
    (intent,), (run,) = _rows(sql, schema.intents, run_id) or [{}], _rows(sql, schema.runs, run_id)
    _compare(f"run {run_id}: its stored", intent, implied.intent_row(events[0]))
    _compare(f"run {run_id}: its stored", run, implied.run_row(outline, holds))
    _verify_holds(sql, run_id, holds, events[0]["policy"])
    _verify_evidence(sql, run_id, events)
    _verify_grants(sql, run_id, events)
    _verify_stops(sql, run_id, outline)
    return stored.head


def verify_ends(sql: Connection, run_id: str, verifier: Verifier, count: int) -> list[Json]:
    """The last `count` events, verified against the signed head, and the intent against its seal.

    The cost does not grow with the run, and the events before those are not checked.
    """
    (run,), (intent,) = (_rows(sql, table, run_id) for table in (schema.runs, schema.intents))
    head, (seal,) = Head(run_id, run["head_seq"], run["head_hash"]), stretch(sql, run_id, 0, 1)
    first = max(head.seq + 1 - count, 0)
    latest = stretch(sql, run_id, first, head.seq + 1)
    verifier.ends(seal, latest[-1], head, run["head_signature"])
    _compare(f"run {run_id}: its stored", intent, implied.intent_row(seal))
    return latest


def stretch(sql: Connection, run_id: str, start: int, end: int) -> list[Json]:
    """Events that match their hashes and one another, which a forger could also arrange."""
    wanted = select(_events.event).where(_events.run_id == run_id, _events.seq >= start)
    texts = sql.scalars(wanted.where(_events.seq < end).order_by(_events.seq))
    return linked(run_id, start, end - start, texts)


def _rows(sql: Connection, table: Table, run_id: str) -> list[Json]:
    return [dict(row) for row in sql.execute(select(table).filter_by(run_id=run_id)).mappings()]


def _compare(whose: str, row: Json, logged: Json) -> None:
    for column, value in logged.items():
        stored = row.get(column)
        if column in _TIMES and isinstance(stored, float) and 0 <= stored < _YEAR_9999:
            stored = timestamp(stored)
        if stored != value:
            raise Tampered(f"{whose} {column} differs from the log")


def _verify_holds(sql: Connection, run_id: str, logged: dict[str, Json], policy: Json) -> None:
    rows = {row["hold_id"]: row for row in _rows(sql, schema.holds, run_id)}
    if odd := rows.keys() ^ logged.keys():
        raise Tampered(f"run {run_id}: {min(odd)} is in only one of the log and the stored holds")
    for hold_id, row in rows.items():
        whose, expected = f"run {run_id}: {hold_id}'s stored", dict(logged[hold_id])
        if digests.matches(sql, row["note"], expected.pop("note")) is False:
            raise Tampered(f"{whose} note differs from the log")
        _compare(whose, row, expected)
        for column, setting in _DEADLINES.items():
            wait = policy.get(setting)
            if row.get(column) not in (None, row["created"] + wait if wait else None):
                raise Tampered(f"{whose} {column} differs from the run's policy")


def _verify_evidence(sql: Connection, run_id: str, events: list[Json]) -> None:
    rows = {row["seq"]: row["evidence"] for row in _rows(sql, schema.evidence, run_id)}
    logged = {e["seq"]: e["evidence_digest"] for e in events if e["type"] in implied.STOPS}
    for seq, text in rows.items():
        if digests.matches(sql, text, logged.get(seq)) is False:
            raise Tampered(f"run {run_id}: the stored evidence for event {seq} was changed")
    last, kept_s = events[-1], events[0]["policy"]["evidence_days"] * 86_400
    age_s = time.time() - datetime.fromisoformat(last["time"]).timestamp()
    expired = last["type"] == EventType.EXECUTION_END and age_s + _CLOCK_SKEW_S >= kept_s
    if (gone := logged.keys() - rows.keys()) and not expired:
        raise Tampered(f"run {run_id}: the evidence for event {min(gone)} was deleted early")


def _verify_stops(sql: Connection, run_id: str, outline: implied.Outline) -> None:
    events = outline.events
    rows = {row["seq"]: row for row in _rows(sql, schema.stops, run_id)}
    logged = {event["seq"]: event["time"] for event in events if event["type"] in implied.STOPS}
    if odd := rows.keys() ^ logged.keys():
        raise Tampered(f"run {run_id}: stop {min(odd)} is in only one of the log and its index")
    for seq, row in rows.items():
        also = {"created": logged[seq], "agent_id": events[0]["intent"]["agent_id"]}
        _compare(
            f"run {run_id}: stop {seq}'s stored", row, implied.stop_row(outline.stopped[seq]) | also
        )


def _verify_grants(sql: Connection, run_id: str, events: list[Json]) -> None:
    rows = {row["grant_id"]: row for row in _rows(sql, schema.grants, run_id)}
    logged = {e["grant_id"]: e for e in events if e["type"] == EventType.GRANT_MADE}
    revoked = {e["grant_id"] for e in events if e["type"] == EventType.GRANT_REVOKED}
    # A grant is deleted when it ends, and a missing one lets nothing through.
    if unlogged := rows.keys() - logged.keys():
        raise Tampered(f"run {run_id}: {min(unlogged)} is stored, but the log never made it")
    for grant_id, row in rows.items():
        whose, made = f"run {run_id}: {grant_id}'s stored", logged[grant_id]
        expected = {name: made[name] for name in ("hold_id", "remember", "operator")}
        expected |= {"agent_id": events[0]["intent"]["agent_id"], "created": made["time"]}
        if made["remember"] == "agent":
            expected["expires"] = row["created"] + AGENT_GRANT_S
        _compare(whose, row, expected)
        if digests.matches(sql, row["cover"], made["grant_digest"]) is False:
            raise Tampered(f"{whose} cover differs from the log")
    # The grant may be another run's.
    for grant_id in revoked:
        if sql.execute(select(schema.grants).filter_by(grant_id=grant_id, revoked=None)).first():
            raise Tampered(f"run {run_id}: {grant_id} was revoked, and is stored as in force")


def verify_all(sql: Connection, key: PublicKey, kept: Checkpoint | None) -> list[Head]:
    """Without a checkpoint that was `kept` elsewhere, the database's own last one is used."""
    verifier = Verifier(key, kept or _last_checkpoint(sql))
    named = select(_runs.run_id).union(select(_events.run_id), select(schema.intents.c.run_id))
    heads = {}
    for run_id in sorted(sql.scalars(named)):
        try:
            heads[run_id] = verify_run(sql, run_id, verifier)
        except NotFound:
            raise Tampered(f"run {run_id}: its signed head was deleted") from None
    verifier.whole_log(heads, _in_order(sql))
    return list(heads.values())


def _in_order(sql: Connection) -> Iterator[Head]:
    placed = _LEDGER.where(_ledger.position.is_not(None)).order_by(_ledger.position)
    return (Head(*row) for row in sql.execute(placed))


def _last_checkpoint(sql: Connection) -> Checkpoint | None:
    text = sql.scalar(select(schema.log.c.last_checkpoint))
    try:
        return Checkpoint.model_validate_json(text) if text else None
    except ValueError:
        raise Tampered("the checkpoint stored in the database is unreadable") from None
