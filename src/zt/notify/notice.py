"""What a notification says. Agent text leaves zt only as it is prepared here."""

from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import quote

from zt.jsontext import Json
from zt.redact import Redactor
from zt.text.visible import visible

_CALLS = 10
_NAME = 128
_ARGUMENTS = 2_000
_FIGURES = ("step", "verdict", "score", "action", "scope", "injection", "rules")


@dataclass(frozen=True, slots=True)
class ShownCall:
    name: str
    #: None on a channel without `details`.
    arguments: str | None
    truncated: bool


@dataclass(frozen=True, slots=True)
class Notice:
    kind: Literal["hold", "halt"]
    time: str
    run_id: str
    seq: int
    agent_id: str
    hold_id: str | None
    approve_at: str | None
    refuse_at: str | None
    #: Why the hold can only be approved or rejected, where that is so.
    cannot_refuse: str | None
    figures: Json
    calls: tuple[ShownCall, ...]
    more_calls: int
    link: str

    @classmethod
    def of(cls, stop: Json, site: str, *, details: bool) -> Self:
        """From a held or halted step, whose evidence may have expired."""
        hold_id, mask = stop.get("hold_id"), Redactor()
        calls = stop["evidence"]["calls"] if stop["evidence"] else []
        # Harmless calls must not crowd out the one that was stopped.
        shown = sorted(calls, key=lambda call: not call["blamed"])[:_CALLS]
        page = f"holds/{hold_id}" if hold_id else f"runs/{quote(stop['run_id'], safe='')}"
        return cls(
            kind="hold" if hold_id else "halt",
            time=stop["time"],
            run_id=stop["run_id"],
            seq=stop["seq"],
            agent_id=visible(stop["agent_id"]),
            hold_id=hold_id,
            approve_at=stop.get("approve_at"),
            refuse_at=stop.get("refuse_at"),
            cannot_refuse=stop.get("cannot_refuse"),
            figures={name: stop[name] for name in _FIGURES},
            calls=tuple(_shown(call, mask, details) for call in shown),
            more_calls=len(calls) - len(shown),
            link=f"{site}/{page}",
        )


def _shown(call: Json, mask: Redactor, details: bool) -> ShownCall:
    name, cut = _head(call["name"], mask, _NAME)
    # On one line, so that a name cannot pose as a further line of the message.
    name = " ".join(name.split()) + "…" * cut
    if not details:
        return ShownCall(name, None, False)
    return ShownCall(name, *_head(call["arguments"], mask, _ARGUMENTS))


def _head(text: str, mask: Redactor, most: int) -> tuple[str, bool]:
    """The start of the text, masked before it is cut, and whether there was more."""
    masked = mask.window(text, 0, 0, most + 1)
    return visible(masked[:most]), max(len(text), len(masked)) > most
