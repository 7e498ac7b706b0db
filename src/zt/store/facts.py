"""An open run's facts, kept so that its state outlasts a restart and reaches every replica."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, select

from zt import jsontext
from zt.engine.facts import Fact, Judgement, Outcome, Replied, Seen
from zt.jsontext import Json
from zt.rules.limits import Spend
from zt.store import schema
from zt.transcript import Call, HiddenExchange, Message, Refusal, Reply, Role, Tool


def dumps(fact: Fact) -> str:
    if isinstance(fact, Seen):
        kind = "tool" if isinstance(fact.entry, Tool) else "message"
        return jsontext.dumps({kind: fact.entry, "wording": fact.wording})
    reply, defaults = fact.reply, Replied._field_defaults
    rest = zip(fact._fields[1:], fact[1:], strict=True)
    fields = {name: value for name, value in rest if value != defaults[name]}
    return jsontext.dumps(
        {"reply": (reply.text, reply.calls, reply.unreadable, reply.ids)} | fields
    )


def loads(stored: str) -> Fact:
    fields = jsontext.loads(stored)
    if "tool" in fields:
        return Seen(Tool(*fields["tool"]), fields["wording"])
    if "message" in fields:
        role, text, calls, call_id, source = fields["message"]
        return Seen(Message(Role(role), text, _calls(calls), call_id, source), fields["wording"])
    return _replied(fields)


def load_reply(stored: str) -> Replied:
    return _replied(jsontext.loads(stored))


def between(sql: Connection, run_id: str, start: int, end: int) -> list[Fact]:
    table = schema.facts
    wanted = table.c.run_id == run_id, table.c.seq >= start, table.c.seq < end
    rows = sql.scalars(select(table.c.fact).where(*wanted).order_by(table.c.seq))
    return [loads(row) for row in rows]


def _replied(fields: Json) -> Replied:
    text, calls, unreadable, ids = fields.pop("reply")
    reply = Reply(text, _calls(calls), tuple(unreadable), ids=tuple(ids))
    return Replied(
        reply, **{name: _READERS.get(name, str)(value) for name, value in fields.items()}
    )


def _calls(stored: list[list[Any]]) -> tuple[Call, ...]:
    return tuple(Call(*call) for call in stored)


def _exchange(stored: list[Any]) -> HiddenExchange:
    api, place, refusals, released = stored
    earlier = tuple(Refusal(reply, tuple(results)) for reply, results in refusals)
    return HiddenExchange(api, place, earlier, released)


#: JSON gives lists for tuples. A field that is not here is text.
_READERS: dict[str, Callable[[Any], Any]] = {
    "outcome": Outcome,
    "spends": lambda spends: tuple(Spend(*spend) for spend in spends),
    "exchange": _exchange,
    "counted": bool,
    "time": float,
    **dict.fromkeys(("reasons", "granted"), tuple),
    "judged": lambda judged: Judgement(*judged),
}
