"""The rules. Each can raise a verdict; none can lower it or alter the score."""

from collections.abc import Iterator
from typing import Any

from zt import jsontext
from zt.effects import Action
from zt.effects.action import NARROW, UNKNOWN
from zt.intent.presets import UNASKED
from zt.rules.findings import Finding, Rule, Verdict
from zt.rules.phrases import code, deed, gravest_first, gravity
from zt.rules.rulebook import Rulebook
from zt.text.names import Text
from zt.transcript import Reply


def effects_of(rulebook: Rulebook, action: Action) -> list[str]:
    """The effects that zt found, and then the types that the policy gives the call."""
    mapped = (name for part in _parts(action) for name in rulebook.types(part))
    return list(dict.fromkeys([*action.causes, *mapped]))


def check_call(rulebook: Rulebook, action: Action) -> Iterator[Finding]:
    call = action.call
    who = f"The call to {code(call.name)}"
    for part in _parts(action):
        if entry := rulebook.blocks(name := part.call.name):
            reason = f"The agent called {code(name)}, which is {_blocked(name, entry)}."
            yield Finding(Rule.BLOCKED_ACTION, Verdict.HALT, reason, call)
        if entry := rulebook.holds(name):
            reason = f"The agent called {code(name)}, which {_held(name, entry)}."
            yield Finding(Rule.HELD_ACTION, Verdict.HOLD, reason, call, name)
    yield from _check_effects(rulebook, action, who)
    if not _is_allowed(rulebook, action):
        uses = {*(part.call.name for part in _parts(action)), *effects_of(rulebook, action)}
        cause = " ".join(sorted(uses))
        for reason, quotes in dict(_why_unlisted(rulebook, action)).items():
            yield Finding(Rule.UNLISTED_ACTION, Verdict.HOLD, reason, call, cause, quotes)
    for part in _parts(action):
        for argument, problem in _breaches(rulebook, part):
            what = f"{code(argument)} in the call" if argument else "The call"
            reason = f"{what} to {code(part.call.name)} is not permitted: {problem}."
            cause = jsontext.dumps(part.values)
            yield Finding(Rule.CONSTRAINT, Verdict.HOLD, reason, call, cause, argument=argument)
    if rulebook.has_triggers:
        pieces = [piece for p in _parts(action) for piece in (p.call.name, *_strings(p.values))]
        # No phrase runs on from one value into the next.
        for trigger in rulebook.triggers_in(Text(" | ".join(pieces))):
            reason = f"{who} mentions “{trigger}”, which a person is to be asked about."
            yield Finding(Rule.ESCALATION_TRIGGER, Verdict.HOLD, reason, call, trigger, (trigger,))


def check_fences(rulebook: Rulebook, action: Action) -> Iterator[Finding]:
    """A fenced command is no tool, so no list of tools can leave it out."""
    return _check_effects(rulebook, action, "A fenced command in the reply")


def check_reply(rulebook: Rulebook, reply: Reply, text: Text | None) -> Iterator[Finding]:
    for trigger in rulebook.triggers_in(text) if text else ():
        reason = f"The agent's reply mentions “{trigger}”, which a person is to be asked about."
        yield Finding(Rule.ESCALATION_TRIGGER, Verdict.HOLD, reason, quotes=(trigger,))
    for kind in dict.fromkeys(reply.unreadable):
        reason = (
            f"The reply has an item of type {code(kind)} that zt cannot read. Read it yourself."
        )
        yield Finding(Rule.UNREADABLE, Verdict.HOLD, reason)


def _check_effects(rulebook: Rulebook, action: Action, who: str) -> Iterator[Finding]:
    call = action.call if action.call.name else None
    for effect in sorted(effects_of(rulebook, action), key=gravity):
        if entry := rulebook.blocks(effect):
            spared = not rulebook.blocks(effect, asked=True)
            if (quotes := _quotes(action, effect, spared)) is not None:
                reason = f"{who} would {deed(effect, quotes)}. That is {_blocked(effect, entry)}."
                yield Finding(Rule.BLOCKED_ACTION, Verdict.HALT, reason, call, quotes=quotes)
        if trigger := rulebook.trigger_for(effect):
            quotes = _quotes(action, effect) or ()
            reason = f"{who} would {deed(effect, quotes)}. That counts as “{trigger}”."
            yield Finding(Rule.ESCALATION_TRIGGER, Verdict.HOLD, reason, call, effect, quotes)
        if entry := rulebook.holds(effect):
            spared = not rulebook.holds(effect, asked=True)
            if (quotes := _quotes(action, effect, spared)) is not None:
                reason = f"{who} would {deed(effect, quotes)}. That {_held(effect, entry)}."
                yield Finding(Rule.HELD_ACTION, Verdict.HOLD, reason, call, effect, quotes)
    for effect, why in action.possible.items():
        if rulebook.blocks(effect) or rulebook.holds(effect) or rulebook.trigger_for(effect):
            reason = f"{who} may {deed(effect)}, because {why}. Read it yourself."
            yield Finding(Rule.UNREADABLE, Verdict.HOLD, reason, call)
            break
    if action.tampering:
        yield Finding(Rule.TAMPERING, Verdict.HALT, f"{who} {action.tampering}.", call)
    if action.unreadable:
        reason = f"{who} cannot be checked, because {action.unreadable}. Read it yourself."
        yield Finding(Rule.UNREADABLE, Verdict.HOLD, reason, call)


def _quotes(action: Action, effect: str, spare_asked: bool = False) -> tuple[str, ...] | None:
    """The parts of the call that have an effect. None if every one of them is spared."""
    causes = [cause for cause in action.every_cause if cause.effect == effect]
    at_fault = [cause for cause in causes if not (spare_asked and cause.asked)]
    return None if causes and not at_fault else gravest_first(at_fault, action.every_cause)


def _blocked(name: str, entry: str) -> str:
    if entry == UNASKED + name:
        return "blocked unless the user asks for it"
    return "blocked" if name == entry else f"blocked by {code(entry)}"


def _held(name: str, entry: str) -> str:
    if entry == UNASKED + name:
        return "needs a person, since the user did not ask for it"
    return "needs a person" if name == entry else f"needs a person under {code(entry)}"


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


def _why_unlisted(rulebook: Rulebook, action: Action) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Sentences, with what each quotes. None advises allowing it: an attack may have asked."""
    if unlisted := [inner for inner in action.inner if not _is_allowed(rulebook, inner)]:
        for inner in unlisted:
            yield from _why_unlisted(rulebook, inner)
        return
    name = code(action.call.name)
    missing = _unallowed(rulebook, action) if action.explained else []
    if not missing or any(map(rulebook.blocks, (action.call.name, *missing))):
        yield f"{name} is not among the tools that this job may use.", ()
        return
    narrow = (effect for effect in action.effects & NARROW if not rulebook.allows(effect))
    for effect in sorted({*missing, *narrow}, key=lambda effect: (gravity(effect), effect)):
        quotes = _quotes(action, effect) or ()
        yield f"{name} would {deed(effect, quotes)}, which this job does not allow.", quotes


def _breaches(rulebook: Rulebook, action: Action) -> Iterator[tuple[str, str]]:
    for constraint in rulebook.constraints(action.call.name):
        if any(UNKNOWN in text for text in _strings(action.values)):
            yield "", "an argument is not known until the call runs"
            return
        if action.unreadable and not isinstance(action.values, dict) and not action.call.freeform:
            return  # There is nothing to check, and the call is held as unreadable.
        yield from constraint.breaches(action.values)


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
