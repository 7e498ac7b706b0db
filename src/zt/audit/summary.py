"""An event in a line, for the audit table and the console's timeline."""

from zt.jsontext import Json

_LABELS = {"injection": "inj", "hold_id": "hold", "grant_id": "grant"}
_SHOWN = {
    "intent_sealed": ("operator",),
    "drift_check": (
        *("action", "scope", "injection", "tools", "removed_tools", "uninspected", "shadow"),
        "grants",
    ),
    "drift_flagged": ("rules",),
    "drift_hold": ("rules", "hold_id", "shadow"),
    "drift_halt": ("rules", "shadow"),
    "monitoring_disabled": ("mode",),
    "execution_start": ("skill", "unallowed_tools"),
    "injection_detected": ("signals", "wording"),
    "alignment_check": ("reason",),
    "unchecked_step": ("step",),
    "text_scanned": ("outcome", "wording", "shadow"),
    "operator_approve": ("operator", "automatic"),
    "operator_refuse": ("operator",),
    "call_refused": ("step", "automatic"),
    "grant_made": ("grant_id", "remember", "operator"),
    "grant_revoked": ("grant_id", "operator"),
    "operator_reject": ("operator", "automatic"),
    "operator_halt": ("operator",),
    "hold_delivered": ("delivery",),
    "execution_end": ("exit",),
}


def details(event: Json) -> str:
    words = []
    for field in _SHOWN.get(event["type"], ()):
        value = event.get(field)
        if isinstance(value, list):
            value = ",".join(name or "(name not logged)" for name in value) or None
        if value is True:
            words.append(field)
        elif value is not None and value is not False:
            words.append(f"{_LABELS.get(field, field)}={value}")
    return " ".join(words)
