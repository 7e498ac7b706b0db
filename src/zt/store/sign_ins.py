"""The console's one-time links and sessions. Each stands for a token, and only hashes are kept."""

import secrets
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, delete, insert, select

from zt.store import schema
from zt.store.database import Transaction
from zt.store.tokens import token_hash

_table = schema.sign_ins


class Kind(StrEnum):
    LINK = "link"
    SESSION = "session"


LIFE_S = {Kind.LINK: 15 * 60, Kind.SESSION: 7 * 86_400}


@dataclass(frozen=True, slots=True)
class Issued:
    secret: str
    expires: float


def issue(tx: Transaction, kind: Kind, hashed_token: str) -> Issued:
    issued = Issued(secrets.token_urlsafe(24), tx.now + LIFE_S[kind])
    row = {"secret_hash": token_hash(issued.secret), "kind": kind.value, "expires": issued.expires}
    tx.sql.execute(insert(_table), row | {"token_hash": hashed_token})
    return issued


def token_of(sql: Connection, kind: Kind, secret: str, now: float) -> str | None:
    """The hash of the token that a live link or session stands for."""
    live = _table.c.secret_hash == token_hash(secret), _table.c.kind == kind, _table.c.expires > now
    hashed: str | None = sql.scalar(select(_table.c.token_hash).where(*live))
    return hashed


def end(tx: Transaction, secret: str) -> bool:
    """Of two replicas that spend one link at once, only one is told True."""
    spent = delete(_table).where(_table.c.secret_hash == token_hash(secret))
    return bool(tx.sql.execute(spent).rowcount)
