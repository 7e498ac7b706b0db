"""An open run's facts, kept so that its state outlasts a restart and reaches every replica."""

from typing import Any

from sqlalchemy import Connection, select

from zt import jsontext
from zt.engine.facts import Fact, Replied, Seen
from zt.store import schema
from zt.transcript import Call, Message, Reply, Role, Tool


def dumps(fact: Fact) -> str:
    if isinstance(fact, Seen):
        kind = "tool" if isinstance(fact.entry, Tool) else "message"
        return jsontext.dumps({kind: fact.entry, "wording": fact.wording})
    reply = fact.reply
    return jsontext.dumps({"reply": (reply.text, reply.calls, reply.unreadable, reply.ids)})


def loads(stored: str) -> Fact:
    fields = jsontext.loads(stored)
    if "tool" in fields:
        return Seen(Tool(*fields["tool"]), fields["wording"])
    if "message" in fields:
        role, text, calls, call_id, source = fields["message"]
        return Seen(Message(Role(role), text, _calls(calls), call_id, source), fields["wording"])
    return load_reply(stored)


def load_reply(stored: str) -> Replied:
    text, calls, unreadable, ids = jsontext.loads(stored)["reply"]
    return Replied(Reply(text, _calls(calls), tuple(unreadable), ids=tuple(ids)))


def between(sql: Connection, run_id: str, start: int, end: int) -> list[Fact]:
    table = schema.facts
    wanted = table.c.run_id == run_id, table.c.seq >= start, table.c.seq < end
    rows = sql.scalars(select(table.c.fact).where(*wanted).order_by(table.c.seq))
    return [loads(row) for row in rows]


def _calls(stored: list[list[Any]]) -> tuple[Call, ...]:
    return tuple(Call(*call) for call in stored)
