"""Remembered approvals."""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import Connection, func, insert, select, update

from zt import jsontext
from zt.audit.events import EventType
from zt.errors import Conflict, NotFound
from zt.home import new_token
from zt.intent import UNNAMED_AGENT, Intent, new_id
from zt.jsontext import Json
from zt.policy import RunPolicy
from zt.states import Move
from zt.store import runs, schema
from zt.store.database import Transaction
from zt.store.journal import Journal, locked
from zt.store.schema import AGENT_GRANT_S, in_force
from zt.store.tokens import token_hash

Remember = Literal["run", "agent"]

_table = schema.grants
_grants = _table.c


def add(journal: Journal, hold_id: str, offer: Json, remember: Remember, operator: str) -> None:
    """`offer` is one entry of the evidence's `grants`: what the operator was shown."""
    tx, grant_id, cover = journal.tx, new_id("grant"), jsontext.dumps(offer)
    agent_id = tx.sql.scalar(select(schema.intents.c.agent_id).filter_by(run_id=journal.run_id))
    if remember == "agent" and agent_id == UNNAMED_AGENT:
        raise Conflict(
            "This run names no agent, so the grant would cover every run that names none. "
            "Remember it for this run, and name later ones with --agent or agent_id."
        )
    made = {"grant_id": grant_id, "hold_id": hold_id, "remember": remember, "operator": operator}
    row = {
        "run_id": journal.run_id,
        "agent_id": agent_id,
        "cover": cover,
        "created": tx.now,
        "expires": tx.now + AGENT_GRANT_S if remember == "agent" else None,
    }
    tx.sql.execute(insert(_table), made | row)
    journal.log(EventType.GRANT_MADE, **made, grant_digest=tx.key.digest(cover))


def by_term(sql: Connection, run_id: str, agent_id: str, now: float) -> dict[str, str]:
    """The id of a grant for each term's digest, of all that are granted to this run."""
    own = (_grants.remember == "agent") | (_grants.run_id == run_id)
    rows = sql.execute(select(_table).where(_grants.agent_id == agent_id, own, in_force(now)))
    return {term: row.grant_id for row in rows for term in jsontext.loads(row.cover)["terms"]}


def all_in_force(tx: Transaction, grant_ids: Iterable[str]) -> bool:
    wanted = set(grant_ids)
    count = select(func.count()).where(_grants.grant_id.in_(wanted), in_force(tx.now))
    return tx.sql.scalar(count) == len(wanted)


def run_of(sql: Connection, grant_id: str) -> str:
    return sql.scalar(select(_grants.run_id).where(_grants.grant_id == grant_id)) or ""


def revoke(tx: Transaction, run_id: str, grant_id: str, operator: str, scorer: str) -> None:
    """The run that made the grant logs this. If its chain has ended, a run is sealed to log it."""
    unknown = NotFound(f"There is no grant {grant_id} in force. `zt grants` lists those that are.")
    if not run_id:
        raise unknown
    with locked(tx, run_id) as journal:
        change = update(_table).where(_grants.grant_id == grant_id, in_force(tx.now))
        change = change.values(revoked=tx.now, revoked_by=operator)
        if not (agent_id := tx.sql.scalar(change.returning(_grants.agent_id))):
            raise unknown
        if not journal.state.closed:
            journal.log(EventType.GRANT_REVOKED, grant_id=grant_id, operator=operator)
            return
    goal = f"Revoke {grant_id}, which was made in {run_id}"
    intent = Intent.model_validate({"goal": goal, "agent_id": agent_id, "allowed_actions": []})
    run = runs.SealedRun(intent, RunPolicy())
    runs.seal(tx, run, token_hash(new_token("run")), operator, scorer)
    with locked(tx, intent.run_id) as journal:
        journal.log(EventType.GRANT_REVOKED, grant_id=grant_id, operator=operator)
        journal.close(Move.END, "ok", operator)
