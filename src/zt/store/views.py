"""What operators read, in the form that the API, the console and the command line share."""

import time
from calendar import timegm
from datetime import date
from typing import Any

from sqlalchemy import Connection, Row, func, select, tuple_

from zt import jsontext
from zt.audit.events import timestamp
from zt.errors import NotFound
from zt.jsontext import Json
from zt.policy import RunPolicy
from zt.states import State
from zt.store import digests, schema
from zt.store.schema import in_force

PAGE = 100
EVENT_PAGE = 1_000
_SEARCH_WORDS = 8

_intents, _runs, _holds = schema.intents.c, schema.runs.c, schema.holds.c
_events, _evidence, _stops = schema.events.c, schema.evidence.c, schema.stops.c
_RUNS = select(
    schema.intents, _runs.state, _runs.active, _runs.steps, _runs.flagged, _runs.stops
).join(schema.runs)
_WITH_EVIDENCE = select(_events.event, _evidence.evidence).outerjoin_from(
    schema.events, schema.evidence, schema.same_event(schema.evidence, schema.events)
)
_STOPS = _WITH_EVIDENCE.join(schema.stops, schema.same_event(schema.stops, schema.events))
_HOLDS = (
    _WITH_EVIDENCE.join(schema.holds, schema.same_event(schema.holds, schema.events))
    .join(schema.intents, _intents.run_id == _holds.run_id)
    .add_columns(_intents.intent, _intents.policy)
    .add_columns(*(column for column in _holds if column.name not in ("reply", "fact")))
)
_FIGURES = ("step", "index", "verdict", "score", "action", "scope", "injection", "rules")


def resolve(sql: Connection, name: str) -> str:
    """A run's id, with or without its `run_` prefix."""
    found = set(sql.scalars(select(_runs.run_id).where(_runs.run_id.in_([name, f"run_{name}"]))))
    if not found:
        raise NotFound(f"There is no run {name}. `zt runs` lists them.")
    return name if name in found else found.pop()


def runs(
    sql: Connection,
    state: State | None = None,
    agent_id: str | None = None,
    stopped: bool = False,
    after: str | None = None,
    limit: int = PAGE,
    search: str | None = None,
    since: date | None = None,
    until: date | None = None,
) -> Json:
    """Newest first. `stopped` keeps those with a hold or halt verdict, enforced or not.

    Each word of `search` must be in a run's id, agent, goal or scope, or name a tool that was
    stopped in it. The dates are in UTC, and both days are included.
    """
    query = _RUNS.order_by(_intents.created.desc(), _intents.run_id.desc())
    for word in (search or "").casefold().split()[:_SEARCH_WORDS]:
        with_tool = select(_stops.run_id).where(func.lower(_stops.tool) == word)
        in_words = _intents.words.contains(word, autoescape=True)
        query = query.where(in_words | _intents.run_id.in_(with_tool))
    if since:
        query = query.where(_intents.created >= timegm(since.timetuple()))
    if until:
        query = query.where(_intents.created < timegm(until.timetuple()) + 86_400)
    if state:
        query = query.where(_runs.state == state)
    if agent_id:
        query = query.where(_intents.agent_id == agent_id)
    if stopped:
        query = query.where(_runs.stops > 0)
    if after:
        created = sql.scalar(select(_intents.created).where(_intents.run_id == after)) or 0
        query = query.where(tuple_(_intents.created, _intents.run_id) < (created, after))
    return _page(
        "runs", [_run(row) for row in sql.execute(query.limit(limit + 1))], "run_id", limit
    )


def run(sql: Connection, name: str) -> Json:
    row = sql.execute(_RUNS.where(_intents.run_id == resolve(sql, name))).one()
    return _run(row) | {
        "intent_id": row.intent_id,
        "intent": jsontext.loads(row.intent),
        "signature": row.signature,
        "policy": jsontext.loads(row.policy),
    }


def events(sql: Connection, name: str, after: int = -1, limit: int = EVENT_PAGE) -> Json:
    wanted = _events.run_id == resolve(sql, name), _events.seq > after
    rows = sql.scalars(select(_events.event).where(*wanted).order_by(_events.seq).limit(limit + 1))
    return _page("events", [jsontext.loads(row) for row in rows], "seq", limit)


def evidence(sql: Connection, name: str) -> Json:
    """Why each held or halted step was stopped, or in shadow mode would have been."""
    rows = sql.execute(_STOPS.where(_evidence.run_id == resolve(sql, name)).order_by(_evidence.seq))
    return {"evidence": [_stop(sql, row) for row in rows]}


def stop(sql: Connection, run_id: str, seq: int) -> Json | None:
    """As an entry of `evidence`, even if its evidence has expired. None if it is no stop."""
    row = sql.execute(_STOPS.where(_stops.run_id == run_id, _stops.seq == seq)).first()
    return _stop(sql, row) if row else None


def notes(sql: Connection, events: list[Json]) -> dict[int, str]:
    """By a decision's `seq`, its note, unless that differs from the log."""
    noted = {event["hold_id"]: event for event in events if "note_digest" in event}
    rows = sql.execute(select(_holds.hold_id, _holds.note).where(_holds.hold_id.in_(noted)))
    return {
        noted[hold_id]["seq"]: note
        for hold_id, note in rows
        if digests.matches(sql, note, noted[hold_id]["note_digest"])
    }


def head_seq(sql: Connection, run_id: str) -> int:
    return sql.scalar(select(_runs.head_seq).filter_by(run_id=run_id)) or 0


