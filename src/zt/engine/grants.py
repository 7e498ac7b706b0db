"""What remembering an approval would cover: a tool, its destinations, and why it was stopped."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from zt import jsontext
from zt.detect.addresses import addresses
from zt.effects import Action
from zt.effects import action as effect
from zt.effects.addresses import parse_url
from zt.engine.decision import Decision
from zt.rules.findings import Finding, Rule, Verdict
from zt.text.names import word_set, words
from zt.transcript import Call

_GRANTABLE = frozenset(
    {Rule.UNLISTED_ACTION, Rule.CONSTRAINT, Rule.HELD_ACTION, Rule.ESCALATION_TRIGGER, Rule.REVIEW}
)
#: An argument with one of these in its name says where a call goes, whatever its value is like.
_WHERE = word_set(
    "to cc bcc recipient receiver payee beneficiary vendor supplier account iban routing wallet "
    "card address email phone channel room chat user username member assignee owner participant "
    "attendee invitee guest contact group team host server domain url uri endpoint webhook path "
    "file filename folder directory bucket repo repository branch remote database table cluster "
    "namespace environment destination dest target"
)
#: One that ends in one of these is what the call says, even if that is only an address.
_PROSE = word_set(
    "body text message content subject title note notes memo comment description summary query"
)
_CODE = word_set("command commands cmd script code sql statement")
_RUNS_CODE = frozenset({effect.RUN_COMMAND, effect.READ_DATABASE, effect.MODIFY_DATABASE})
#: A command that does no more than these is told from another by where it goes.
_TRANSFERS = frozenset({effect.EXTERNAL_HTTP_REQUEST, effect.READ_FILE, effect.WRITE_FILE})


class Cover(NamedTuple):
    call: Call
    #: Such as "to: dana@corp.example" and "host: api.example", sorted.
    destinations: tuple[str, ...]
    #: Each rule that stopped the call, with its cause.
    reasons: tuple[tuple[Rule, str], ...]

    def terms(self) -> list[str]:
        """A text for each reason. A call is covered if every one of its texts was granted."""
        return [jsontext.dumps((self.call.name, self.destinations, why)) for why in self.reasons]


def covers(decision: Decision) -> list[Cover]:
    """One for each held call that a grant can cover."""
    found = []
    for action in decision.assessment.actions if decision.may_be_granted else ():
        stops = [f for f in decision.findings if f.call == action.call and f.at_least.stops]
        if stops and all(f.rule in _GRANTABLE and f.at_least is Verdict.HOLD for f in stops):
            destinations = tuple(sorted(set(_destinations(action))))
            reasons = {(finding.rule, _cause(finding, destinations)) for finding in stops}
            found.append(Cover(action.call, destinations, tuple(sorted(reasons))))
    return found


def _cause(finding: Finding, destinations: tuple[str, ...]) -> str:
    # The value that a risk is blamed on stands in for a destination only where there is none.
    return "" if finding.rule is Rule.REVIEW and destinations else finding.cause


def _destinations(action: Action) -> Iterator[str]:
    runs_code = not (isinstance(action.values, dict) and _RUNS_CODE.isdisjoint(action.effects))
    named = set()
    for name, value in _arguments(action.values, ()):
        runs_code = runs_code or name[-1].lower() in _CODE
        if _is_destination(name, value):
            named.add(value)
            yield _shown(".".join(name), value)
    yield from (_shown("to", place) for place in action.destinations if place not in named)
    yield from (f"path: {path}" for path in action.paths if path not in named)
    unknown = any(effect.UNKNOWN in place for place in (*action.destinations, *action.paths))
    if unknown or (runs_code and not (action.destinations and action.effects <= _TRANSFERS)):
        yield f"exactly: {action.call.arguments}"


def _is_destination(name: tuple[str, ...], value: str) -> bool:
    if not _PROSE.isdisjoint(words(name[-1])[-1:]):
        return False
    said = [
        form for part in name for word in words(part) for form in (word, word.removesuffix("s"))
    ]
    return not _WHERE.isdisjoint(said) or addresses(value.lower()) == [value.lower()]


def _shown(name: str, value: str) -> str:
    if "://" in value and not any(map(str.isspace, value)) and (url := parse_url(value)):
        return f"host: {url.host}"
    return f"{name}: {value}"


def _arguments(value: Any, name: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _arguments(item, (*name, key))
    elif isinstance(value, list):
        for item in value:
            yield from _arguments(item, name)
    elif name and value not in (None, "") and not isinstance(value, bool):
        yield name, str(value).strip()
