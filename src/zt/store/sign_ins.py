"""The console's one-time links and sessions. Only hashes are kept."""

import secrets
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from zt.store import schema
from zt.store.database import Transaction
from zt.store.tokens import Holder, TokenRole, token_hash

_table = schema.sign_ins


class Kind(StrEnum):
    LINK = "link"
    SESSION = "session"


LIFE_S = {Kind.LINK: 15 * 60, Kind.SESSION: 7 * 86_400}


class Issued(NamedTuple):
    secret: str
    expires: float


class Basis(NamedTuple):
    """What a link or session stands for. It is good only while this is."""

    #: Of a token or, for a `person` whom an identity provider vouched for, of its settings.
    hash: str
    person: Holder | None = None


def issue(tx: Transaction, kind: Kind, basis: Basis, life_s: float = 0) -> Issued:
    issued = Issued(secrets.token_urlsafe(24), tx.now + (life_s or LIFE_S[kind]))
    row = {"secret_hash": token_hash(issued.secret), "kind": kind.value, "expires": issued.expires}
    if basis.person:
        row |= {"name": basis.person.name, "role": basis.person.role.value}
    tx.sql.execute(insert(_table), row | {"token_hash": basis.hash})
    return issued


def basis_of(sql: Connection, kind: Kind, secret: str, now: float) -> Basis | None:
    live = _table.c.secret_hash == token_hash(secret), _table.c.kind == kind, _table.c.expires > now
    if not (row := sql.execute(select(_table).where(*live)).first()):
        return None
    return Basis(row.token_hash, Holder(row.name, TokenRole(row.role)) if row.name else None)


def end(tx: Transaction, secret: str) -> bool:
    """Of two replicas that spend one link at once, only one is told True."""
    spent = delete(_table).where(_table.c.secret_hash == token_hash(secret))
    return bool(tx.sql.execute(spent).rowcount)
