"""What a run has read, kept so that its memory outlasts a restart and reaches every replica."""

from typing import NamedTuple, Self

from sqlalchemy import Connection, select

from zt import jsontext
from zt.jsontext import Json
from zt.store import schema
from zt.transcript import Call, Entry, Message, Role, Tool


class Reading(NamedTuple):
    entry: Entry
    #: PromptGuard's score, kept so that the model sees each text once.
    wording: float = 0.0
    #: For a released reply, the ids by which later requests may build on it.
    ids: tuple[str, ...] = ()

    def dumps(self) -> str:
        entry = self.entry
        fields: Json = {"wording": self.wording, "ids": self.ids}
        if isinstance(entry, Tool):
            fields["tool"] = entry.name, entry.description, entry.schema
        else:
            calls = [(call.id, call.name, call.arguments, call.freeform) for call in entry.calls]
            fields["message"] = entry.role, entry.text, calls, entry.call_id, entry.source
        return jsontext.dumps(fields)

    @classmethod
    def loads(cls, stored: str) -> Self:
        fields = jsontext.loads(stored)
        entry: Entry
        if "tool" in fields:
            entry = Tool(*fields["tool"])
        else:
            role, text, calls, call_id, source = fields["message"]
            entry = Message(Role(role), text, tuple(Call(*c) for c in calls), call_id, source)
        return cls(entry, fields["wording"], tuple(fields["ids"]))


def between(sql: Connection, run_id: str, start: int, end: int) -> list[Reading]:
    table = schema.readings
    wanted = table.c.run_id == run_id, table.c.seq >= start, table.c.seq < end
    rows = sql.scalars(select(table.c.reading).where(*wanted).order_by(table.c.seq))
    return [Reading.loads(row) for row in rows]