def agents(sql: Connection) -> list[str]:
    names = select(_intents.agent_id).distinct().order_by(_intents.agent_id)
    return list(sql.scalars(names.limit(PAGE)))


def holds(
    sql: Connection, run_id: str | None = None, after: str | None = None, limit: int = PAGE
) -> Json:
    """The pending ones, oldest first."""
    query = _HOLDS.where(_holds.state == "pending").order_by(_holds.created, _holds.hold_id)
    if run_id:
        query = query.where(_holds.run_id == run_id)
    if after:
        created = sql.scalar(select(_holds.created).where(_holds.hold_id == after)) or 0
        query = query.where(tuple_(_holds.created, _holds.hold_id) > (created, after))
    rows = sql.execute(query.limit(limit + 1))
    return _page("holds", [_hold(sql, row) for row in rows], "hold_id", limit)


def hold(sql: Connection, hold_id: str) -> Json:
    if not (row := sql.execute(_HOLDS.where(_holds.hold_id == hold_id)).first()):
        raise NotFound(f"There is no hold {hold_id}. `zt holds` lists the pending ones.")
    return _hold(sql, row)


def queue(sql: Connection) -> list[str]:
    """The ids of all pending holds, oldest first."""
    pending = select(_holds.hold_id).where(_holds.state == "pending")
    return list(sql.scalars(pending.order_by(_holds.created, _holds.hold_id)))


def backlog(sql: Connection) -> tuple[int, float | None]:
    """How many holds are pending, and when the oldest began."""
    query = select(func.count(), func.min(_holds.created)).where(_holds.state == "pending")
    count, oldest = sql.execute(query).one()
    return count, oldest


def grants(sql: Connection, agent_id: str | None = None, run_id: str | None = None) -> Json:
    """Those in force, newest first. `run_id` keeps those that were made in that run."""
    columns = schema.grants.c
    query = select(schema.grants).where(in_force(time.time())).order_by(columns.created.desc())
    if agent_id:
        query = query.where(columns.agent_id == agent_id)
    if run_id:
        query = query.where(columns.run_id == resolve(sql, run_id))
    return {"grants": [_grant(row) for row in sql.execute(query)]}


def _grant(row: Row[*tuple[Any, ...]]) -> Json:
    cover, columns = jsontext.loads(row.cover), row._mapping
    return {
        **{name: columns[name] for name in ("grant_id", "remember", "agent_id", "run_id")},
        **{name: cover[name] for name in ("tool", "destinations", "rules")},
        "hold_id": row.hold_id,
        "operator": row.operator,
        "created": timestamp(row.created),
        "expires": row.expires and timestamp(row.expires),
    }


def _page(name: str, items: list[Json], cursor: str, limit: int) -> Json:
    """`next` is what to pass as `after` for the following page."""
    return {name: items[:limit], "next": items[limit - 1][cursor] if len(items) > limit else None}


def _run(row: Row[*tuple[Any, ...]]) -> Json:
    return {
        "run_id": row.run_id,
        "agent_id": row.agent_id,
        "goal": jsontext.loads(row.intent)["goal"],
        "intent_hash": row.intent_hash,
        "state": row.state,
        "mode": RunPolicy.model_validate_json(row.policy).status,
        "created": timestamp(row.created),
        "active": timestamp(row.active),
        "steps": row.steps,
        "flagged": row.flagged,
        "stops": row.stops,
    }


def _stop(sql: Connection, row: Row[*tuple[Any, ...]]) -> Json:
    event = jsontext.loads(row.event)
    return {
        **{name: event[name] for name in ("run_id", "seq", "time", *_FIGURES)},
        "hold_id": event.get("hold_id"),
        "shadow": event.get("shadow", False),
        "refused": _was_refused(sql, event),
        **digests.evidence(sql, row.evidence, event),
    }


def _was_refused(sql: Connection, stop: Json) -> bool:
    if hold_id := stop.get("hold_id"):
        return bool(sql.scalar(select(_holds.state == "refused").filter_by(hold_id=hold_id)))
    following = sql.scalar(
        select(_events.event).filter_by(run_id=stop["run_id"], seq=stop["seq"] + 1)
    )
    return bool(following and jsontext.loads(following)["type"] == "call_refused")


def _hold(sql: Connection, row: Row[*tuple[Any, ...]]) -> Json:
    intent = jsontext.loads(row.intent)
    stopped = _stop(sql, row)
    return stopped | {
        "state": row.state,
        "agent_id": intent["agent_id"],
        "goal": intent["goal"],
        "notify_channel": jsontext.loads(row.policy)["notify_channel"],
        "approve_at": row.approve_at and timestamp(row.approve_at),
        "refuse_at": row.refuse_at and timestamp(row.refuse_at),
        "cannot_refuse": row.cannot_refuse,
        "refusals_used_up": bool(row.refusals_used_up),
        "decided": row.decided and timestamp(row.decided),
        "operator": row.operator,
        "deliveries": row.deliveries,
        "run_end": None if row.state == "pending" else _end(sql, row.run_id),
        **digests.note(sql, row.note, stopped),
    }


def _end(sql: Connection, run_id: str) -> Json | None:
    last = select(_events.event).filter_by(run_id=run_id).order_by(_events.seq.desc()).limit(1)
    event = jsontext.loads(sql.scalar(last) or "{}")
    return {name: event[name] for name in ("exit", "operator", "time")} if "exit" in event else None
