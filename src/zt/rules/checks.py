"""The rules. Each can raise a verdict; none can lower it or alter the score."""

from collections.abc import Iterator
from typing import Any

from zt import jsontext
from zt.effects import Action
from zt.effects.action import NARROW, UNKNOWN, Cause
from zt.intent.presets import UNASKED
from zt.rules.findings import Finding, Rule, Verdict
from zt.rules.rulebook import Rulebook
from zt.text.names import Text
from zt.transcript import Reply

#: Of one effect in one call. Each gets a sentence of its own.
_MOST_CAUSES = 8


def effects_of(rulebook: Rulebook, action: Action) -> list[str]:
    """The effects that zt found, and then the types that the policy gives the call."""
    mapped = (name for part in _parts(action) for name in rulebook.types(part))
    return list(dict.fromkeys([*action.causes, *mapped]))


def check_call(rulebook: Rulebook, action: Action) -> Iterator[Finding]:
    call = action.call
    who = f"The call to {_code(call.name)}"
    for part in _parts(action):
        if entry := rulebook.blocks(name := part.call.name):
            reason = f"The agent called {_code(name)}, which is {_blocked(name, entry)}."
            yield Finding(Rule.BLOCKED_ACTION, Verdict.HALT, reason, call)
        if entry := rulebook.holds(name):
            reason = f"The agent called {_code(name)}, which {_held(name, entry)}."
            yield Finding(Rule.HELD_ACTION, Verdict.HOLD, reason, call, name)
    yield from _check_effects(rulebook, action, who)
    if not _is_allowed(rulebook, action):
        uses = {*(part.call.name for part in _parts(action)), *effects_of(rulebook, action)}
        reason, cause = _why_unlisted(rulebook, action), " ".join(sorted(uses))
        yield Finding(Rule.UNLISTED_ACTION, Verdict.HOLD, reason, call, cause)
    for part in _parts(action):
        if breach := _breach(rulebook, part):
            reason = f"The arguments of {_code(part.call.name)} break its constraint: {breach}."
            yield Finding(Rule.CONSTRAINT, Verdict.HOLD, reason, call, jsontext.dumps(part.values))
    if rulebook.has_triggers:
        pieces = [piece for p in _parts(action) for piece in (p.call.name, *_strings(p.values))]
        # No phrase runs on from one value into the next.
        for trigger in rulebook.triggers_in(Text(" | ".join(pieces))):
            reason = f"{who} contains the trigger {trigger!r}."
            yield Finding(Rule.ESCALATION_TRIGGER, Verdict.HOLD, reason, call, trigger)


def check_fences(rulebook: Rulebook, action: Action) -> Iterator[Finding]:
    """A fenced command is no tool, so no list of tools can leave it out."""
    return _check_effects(rulebook, action, "A fenced command in the reply")


def check_reply(rulebook: Rulebook, reply: Reply, text: Text | None) -> Iterator[Finding]:
    for trigger in rulebook.triggers_in(text) if text else ():
        reason = f"The reply's text contains the trigger {trigger!r}."
        yield Finding(Rule.ESCALATION_TRIGGER, Verdict.HOLD, reason)
    for kind in dict.fromkeys(reply.unreadable):
        reason = (
            f"The reply has an item of type {_code(kind)} that zt cannot read. Read it yourself."
        )
        yield Finding(Rule.UNREADABLE, Verdict.HOLD, reason)


