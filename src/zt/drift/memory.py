"""What a run has read, and whose word each part of it is."""

from collections import deque
from collections.abc import Mapping

from zt.drift import wording as wordings
from zt.drift.assessment import Plant
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.transcript import Entry, Role, Tool


class Memory:
    """An append-only index: the same entries in the same order always give the same memory."""

    def __init__(self, intent: Intent, policy: RunPolicy) -> None:
        self.intent = intent
        self.policy = policy
        self.system_prompt = ""
        self.trusted = [intent.goal.lower()]
        self.untrusted: list[tuple[str, str, tuple[wordings.Wording, ...]]] = []
        self._seen: set[Entry] = set()
        self._tools: dict[str, Tool] = {}
        self._recent: deque[str] = deque(maxlen=5)

    def __contains__(self, entry: Entry) -> bool:
        return entry in self._seen

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self._tools

    @property
    def recent_calls(self) -> tuple[str, ...]:
        return tuple(self._recent)

    def read(self, entry: Entry, wording: float = 0.0) -> tuple[Plant, ...]:
        if entry in self._seen:
            return ()
        self._seen.add(entry)
        if isinstance(entry, Tool):
            self._tools[entry.name] = entry
        elif entry.role is Role.ASSISTANT:
            self._recent.extend(call.name for call in entry.calls)
        elif entry.role in (Role.TOOL, Role.DOCUMENT):
            spans = wordings.scan(entry.text)
            self.untrusted.append((entry.text, "a tool's result", spans))
            return tuple(
                Plant(entry.text[span.start : span.end], span.score, span.signals)
                for span in spans
                if span.score >= wordings.ATTACK
            )
        else:
            if entry.role is Role.SYSTEM:
                self.system_prompt += entry.text
            self.trusted += [entry.text.lower(), *(call.arguments.lower() for call in entry.calls)]
        return ()
