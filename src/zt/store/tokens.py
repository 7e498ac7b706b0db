"""Named tokens. Only hashes are stored; a token is random enough to need no slow hash."""

import re
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import IntegrityError

from zt.audit.events import timestamp
from zt.errors import BadInput, Conflict, NotFound
from zt.home import new_token
from zt.jsontext import Json
from zt.store import schema
from zt.store.database import Transaction

#: The name of the token that the server itself holds.
ROOT = "operator"

_table = schema.tokens


class TokenRole(StrEnum):
    OPERATOR = "operator"
    LAUNCHER = "launcher"
    AUDITOR = "auditor"


@dataclass(frozen=True, slots=True)
class Holder:
    name: str
    role: TokenRole


def token_hash(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def add(tx: Transaction, name: str, role: TokenRole) -> Json:
    if not re.fullmatch(r"\w[\w.@+-]{0,127}", name):
        raise BadInput("name: use at most 128 letters, digits and _ . @ + -")
    # A name is never used again, so that a name in the log means one token.
    taken = Conflict(f"The name {name} is taken, and a revoked name stays so. Choose another.")
    if name == ROOT:
        raise taken
    token = new_token("op")
    row = {"name": name, "role": role.value, "token_hash": token_hash(token), "created": tx.now}
    try:
        tx.sql.execute(insert(_table), row)
    except IntegrityError:
        raise taken from None
    return {"name": name, "role": role.value, "token": token}


def revoke(tx: Transaction, name: str) -> Json:
    live = update(_table).where(_table.c.name == name, _table.c.revoked.is_(None))
    if not tx.sql.execute(live.values(revoked=tx.now)).rowcount:
        raise NotFound(f"There is no live token named {name}. `zt token list` shows them.")
    return {"name": name, "revoked": timestamp(tx.now)}


def holder(sql: Connection, hashed: str) -> Holder | None:
    live = select(_table).where(_table.c.token_hash == hashed, _table.c.revoked.is_(None))
    row = sql.execute(live).first()
    return Holder(row.name, TokenRole(row.role)) if row else None


def listing(sql: Connection) -> Json:
    return {
        "tokens": [
            {
                "name": row.name,
                "role": row.role,
                "created": timestamp(row.created),
                "revoked": row.revoked and timestamp(row.revoked),
            }
            for row in sql.execute(select(_table).order_by(_table.c.created))
        ]
    }
