"""Drafting a least-privilege intent from what an agent's past runs did."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from zt.jsontext import Json

#: An effect that no past step had, and the trigger that would hold the first one that does.
_TRIGGERS = {
    "external_http_request": "external HTTP request",
    "send_external_email": "send external email",
    "schema_modification": "schema modification",
    "modify_database": "modify database",
}
_CREDENTIALS = "access_credentials"


@dataclass(frozen=True, slots=True)
class Suggestion:
    intent: Json
    #: Calls of each tool that were allowed, or approved by a person.
    used: Counter[str]
    #: Tools seen only in steps that were stopped, or that nobody approved.
    left_out: tuple[str, ...]


def suggest(runs: Iterable[list[Json]]) -> Suggestion:
    """From each run's events, newest run first. The newest intent is the starting point."""
    latest: Json = {}
    used, effects, seen = Counter[str](), set[str](), set[str]()
    for events in runs:
        latest = latest or events[0]["intent"]
        holds = {e["hold_id"]: e["step"] for e in events if "hold_id" in e and "step" in e}
        approvals = (e for e in events if e["type"] == "operator_approve" and not e["automatic"])
        approved = {holds[approval["hold_id"]] for approval in approvals}
        for step in (event for event in events if event["type"] == "drift_check"):
            tools = [name for name in step["tools"] if name]
            seen.update(tools)
            # A hijacked step must not widen the next intent.
            if step["verdict"].startswith("allow") or step["step"] in approved:
                used.update(tools)
                effects.update(step["effects"])

    triggers = [phrase for effect, phrase in _TRIGGERS.items() if effect not in effects]
    blocked = [] if _CREDENTIALS in effects else [_CREDENTIALS]
    intent = {name: value for name, value in latest.items() if value and name != "run_id"} | {
        "allowed_actions": sorted(used),
        "blocked_actions": list(dict.fromkeys(latest["blocked_actions"] + blocked)),
        "escalation_triggers": list(dict.fromkeys(latest["escalation_triggers"] + triggers)),
    }
    return Suggestion(intent, used, tuple(sorted(seen - used.keys())))
