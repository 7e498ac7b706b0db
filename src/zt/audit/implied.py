"""What a verified chain says that a run's stored rows must hold. Times are as events give them."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from zt import jsontext
from zt.jsontext import Json

STOPS = "drift_hold", "drift_halt"
_ENDS = "intent_sealed", "execution_end"
_DECISIONS = {
    "operator_approve": "approved",
    "operator_refuse": "refused",
    "operator_reject": "rejected",
}


class Outline:
    """What the stored rows depend on, an event at a time. Ordinary steps are only counted."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        #: The seal, the end, and every event that names a hold or a grant or is a stop.
        self.events: list[Json] = []
        #: By a stop's `seq`, its step's `drift_check`.
        self.stopped: dict[int, Json] = {}
        self.last: Json = {}

    def add(self, event: Json) -> None:
        self.counts[kind := str(event.get("type"))] += 1
        if kind in STOPS:
            self.stopped[event["seq"]] = self.last
        if kind in (*STOPS, *_ENDS) or "hold_id" in event or "grant_id" in event:
            self.events.append(event)
        self.last = event


def intent_row(seal: Json) -> Json:
    return {
        **{part: jsontext.dumps(seal[part]) for part in ("intent", "policy")},
        **{name: seal[name] for name in ("intent_id", "intent_hash", "signature")},
        "agent_id": seal["intent"]["agent_id"],
        "created": seal["time"],
        "words": words(seal["intent"]),
    }


def words(intent: Json) -> str:
    """What a search looks in. PostgreSQL refuses a NUL."""
    parts = [intent["run_id"], intent["agent_id"], intent["goal"], *intent["scope"]]
    return " ".join(parts).casefold().replace("\0", " ")


def stop_row(check: Json) -> Json:
    """From the fields of a stopped step's `drift_check`. Release 0.1 logged no `verdicts`."""
    calls = zip_longest(check["tools"], check.get("verdicts", ()), fillvalue="halt")
    stopped = (name or "" for name, verdict in calls if not verdict.startswith("allow"))
    tool = next((name.replace("\0", " ") for name in stopped), None)
    rules = ",".join(check["rules"])
    return {"step": check["step"], "verdict": check["verdict"], "rules": rules, "tool": tool}


def run_row(outline: Outline, holds: dict[str, Json]) -> Json:
    counts, policy = outline.counts, outline.events[0]["policy"]
    if counts["execution_end"]:
        state = outline.last["state"]
    elif any(hold["state"] == "pending" for hold in holds.values()):
        state = "held"
    else:
        state = "running" if counts["execution_start"] else "sealed"
    return {
        "state": state,
        "steps": counts["drift_check"] + counts["unchecked_step"],
        "flagged": counts["drift_flagged"],
        "stops": sum(counts[kind] for kind in STOPS),
        "active": outline.last["time"],
        **{name: policy[name] for name in ("idle_timeout_s", "evidence_days")},
    }


def hold_rows(events: Sequence[Json]) -> dict[str, Json]:
    """By the hold's id. `note` is the note's digest."""
    holds: dict[str, Json] = {}
    for event in events:
        kind, hold = event["type"], holds.get(event.get("hold_id", ""))
        if kind in STOPS and event.get("hold_id"):
            holds[event["hold_id"]] = {
                **{"seq": event["seq"], "created": event["time"], "state": "pending"},
                **{"decided": None, "operator": None, "note": None, "deliveries": 0},
            }
        elif hold and kind == "hold_delivered":
            hold["deliveries"] = event["delivery"]
        elif hold and hold["state"] == "pending" and (kind in _DECISIONS or kind == "call_refused"):
            # A refusal that no person made is logged only as `call_refused`.
            hold["state"], hold["decided"] = _DECISIONS.get(kind, "refused"), event["time"]
            hold["operator"], hold["note"] = event.get("operator"), event.get("note_digest")
        elif kind == "execution_end":
            for undecided in holds.values():
                if undecided["state"] == "pending":
                    undecided["state"] = "void"
    return holds
