"""Reading the index of stops: a run's place among its own, and the figures over all runs."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, and_, case, func, select

from zt.jsontext import Json
from zt.rules.findings import Verdict
from zt.store import schema, views

#: Holds count as nearly always approved from this many decisions, and this share of approvals.
_FEWEST_DECIDED, _SHARE_APPROVED = 5, 0.9
_HABITS, _EXAMPLES, _ROWS = 5, 5, 8

_stops, _holds = schema.stops.c, schema.holds.c
_KIND = _stops.agent_id, _stops.rules, _stops.tool
_SAME_STOP = schema.same_event(schema.holds, schema.stops)
_DECIDED = "approved", "refused", "rejected"


def around(sql: Connection, run_id: str, seq: int | None) -> Json:
    """The stop at or before `seq`, or else the last, with its number and its neighbours' `seq`."""
    every = sql.scalars(select(_stops.seq).filter_by(run_id=run_id).order_by(_stops.seq)).all()
    if not every:
        return {}
    place = len(every) - 1 if seq is None else max(bisect(every, seq) - 1, 0)
    row = sql.execute(select(schema.stops).filter_by(run_id=run_id, seq=every[place])).one()
    earlier = {"First": every[0], "Previous": every[place - 1]} if place else {}
    later = {"Next": every[place + 1], "Last": every[-1]} if every[place + 1 :] else {}
    return dict(row._mapping, number=place + 1, of=len(every), neighbours=earlier | later)


def first_halts(sql: Connection, run_ids: Iterable[str]) -> dict[str, Json]:
    """Where each run was halted or, in shadow mode, would have been."""
    first = select(_stops.run_id, func.min(_stops.seq), func.min(_stops.step))
    halts = first.where(_stops.run_id.in_(run_ids), _stops.verdict == Verdict.HALT.value)
    rows = sql.execute(halts.group_by(_stops.run_id))
    return {run_id: {"seq": seq, "step": step} for run_id, seq, step in rows}


def counts(sql: Connection, since: float, period_s: float, periods: int) -> Json:
    """Stops in each period: in all, and for the commonest rules, tools and agents."""
    period = func.floor((_stops.created - since) / period_s).label("period")
    query = select(*_KIND, period, func.count()).where(_stops.created >= since)
    series: Json = defaultdict(lambda: defaultdict(lambda: [0] * periods))
    for agent_id, rules, tool, at, count in sql.execute(query.group_by(*_KIND, "period")):
        named = [("all", ""), ("agents", agent_id), ("tools", tool)]
        for group, name in (*named, *(("rules", rule or None) for rule in rules.split(","))):
            series[group][name][min(int(at), periods - 1)] += count
    return {
        group: sorted(by_name.items(), key=lambda pair: -sum(pair[1]))[:_ROWS]
        for group, by_name in series.items()
    }


def waits(sql: Connection, since: float) -> Json:
    """How long the holds that people decided had waited, in seconds, and what became of them."""
    query = select(_holds.decided - _holds.created, _holds.state).where(_decided_by_people(since))
    rows = sql.execute(query).all()
    return {"seconds": sorted(row[0] for row in rows), "states": Counter(row[1] for row in rows)}


def habits(sql: Connection, since: float) -> list[Json]:
    """The kinds of hold that people nearly always approve, each with its latest examples."""
    approved, decided = func.sum(case((_holds.state == "approved", 1), else_=0)), func.count()
    kinds = (
        select(*_KIND, approved.label("approved"), decided.label("decided"))
        .join_from(schema.stops, schema.holds, _SAME_STOP)
        .where(_decided_by_people(since))
        .group_by(*_KIND)
        .having(decided >= _FEWEST_DECIDED, approved * 1.0 / decided >= _SHARE_APPROVED)
    )
    found = [dict(row._mapping) for row in sql.execute(kinds.order_by(approved.desc()))][:_HABITS]
    for habit in found:
        same = [column == habit[column.name] for column in _KIND]
        latest = select(_stops.run_id, _stops.seq).join(schema.holds, _SAME_STOP).where(*same)
        latest = latest.where(_decided_by_people(since), _holds.state == "approved")
        latest = latest.order_by(_holds.created.desc()).limit(_EXAMPLES)
        habit["examples"] = [views.stop(sql, *row) for row in sql.execute(latest).all()]
    return found


def _decided_by_people(since: float) -> ColumnElement[bool]:
    return and_(_holds.state.in_(_DECIDED), _holds.created >= since, _holds.operator.is_not(None))
