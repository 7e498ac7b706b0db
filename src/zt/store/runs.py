"""Sealing, loading and closing runs."""

from typing import NamedTuple

from sqlalchemy import Connection, insert, select
from sqlalchemy.exc import IntegrityError

from zt import jsontext
from zt.audit import implied
from zt.audit.events import GENESIS, EventType, Head
from zt.audit.keys import PublicKey
from zt.audit.verify import verify_seal
from zt.errors import Conflict
from zt.intent import Intent, new_id
from zt.jsontext import Json
from zt.policy import RunPolicy
from zt.states import TRANSITIONS, Move, State
from zt.store import schema
from zt.store.database import Transaction
from zt.store.journal import locked


class SealedRun(NamedTuple):
    intent: Intent
    policy: RunPolicy


def seal(tx: Transaction, run: SealedRun, token_hash: str, operator: str, scorer: str) -> Json:
    intent, policy = run
    intent_hash = intent.hash()
    sealed = {
        "intent_id": new_id("int"),
        "intent_hash": intent_hash,
        "signature": tx.key.sign(intent_hash.encode()),
    }
    # The shared lock puts this run wholly before or wholly after each checkpoint.
    checkpoints = tx.sql.scalar(select(schema.log.c.checkpoints).with_for_update(read=True))
    try:
        tx.sql.execute(
            insert(schema.intents),
            {
                **sealed,
                "run_id": intent.run_id,
                "agent_id": intent.agent_id,
                "intent": jsontext.dumps(intent.as_json()),
                "policy": jsontext.dumps(policy.model_dump(mode="json")),
                "token_hash": token_hash,
                "created": tx.now,
                "words": implied.words(intent.as_json()),
            },
        )
    except IntegrityError:
        raise Conflict(
            f"run_id: {intent.run_id} is already sealed. Use another, or leave it out."
        ) from None
    tx.sql.execute(
        insert(schema.runs),
        {
            "run_id": intent.run_id,
            "state": State.SEALED.value,
            "idle_timeout_s": policy.idle_timeout_s,
            "evidence_days": policy.evidence_days,
            "head_seq": -1,
            "head_hash": GENESIS,
            "head_signature": tx.key.sign(Head(intent.run_id).message()),
            **dict.fromkeys(("active", "idle_at"), tx.now),
            **dict.fromkeys(("steps", "flagged", "stops", "facts", "kept_holds"), 0),
        },
    )
    with locked(tx, intent.run_id) as journal:
        journal.log(
            EventType.INTENT_SEALED,
            **sealed,
            intent=intent.as_json(),
            policy=policy.model_dump(mode="json"),
            scorer=scorer,
            operator=operator,
            checkpoints_before=checkpoints,
        )
        if not policy.enforced:
            journal.log(EventType.MONITORING_DISABLED, mode=policy.status)
    return {**sealed, "run_id": intent.run_id, "intent": intent.as_json()}


def by_token(sql: Connection, token_hash: str, key: PublicKey) -> SealedRun | None:
    table = schema.intents
    if not (row := sql.execute(select(table).where(table.c.token_hash == token_hash)).first()):
        return None
    intent = jsontext.loads(row.intent)
    verify_seal(row.run_id, intent, row.intent_hash, row.signature, key)
    return SealedRun(Intent.model_validate(intent), RunPolicy.model_validate_json(row.policy))


def closed_among(sql: Connection, run_ids: set[str]) -> dict[str, str]:
    """The state of each that is closed."""
    runs = schema.runs.c
    wanted = runs.run_id.in_(run_ids), runs.state.not_in(list(TRANSITIONS))
    return dict(sql.execute(select(runs.run_id, runs.state).where(*wanted)).tuples().all())


def end(tx: Transaction, run_id: str, exit: str, operator: str | None) -> State:
    """Ending a run that is already closed changes nothing, so clean-up code can always call it."""
    with locked(tx, run_id) as journal:
        if not journal.state.closed:
            journal.close(Move.END, exit, operator)
        return journal.state


def halt(tx: Transaction, run_id: str, operator: str) -> State:
    with locked(tx, run_id) as journal:
        if journal.state.closed:
            raise Conflict(f"Run {run_id} is already closed ({journal.state}).")
        journal.log(EventType.OPERATOR_HALT, operator=operator)
        journal.close(Move.HALT, "halted", operator)
        return journal.state
