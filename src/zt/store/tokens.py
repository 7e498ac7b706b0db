"""Named tokens. Only hashes are stored; a token is random enough to need no slow hash."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError

from zt import jsontext
from zt.audit.events import timestamp
from zt.errors import BadInput, Conflict, NotFound, TooMany, Unauthenticated
from zt.home import new_token
from zt.intent import Intent
from zt.intent.spelling import check_intent
from zt.jsontext import Json
from zt.policy import Overrides
from zt.states import TRANSITIONS
from zt.store import runs, schema
from zt.store.database import Database, Transaction
from zt.store.prepared import Prepared

#: The name of the token that the server itself holds.
ROOT = "operator"
KEY_PREFIX = "zt_key_"

_UNKNOWN_KEY = "This standing key is unknown or revoked."
_OF_A_KEY = "intent", "overrides"
_HALTS_AT_ONCE = 16
_table = schema.tokens
_LIVE = select(_table).where(_table.c.revoked.is_(None))
_BY_HASH = Prepared(_LIVE.where(_table.c.token_hash == bindparam("hashed")))
_LOCK = Prepared(_LIVE.where(_table.c.name == bindparam("key")).with_for_update())


class TokenRole(StrEnum):
    OPERATOR = "operator"
    LAUNCHER = "launcher"
    AUDITOR = "auditor"
    #: A standing key, which opens runs of one intent.
    AGENT = "agent"


@dataclass(frozen=True, slots=True)
class Holder:
    name: str
    role: TokenRole


def token_hash(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def add(
    tx: Transaction, name: str, role: TokenRole, intent: Intent | None, overrides: Overrides
) -> Json:
    if not re.fullmatch(r"\w[\w.@+-]{0,127}", name):
        raise BadInput("name: use at most 128 letters, digits and _ . @ + -")
    if (role is TokenRole.AGENT) != bool(intent) or (overrides.as_query() and not intent):
        raise BadInput("the role agent needs an intent, and no other role takes one or overrides")
    # A name is never used again, so that a name in the log means one token.
    taken = Conflict(f"The name {name} is taken, and a revoked name stays so. Choose another.")
    if name == ROOT:
        raise taken
    token = new_token("key" if intent else "op")
    row = {"name": name, "role": role.value, "token_hash": token_hash(token), "created": tx.now}
    if intent:
        check_intent(intent)
        if "run_id" in intent.model_fields_set:
            raise BadInput("run_id: a standing key opens many runs, so leave it out")
        row["intent"] = jsontext.dumps(intent.model_dump(mode="json", exclude={"run_id"}))
        row["overrides"] = overrides.model_dump_json(exclude_none=True)
    try:
        tx.sql.execute(insert(_table), row)
    except IntegrityError:
        raise taken from None
    return {"name": name, "role": role.value, "token": token}


async def revoke(database: Database, name: str, operator: str) -> Json:
    """A standing key's open runs are halted, each by itself so that no other run has to wait."""

    def mark(tx: Transaction) -> float | None:
        live = update(_table).filter_by(name=name, revoked=None).values(revoked=tx.now)
        return tx.now if tx.sql.execute(live).rowcount else None

    async def halt(run_id: str) -> None:
        with suppress(Conflict):
            await database.write(partial(runs.halt, run_id=run_id, operator=operator), run_id)

    own = select(schema.conversations.c.run_id).filter_by(key_name=name).join(schema.runs)
    own = own.where(schema.runs.c.state.in_(TRANSITIONS)).order_by(schema.runs.c.active.desc())
    revoked = await database.write(mark)
    # Even if it was revoked before, since that try may have been cut short.
    open_runs = await database.read(lambda sql: sql.scalars(own).all())
    for start in range(0, len(open_runs), _HALTS_AT_ONCE):
        await asyncio.gather(*map(halt, open_runs[start : start + _HALTS_AT_ONCE]))
    if not revoked:
        raise NotFound(f"There is no live token named {name}. `zt token list` shows them.")
    return {"name": name, "revoked": timestamp(revoked)}


def holder(sql: Connection, hashed: str) -> Holder | None:
    """A standing key has none, so that no route or session can mistake it for a person's."""
    row = _BY_HASH.first(sql, {"hashed": hashed})
    return Holder(row.name, TokenRole(row.role)) if row and not row.intent else None


def standing_key(sql: Connection, hashed: str) -> Any:
    if not (row := _BY_HASH.first(sql, {"hashed": hashed})):
        raise Unauthenticated(_UNKNOWN_KEY)
    return row


def lock(tx: Transaction, key: str) -> Any:
    if not (row := _LOCK.first(tx.sql, {"key": key})):
        raise Unauthenticated(_UNKNOWN_KEY)
    return row


def count_run(tx: Transaction, key: str, most: int) -> None:
    row, hour = lock(tx, key), int(tx.now // 3_600)
    # A replica whose clock is behind must not start the count again.
    hour, opened = (row.hour, row.opened + 1) if hour <= (row.hour or 0) else (hour, 1)
    if opened > most:
        raise TooMany(
            f"This key has opened {most} runs this hour. Wait, or raise "
            "server.limits.key_runs_per_hour."
        )
    tx.sql.execute(update(_table).filter_by(name=key).values(hour=hour, opened=opened))


def listing(sql: Connection) -> Json:
    return {
        "tokens": [
            {
                "name": row.name,
                "role": row.role,
                "created": timestamp(row.created),
                "revoked": row.revoked and timestamp(row.revoked),
            }
            | {key: jsontext.loads(getattr(row, key)) for key in _OF_A_KEY if row.intent}
            for row in sql.execute(select(_table).order_by(_table.c.created))
        ]
    }
