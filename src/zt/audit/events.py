"""One run's hash chain."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from hashlib import sha256

import rfc8785

from zt.jsontext import Json

GENESIS = "0" * 64

# Where keys are ASCII and numbers are whole and small, this is a quick way to RFC 8785's form.
_sorted = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":")).encode
#: Any number but a whole one of up to 15 digits. A match inside a string only costs time.
_ODD_NUMBER = re.compile(r'[:,\[](?<![^"]:)-?(?:\d++[.e]|\d{16}|NaN|Inf)')


class EventType(StrEnum):
    INTENT_SEALED = "intent_sealed"
    MONITORING_DISABLED = "monitoring_disabled"
    EXECUTION_START = "execution_start"
    INJECTION_DETECTED = "injection_detected"
    ALIGNMENT_CHECK = "alignment_check"
    DRIFT_CHECK = "drift_check"
    DRIFT_FLAGGED = "drift_flagged"
    DRIFT_HOLD = "drift_hold"
    DRIFT_HALT = "drift_halt"
    UNCHECKED_STEP = "unchecked_step"
    TEXT_SCANNED = "text_scanned"
    OPERATOR_APPROVE = "operator_approve"
    OPERATOR_REFUSE = "operator_refuse"
    OPERATOR_REJECT = "operator_reject"
    OPERATOR_HALT = "operator_halt"
    CALL_REFUSED = "call_refused"
    GRANT_MADE = "grant_made"
    GRANT_REVOKED = "grant_revoked"
    HOLD_DELIVERED = "hold_delivered"
    EXECUTION_END = "execution_end"


_FIGURES = {"step", "index", "verdict", "score", "action", "scope", "injection", "rules"}
_REQUEST = {"api", "usage", "uninspected", "removed_tools"}
_CALLS = {"tools", "verdicts", "effects", "grants"}
_STOP = _FIGURES | {"hold_id", "evidence_digest", "reply_digest", "shadow"}
_DECISION = {"hold_id", "operator", "automatic", "note_digest"}

#: All that an event may hold. The list is closed so that no text gets in by accident.
FIELDS = {
    EventType.INTENT_SEALED: {
        *("intent", "intent_id", "intent_hash", "signature", "policy", "scorer", "operator"),
        "checkpoints_before",
    },
    EventType.MONITORING_DISABLED: {"mode"},
    EventType.EXECUTION_START: {"skill", "unallowed_tools", "slips"},
    EventType.INJECTION_DETECTED: {"signals", "wording", "length", "passage_digest"},
    EventType.ALIGNMENT_CHECK: {"conclusion", "reason"},
    EventType.DRIFT_CHECK: _FIGURES | _REQUEST | _CALLS | {"reply_digest", "shadow"},
    EventType.DRIFT_FLAGGED: _FIGURES,
    EventType.DRIFT_HOLD: _STOP,
    EventType.DRIFT_HALT: _STOP,
    EventType.UNCHECKED_STEP: _REQUEST | {"step", "index", "reply_digest"},
    EventType.TEXT_SCANNED: {"outcome", "wording", "length", "shadow"},
    EventType.OPERATOR_APPROVE: _DECISION,
    EventType.OPERATOR_REFUSE: _DECISION,
    EventType.OPERATOR_REJECT: _DECISION,
    EventType.OPERATOR_HALT: {"operator"},
    EventType.CALL_REFUSED: {"step", "hold_id", "automatic"},
    EventType.GRANT_MADE: {"grant_id", "hold_id", "remember", "operator", "grant_digest"},
    EventType.GRANT_REVOKED: {"grant_id", "operator"},
    EventType.HOLD_DELIVERED: {"hold_id", "delivery"},
    EventType.EXECUTION_END: {"exit", "state", "operator"},
}

#: An event before it has its place in a chain.
Draft = tuple[EventType, Json]


@dataclass(frozen=True, slots=True)
class Head:
    """The last event of a run. The default is the place before the first."""

    run_id: str
    seq: int = -1
    hash: str = GENESIS

    def as_json(self) -> Json:
        return {"run_id": self.run_id, "seq": self.seq, "hash": self.hash}

    def message(self) -> bytes:
        """What the head's signature covers."""
        return _sorted({"format": "zt-head", **self.as_json()}).encode()


def canonical_hash(value: Json) -> str:
    """The standard library is quicker, and differs only in such numbers and in how keys sort."""
    text = _sorted(value)
    is_canonical = text.isascii() and not _ODD_NUMBER.search(text)
    return sha256(text.encode() if is_canonical else rfc8785.dumps(value)).hexdigest()


def timestamp(seconds: float) -> str:
    whole, microseconds = divmod(round(seconds * 1e6), 1_000_000)
    return f"{_to_the_second(whole)}.{microseconds // 1000:03}Z"


@lru_cache(maxsize=1)
def _to_the_second(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:-6]


def append(head: Head, kind: EventType, fields: Json, time: float) -> Json:
    """The event that follows `head`."""
    if unknown := fields.keys() - FIELDS[kind]:
        raise ValueError(f"{kind} may not hold {sorted(unknown)}")
    event = {
        "run_id": head.run_id,
        "seq": head.seq + 1,
        "type": kind.value,
        "time": timestamp(time),
        **fields,
        "prev_hash": head.hash,
    }
    event["hash"] = canonical_hash(event)
    return event
