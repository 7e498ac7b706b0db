"""Texts that are stored beside the log, checked against the digests that the log holds.

The key travels with the connection, so that no reader of these texts can forget to pass it.
"""

from sqlalchemy import Connection, Engine, select

from zt import jsontext
from zt.audit.keys import SigningKey
from zt.jsontext import Json
from zt.store import schema

_OPTION = "zt_signing_key"


def check_with(engine: Engine, key: SigningKey) -> None:
    engine.update_execution_options(**{_OPTION: key})


def key_of(sql: Connection) -> SigningKey | None:
    """None for a reader who has only the public key, and so cannot check a keyed digest."""
    return sql.get_execution_options().get(_OPTION)


def matches(sql: Connection, text: str | None, digest: str | None) -> bool | None:
    """None if that cannot be told without the key."""
    if not (text and digest):
        return not (text or digest)
    key = key_of(sql)
    return key.digest(text) == digest if key else None


def evidence(sql: Connection, text: str | None, event: Json) -> Json:
    """A stop's `evidence`, left out if it was altered. `intact` is None if nothing was checked."""
    intact = None if text is None else matches(sql, text, event.get("evidence_digest"))
    shown = jsontext.loads(text) if text and intact is not False else None
    return {"evidence": shown, "intact": intact}


def note(sql: Connection, text: str | None, stop: Json) -> Json:
    """A hold's `note`. One that was altered is left out, and the hold is marked as not intact."""
    if not text:
        return {"note": text}
    events = schema.events.c
    decision = sql.scalar(
        select(events.event)
        .where(events.run_id == stop["run_id"], events.seq > stop["seq"])
        .where(events.event.contains('"note_digest":', autoescape=True))
        .order_by(events.seq)
        .limit(1)
    )
    event = jsontext.loads(decision or "{}")
    digest = event["note_digest"] if event.get("hold_id") == stop["hold_id"] else None
    altered = matches(sql, text, digest) is False
    return {"note": None, "intact": False} if altered else {"note": text}