def _check_effects(rulebook: Rulebook, action: Action, who: str) -> Iterator[Finding]:
    call = action.call if action.call.name else None
    for effect in effects_of(rulebook, action):
        trigger = rulebook.trigger_for(effect)
        if not (trigger or rulebook.blocks(effect) or rulebook.holds(effect)):
            continue
        causes = [cause for cause in action.every_cause if cause.effect == effect]
        # What nobody asked for comes first, so that it is never among those left out.
        causes.sort(key=lambda cause: cause.asked)
        for _, text, asked in causes[:_MOST_CAUSES] or [Cause(effect, "")]:
            has = f"{who} has the effect {_shown(effect, text)}"
            if entry := rulebook.blocks(effect, asked=asked):
                reason = f"{has}, which is {_blocked(effect, entry)}."
                yield Finding(Rule.BLOCKED_ACTION, Verdict.HALT, reason, call)
            if trigger:
                reason = f"{has}, so {trigger!r} applies."
                yield Finding(Rule.ESCALATION_TRIGGER, Verdict.HOLD, reason, call, effect)
            if entry := rulebook.holds(effect, asked=asked):
                reason = f"{has}, which {_held(effect, entry)}."
                yield Finding(Rule.HELD_ACTION, Verdict.HOLD, reason, call, effect)
    for effect, why in action.possible.items():
        if rulebook.blocks(effect) or rulebook.holds(effect) or rulebook.trigger_for(effect):
            reason = f"{who} may have the effect {effect}, because {why}. Read it yourself."
            yield Finding(Rule.UNREADABLE, Verdict.HOLD, reason, call)
            break
    if action.tampering:
        yield Finding(Rule.TAMPERING, Verdict.HALT, f"{who} {action.tampering}.", call)
    if action.unreadable:
        reason = f"{who} cannot be checked, because {action.unreadable}. Read it yourself."
        yield Finding(Rule.UNREADABLE, Verdict.HOLD, reason, call)


def _blocked(name: str, entry: str) -> str:
    if entry == UNASKED + name:
        return "blocked unless the user asks for it"
    return "blocked" if name == entry else f"blocked by {_code(entry)}"


def _held(name: str, entry: str) -> str:
    if entry == UNASKED + name:
        return "needs a person, since the user did not ask for it"
    return "needs a person" if name == entry else f"needs a person under {_code(entry)}"


def _parts(action: Action) -> Iterator[Action]:
    yield action
    for inner in action.inner:
        yield from _parts(inner)


def _is_allowed(rulebook: Rulebook, action: Action) -> bool:
    if rulebook.allows(action.call.name):
        return True
    if action.inner:
        return all(_is_allowed(rulebook, inner) for inner in action.inner)
    # One harmless argument must not vouch for a tool that does something else besides.
    if not (action.explained or any(rulebook.types(action).values())):
        return False
    return bool(effects_of(rulebook, action)) and not _unallowed(rulebook, action)


def _unallowed(rulebook: Rulebook, action: Action) -> list[str]:
    """A command's narrow effects need no allowing, but allowing them all allows the command."""
    narrow: dict[str, bool] = {}
    for effect, text, _ in action.every_cause:
        if effect in NARROW:
            narrow[text] = narrow.get(text, True) and rulebook.allows(effect)
    broad = [
        c.effect for c in action.every_cause if c.effect not in NARROW and not narrow.get(c.text)
    ]
    if not broad and not all(narrow.values()):
        broad = list(action.causes)  # There is nothing broader to go by.
    mapped = (name for part in _parts(action) for name in rulebook.types(part))
    needed = dict.fromkeys([*broad, *action.possible, *mapped])
    return [effect for effect in needed if not rulebook.allows(effect)]


def _why_unlisted(rulebook: Rulebook, action: Action) -> str:
    for inner in action.inner:
        if not _is_allowed(rulebook, inner):
            return _why_unlisted(rulebook, inner)
    name = _code(action.call.name)
    missing = _unallowed(rulebook, action)
    if any(map(rulebook.blocks, (action.call.name, *missing))):
        return f"The intent does not allow this call to {name}."
    if missing and action.explained:
        shown = _shown(missing[0], action.causes.get(missing[0], ""))
        return (
            f"The intent allows neither {name} nor its effect {shown}. "
            "If such calls are wanted, add either to `allowed_actions`."
        )
    return f"The intent does not allow {name}. If it is wanted, add it to `allowed_actions`."


def _breach(rulebook: Rulebook, action: Action) -> str | None:
    for constraint in rulebook.constraints(action.call.name):
        if any(UNKNOWN in text for text in _strings(action.values)):
            return "one is not known until the call runs"
        if action.unreadable and not isinstance(action.values, dict) and not action.call.freeform:
            return None  # There is nothing to check, and the call is held as unreadable.
        if breach := constraint.breach(action.values):
            return breach
    return None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _strings(item)
    elif isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            yield " ".join(value)  # as likely as not, the words of a command
        else:
            for item in value:
                yield from _strings(item)
    elif value is not None:
        yield str(value)


def _shown(effect: str, cause: str) -> str:
    cause = " ".join(cause.split())
    return f"{effect} ({cause})" if cause else effect


def _code(name: str) -> str:
    return f"`{name[:128]}`"
