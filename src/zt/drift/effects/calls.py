"""From a call to its action."""

from zt import jsontext
from zt.drift.effects.action import Action
from zt.transcript import Call


def read_call(call: Call) -> Action:
    if call.freeform:
        return Action(call, call.arguments)
    try:
        return Action(call, jsontext.loads(call.arguments or "{}", pairs=jsontext.unique_keys))
    except ValueError as error:
        return Action(call, call.arguments, unreadable=f"its arguments are not JSON: {error}")
