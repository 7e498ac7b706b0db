"""Notifications that wait to be sent. Any server may send one; a lease lets one at a time try."""

import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from zt.jsontext import Json
from zt.store import schema, views
from zt.store.database import Transaction

#: How long a halt's notification is tried. A hold's is tried for as long as the hold is pending.
KEEP_S = 3 * 86_400
_OVERDUE_S = 60
_OVERDUE = "not tried for over a minute: the channel is backed up, or no running server has it"

_table, _row, _holds = schema.outbox, schema.outbox.c, schema.holds.c
_ANY = select(_row.seq).limit(1)
_HOLD = exists().where(schema.same_event(schema.holds, _table))
_DECIDED = _HOLD.where(_holds.state != "pending")
_WANTED = and_(_row.state == "pending", ~_DECIDED)


@dataclass(frozen=True, slots=True)
class Address:
    channel: str
    #: Given by a private server, so that it sends only its own messages, with its own links.
    destination: str | None = None
    site: str | None = None
    #: Why the server that writes the row cannot send it.
    failure: str | None = None


@dataclass(frozen=True, slots=True)
class Route:
    """A channel that one server can send to.

    Replicas have one policy, so they go by a channel's name, and a corrected URL gets what the
    wrong one missed. A private server's "slack" may be another team's: it sends only what was
    written for the same destination, and what it writes goes to no other.
    """

    channel: str
    destination: str
    private: bool

    @property
    def rows(self) -> ColumnElement[bool]:
        same = _row.destination == self.destination
        return and_(
            _row.channel == self.channel,
            same if self.private else same | _row.destination.is_(None),
        )


@dataclass(frozen=True, slots=True)
class Lease:
    run_id: str
    seq: int
    #: From 1. It also tells this lease from a later one on the same row.
    attempt: int
    site: str | None
    #: The hold, or the halted step with its agent.
    stop: Json


@dataclass(frozen=True, slots=True)
class Survey:
    #: When each channel that has something to send may next send.
    turns: Mapping[str, float]
    needs_sweep: bool


def add(tx: Transaction, run_id: str, seq: int, address: Address) -> None:
    row = {"run_id": run_id, "seq": seq, "state": "pending", "created": tx.now, "due": tx.now}
    tx.sql.execute(insert(schema.outbox), {**row, "attempts": 0, **asdict(address)})


def lock_order(channel: str = "") -> str:
    """For `Database.write`: after every run and then by channel, so replicas cannot deadlock."""
    return f"\U0010ffff{channel}"


def survey(sql: Connection, routes: Collection[Route], now: float) -> Survey:
    if not sql.execute(_ANY).first():
        return Survey({}, False)
    turns = {route.channel: at for route in routes if (at := turn(sql, route)) is not None}
    return Survey(turns, bool(sql.scalar(select(exists().where(_spent(now) | _expired(now))))))


def turn(sql: Connection, route: Route) -> float | None:
    """When the route may next send, if it has anything to send."""
    if (due := sql.scalar(select(func.min(_row.due)).where(route.rows, _WANTED))) is None:
        return None
    return float(max(due, sql.scalar(select(func.max(_row.quiet_until)).where(route.rows)) or 0))


def claim(tx: Transaction, route: Route, seconds: float) -> Lease | None:
    """The next notification, holds first. If its sender dies, it falls due again in `seconds`."""
    ready = select(_table).where(route.rows, _WANTED, _row.due <= tx.now)
    first = ready.order_by(_HOLD.desc(), _row.due).limit(1).with_for_update(of=_table)
    # Looked at after the lock is taken, so that it shows the lease of whoever had the lock.
    quiet = select(exists().where(route.rows, _row.quiet_until > tx.now))
    if not (row := tx.sql.execute(first).first()) or tx.sql.scalar(quiet):
        return None
    until, attempt = tx.now + seconds, row.attempts + 1
    this = update(_table).where(_row.run_id == row.run_id, _row.seq == row.seq)
    tx.sql.execute(this.values(due=until, quiet_until=until, attempts=attempt))
    return Lease(row.run_id, row.seq, attempt, row.site, _stop(tx.sql, row.run_id, row.seq))


def sent(tx: Transaction, lease: Lease, quiet_s: float) -> None:
    """The row stays for `quiet_s`, to make other servers keep the pace."""
    _settle(tx, lease, state="sent", quiet_until=tx.now + quiet_s)


def failed(tx: Transaction, lease: Lease, failure: str, retry_s: float, quiet_s: float) -> None:
    _settle(tx, lease, failure=failure, due=tx.now + retry_s, quiet_until=tx.now + quiet_s)


def sweep(tx: Transaction) -> list[tuple[str, str]]:
    """Delete what needs no sending. Gives the channel and run of each that was given up."""
    tx.sql.execute(delete(_table).where(_spent(tx.now)))
    dropped = delete(_table).where(_expired(tx.now)).returning(_row.channel, _row.run_id)
    return [(channel, run_id) for channel, run_id in tx.sql.execute(dropped)]


def problems(sql: Connection) -> list[Json]:
    """For each channel with notifications that failed or are overdue: how many, and why."""
    troubled = or_(_row.failure.is_not(None), _row.due < time.time() - _OVERDUE_S)
    rows = sql.execute(
        select(_row.channel, _row.failure, func.count())
        .where(_WANTED, troubled)
        .group_by(_row.channel, _row.failure)
        .order_by(_row.channel, _row.failure.is_(None), func.max(_row.quiet_until).desc())
    )
    found: dict[str, Json] = {}
    for channel, failure, count in rows:
        first = {"channel": channel, "count": 0, "failure": failure or _OVERDUE}
        found.setdefault(channel, first)["count"] += count
    return list(found.values())


def _spent(now: float) -> ColumnElement[bool]:
    return and_(~_WANTED, func.coalesce(_row.quiet_until, 0) <= now)


def _expired(now: float) -> ColumnElement[bool]:
    return and_(_row.state == "pending", _row.created <= now - KEEP_S, _row.due <= now, ~_HOLD)


def _settle(tx: Transaction, lease: Lease, **values: object) -> None:
    held = _row.run_id == lease.run_id, _row.seq == lease.seq, _row.attempts == lease.attempt
    tx.sql.execute(update(_table).where(*held).values(values))


def _stop(sql: Connection, run_id: str, seq: int) -> Json:
    stop = views.stop(sql, run_id, seq) or {}
    if stop["hold_id"]:
        return views.hold(sql, stop["hold_id"])
    return stop | {"agent_id": views.run(sql, run_id)["agent_id"]}
