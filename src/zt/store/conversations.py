"""Which run each conversation on a standing key is in. docs/gateways.md gives the rules.

Every change is made under the key's lock, so that racing requests and replicas take turns.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from zt.intent import new_id
from zt.jsontext import Json
from zt.states import State
from zt.store import schema, tokens
from zt.store.clues import Clues, Trail, id_mark, ids_in
from zt.store.database import Transaction
from zt.store.prepared import Prepared
from zt.transcript import Message, Reply

#: For this long, whoever says exactly what a halted conversation said is taken to be it.
RESEND_S = 600

_STOPPED = State.HALTED, State.ABORTED
_own, _marks, _runs = schema.conversations.c, schema.marks.c, schema.runs.c
_WITH_RUN = (
    select(
        schema.conversations,
        *(_runs[name] for name in ("state", "active", "idle_at", "idle_timeout_s")),
        schema.intents.c.token_hash,
    )
    .join_from(schema.conversations, schema.runs)
    .join(schema.intents)
)
_BY_ID = Prepared(_WITH_RUN.where(_own.conversation_id == bindparam("id")))
_BY_MARK = _WITH_RUN.add_columns(_marks.mark, _marks.until_turn).join(schema.marks)


class Turn(NamedTuple):
    """One request's place in its conversation."""

    conversation_id: str
    turn: int
    #: Finds the conversation's run.
    token_hash: str


class Opener(NamedTuple):
    key: str
    runs_per_hour: int
    #: Seals a new run of the key's intent, and gives its id.
    seal: Callable[[Transaction], str]


def by_id(sql: Connection, conversation_id: str) -> Any:
    return _BY_ID.first(sql, {"id": conversation_id})


def by_mark(sql: Connection, mark: str) -> Turn | None:
    row = sql.execute(_BY_MARK.where(_marks.mark == mark)).first()
    return Turn(row.conversation_id, row.turn, row.token_hash) if row else None


def begin(tx: Transaction, opener: Opener, which: str | Clues, ids: Sequence[str]) -> Turn:
    """Find a conversation by its id or by clues, or start it. `ids` will find it from now on."""
    tokens.lock(tx, opener.key)
    row = by_id(tx.sql, which) if isinstance(which, str) else _recognised(tx, which)
    if row and row.state in _STOPPED:
        return Turn(row.conversation_id, row.turn, row.token_hash)
    own = row.conversation_id if row else which if isinstance(which, str) else new_id("talk")
    values: Json = {"turn": row.turn + 1 if row else 1, "busy": 1, "expires": None}
    if isinstance(which, Clues):
        values |= {"place": which.trail.place, "recent": " ".join(which.trail.recent)}
        values["whole"] = int(not row or (row.whole and row.place in which.places))
    # This keeps the run from ending as idle while the request is with the provider.
    kept = update(schema.runs).values(idle_at=tx.now + _runs.idle_timeout_s)
    kept = kept.where(_runs.run_id == (row and row.run_id), _runs.state != State.ENDED)
    if not (row and tx.sql.execute(kept).rowcount):
        tokens.count_run(tx, opener.key, opener.runs_per_hour)
        values["run_id"] = opener.seal(tx)
    if row:
        tx.sql.execute(update(schema.conversations).filter_by(conversation_id=own), values)
    else:
        first = {"conversation_id": own, "key_name": opener.key, "replies": 0, "whole": 0}
        tx.sql.execute(insert(schema.conversations), first | values)
    marks: dict[str, int | None] = dict.fromkeys(ids)
    if isinstance(which, Clues):
        # A copy of a first request may be anyone's. A copy of a later one is a resend.
        resend = [which.trail.place] if row and row.replies else []
        marks |= dict.fromkeys([*which.unanswered[-1:], *resend], values["turn"])
    _mark(tx, own, marks)
    return Turn(own, values["turn"], by_id(tx.sql, own).token_hash)


def end(tx: Transaction, key: str, scope: str, turn: Turn, replies: Sequence[Reply]) -> None:
    """Note the released reply, which is the last of `replies`, or that there was none."""
    tokens.lock(tx, key)
    digest, row = tx.key.digest, by_id(tx.sql, turn.conversation_id)
    if not (row and row.place):
        return
    ids = [id_mark(scope, name, digest) for reply in replies for name in ids_in(reply)]
    marks: dict[str, int | None] = dict.fromkeys(ids)
    if row.turn == turn.turn:
        trail = Trail(row.place, tuple(row.recent.split()))
        for reply in replies[-1:]:
            for message in (*reply.results, reply.message):
                trail = trail.after(message, digest) if isinstance(message, Message) else trail
            marks |= dict.fromkeys([trail.place, *trail.endings(scope, digest)], row.turn)
        values = {"place": trail.place, "busy": 0, "replies": row.replies + bool(replies)}
        own = update(schema.conversations).filter_by(conversation_id=row.conversation_id)
        tx.sql.execute(own, values)
    _mark(tx, row.conversation_id, marks)


def _recognised(tx: Transaction, clues: Clues) -> Row[Any] | None:
    wanted = {*clues.ids, *clues.places, *clues.answered, *clues.unanswered}
    marked = {
        row.mark: row
        for row in tx.sql.execute(_BY_MARK.where(_marks.mark.in_(wanted)))
        if row.until_turn in (None, row.turn)
        # An app may drop the request that was stopped, and go on from an earlier reply.
        or (row.state in _STOPPED and row.mark in clues.answered[-2:])
    }

    def first(marks: Iterable[str]) -> Row[Any] | None:
        return next((marked[mark] for mark in marks if mark in marked), None)

    if found := first(clues.ids) or _waiting_at(tx, clues.places):
        return found
    if found := first([*reversed(clues.places), *reversed(clues.answered)]):
        # Two histories that ended alike may have been trimmed to look the same throughout.
        shared = select(_marks.mark).filter_by(conversation_id=None)
        shared = shared.where(_marks.mark.in_(clues.answered[-1:]))
        if found.whole or found.state in _STOPPED or not tx.sql.scalar(shared):
            return found
    found = first(reversed(clues.unanswered))
    return found if found and found.replies and found.state in _STOPPED else None


def _waiting_at(tx: Transaction, places: Sequence[str]) -> Row[Any] | None:
    """Conversations that wait at one place have said the same, so any one of them will do."""
    stopped = _runs.state.in_(_STOPPED)
    free = ~stopped & (_own.busy == 0) & (_own.whole == 1)
    fits = free | (stopped & (_runs.active > tx.now - RESEND_S))
    for place in reversed(places):
        newest = _WITH_RUN.where(_own.place == place, fits).order_by(_runs.active.desc())
        if row := tx.sql.execute(newest.limit(1)).first():
            return row
    return None


def _mark(tx: Transaction, conversation_id: str, marks: dict[str, int | None]) -> None:
    """A mark that a second conversation makes too identifies neither, ever again."""
    made = select(_marks.mark, _marks.conversation_id).where(_marks.mark.in_(marks))
    owners = dict(tx.sql.execute(made).tuples().all())
    for mark, turn in marks.items():
        own = conversation_id if owners.get(mark, conversation_id) == conversation_id else None
        row = {"mark": mark, "conversation_id": own, "until_turn": turn}
        if mark not in owners:
            tx.sql.execute(insert(schema.marks), row)
        elif owners[mark]:
            tx.sql.execute(update(schema.marks).filter_by(mark=mark).values(row))
