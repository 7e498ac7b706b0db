"""Writing a run in replay's form, with secrets masked."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from zt import jsontext
from zt.effects import Homes
from zt.engine import Fact, Outcome, Replied, Seen
from zt.errors import BadInput
from zt.home import write_whole
from zt.intent import Intent
from zt.jsontext import Json
from zt.policy import RunPolicy
from zt.redact import Redactor
from zt.transcript import Call, Message, Role, Tool

#: Masking a card number that a call gives as a JSON number leaves a placeholder with no quotes.
_STRING_OR_BARE = re.compile(r'"(?:[^"\\]++|\\.)*+"|(\[REDACTED:\w+\])')


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        NamedTemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInput(f"cannot record into {folder}: {error.strerror}") from None


@contextmanager
def _only_writer(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":  # It has no workers.
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems cannot lock a folder. Each file is whole even so.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _progress(line: Json) -> int:
    """It rises with each reply, and with each hold that is decided."""
    outcomes = [message.get("zt", {}).get("outcome") for message in line["messages"]]
    return sum(1 if outcome == Outcome.HELD else 2 for outcome in outcomes if outcome)


class Recording:
    """What Chat Completions has no place for goes under the key `zt`."""

    def __init__(self, folder: Path, intent: Intent, policy: RunPolicy, homes: Homes) -> None:
        self._path = folder / f"{intent.run_id}.jsonl"
        self._mask = Redactor(personal=False)
        self._intent = intent
        self._line: Json = {
            "id": intent.run_id,
            "home": homes.user,
            "zt": {"policy": policy.model_dump(mode="json"), "home": homes.zt},
        }
        self._held: dict[str, Json] = {}
        #: All that the engine has applied, and how many of them the line has.
        self.facts: list[Fact] = []
        self._added = 0
        self._written_size = 0

    def _add_new(self) -> None:
        if not self._added:
            goal, scope = self._mask(self._intent.goal), list(map(self._mask, self._intent.scope))
            intent = self._intent.as_json() | {"goal": goal, "scope": scope}
            self._line |= {"intent": intent, "tools": [], "messages": []}
        for fact in self.facts[self._added :]:
            self._add_seen(fact) if isinstance(fact, Seen) else self._add_reply(fact)
        self._added = len(self.facts)

    def write(self) -> None:
        """Replace the file, so that a reader finds a whole line at any moment."""
        known = self._mask.passwords_known
        self._add_new()
        if self._mask.passwords_known > known:
            # A password is known by its label, and may have come earlier without one.
            self._added = 0
            self._add_new()
        text = jsontext.dumps(self._line) + "\n"
        with _only_writer(self._path.parent):
            if not self._is_overtaken():
                write_whole(self._path, text)
                self._written_size = len(text)

    def _is_overtaken(self) -> bool:
        """Whether another worker has written a later step."""
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            if self._path.stat().st_size != self._written_size:
                return _progress(jsontext.loads(self._path.read_bytes())) > _progress(self._line)
        return False

    def _add_seen(self, fact: Seen) -> None:
        entry, messages = fact.entry, self._line["messages"]
        own: Json = {"wording": fact.wording} if fact.wording else {}
        if isinstance(entry, Message):
            if entry.role in (Role.ASSISTANT, Role.DOCUMENT):
                own["role"] = "history" if entry.role is Role.ASSISTANT else "document"
            messages.append(self._message(entry) | ({"zt": own} if own else {}))
        elif messages or own:
            own["tool"] = self._tool(entry)
            messages.append({"role": "system", "content": "", "zt": own})
        else:
            self._line["tools"].append(self._tool(entry))

    def _add_reply(self, fact: Replied) -> None:
        if (own := self._held.pop(fact.hold_id, None)) is None:
            given = {
                "unreadable": fact.reply.unreadable,
                **{name: getattr(fact, name) for name in ("granted", "judged", "counted")},
            }
            own = {name: value for name, value in given.items() if value}
            self._line["messages"].append(self._message(fact.reply.message) | {"zt": own})
        own["outcome"] = fact.outcome
        if fact.note:
            own["note"] = self._mask(fact.note)
        if fact.outcome is Outcome.HELD:
            self._held[fact.hold_id] = own

    def _message(self, message: Message) -> Json:
        role = Role.TOOL if message.role is Role.DOCUMENT else message.role
        fields: Json = {
            "tool_calls": self._calls(message.calls),
            "tool_call_id": message.call_id,
            "name": self._mask(message.source),
        }
        said = {"role": role, "content": self._mask(message.text)}
        return said | {name: value for name, value in fields.items() if value}

    def _calls(self, calls: Sequence[Call]) -> list[Json]:
        written = []
        for call in calls:
            kind, key = ("custom", "input") if call.freeform else ("function", "arguments")
            text = self._mask(call.arguments) if call.freeform else self._json(call.arguments)
            written.append({"id": call.id, "type": kind, kind: {"name": call.name, key: text}})
        return written

    def _tool(self, tool: Tool) -> Json:
        function: Json = {"name": tool.name, "description": self._mask(tool.description)}
        if tool.schema:
            function["parameters"] = schema = self._json(tool.schema)
            with suppress(ValueError):
                function["parameters"] = jsontext.loads(schema)
        return {"type": "function", "function": function}

    def _json(self, text: str) -> str:
        if (masked := self._mask(text)) == text:
            return text
        return _STRING_OR_BARE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], masked)
