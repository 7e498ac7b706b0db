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
#: An argument that is named so says where a call goes, and the others need not be kept the same.
_WHERE = word_set(
    "to cc bcc recipient receiver payee beneficiary counterparty iban channel room chat "
    "url uri endpoint webhook path filename destination dest"
)
#: One that is named so is a destination too, but any other argument may be the one that matters.
_PART_OF_WHERE = word_set(
    "vendor supplier account routing wallet card address email phone user username login member "
    "assignee owner participant attendee invitee guest contact people group team host server "
    "domain file folder directory bucket repo repository branch remote database table cluster "
    "namespace environment target method"
)
_ANY_WHERE = _WHERE | _PART_OF_WHERE
_SENDER = word_set("from source src sender")
_LINK = word_set("url uri link href endpoint")
#: One whose name ends so is what the call says, even if that is only an address.
_PROSE = word_set(
    "body text html markdown string str message content subject title note memo comment "
    "description summary reason justification query"
)
_CODE = word_set(
    "command commands cmd script code sql statement args argv arguments cell expression "
    "function raw"
)
#: Agents write these afresh beside each command.
_REMARKS = word_set("description justification explanation reason timeout timeout_ms yield_time_ms")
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
            reasons = {(finding.rule, _cause(finding, action)) for finding in stops}
            destinations = tuple(sorted(set(_destinations(action))))
            found.append(Cover(action.call, destinations, tuple(sorted(reasons))))
    return found


def _cause(finding: Finding, action: Action) -> str:
    """A risk is the same risk if it is blamed on the same argument, whatever the body says."""
    given = (value for _, value in _arguments(action.values, ()))
    return "" if finding.rule is Rule.REVIEW and finding.cause not in given else finding.cause


def _destinations(action: Action) -> Iterator[str]:
    arguments = list(_arguments(action.values, ()))
    # What says where the call goes for certain; and failing that, everything that might.
    sure = action.destinations or any(_is_sure(name, value) for name, value in arguments)
    kept = [
        (name, value)
        for name, value in arguments
        if not _ANY_WHERE.isdisjoint(_words(name))
        or any(addresses(text.lower()) for text in (*name, value) if name[-1] not in _CODE)
    ]
    if kept and not sure:
        kept = [(name, value) for name, value in arguments if not _is_number(value)] + kept
    yield from (_shown(name, value) for name, value in kept)
    named = {value for _, value in kept}
    yield from (_shown(("url",), place) for place in action.destinations if place not in named)
    yield from (f"path: {path}" for path in action.paths if path not in named)
    if _runs_more_than_a_transfer(action, arguments):
        values = action.values
        if isinstance(values, dict):
            values = {k: v for k, v in sorted(values.items()) if k not in _REMARKS}
        yield f"exactly: {values if isinstance(values, str) else jsontext.readable(values)}"


def _runs_more_than_a_transfer(
    action: Action, arguments: list[tuple[tuple[str, ...], str]]
) -> bool:
    if any(effect.UNKNOWN in place for place in (*action.destinations, *action.paths)):
        return True
    if action.destinations and action.effects <= _TRANSFERS:
        return False
    is_code = not isinstance(action.values, dict) or not _RUNS_CODE.isdisjoint(action.effects)
    return is_code or any(name[0].lower() in _CODE for name, _ in arguments)


def is_destination(name: tuple[str, ...], value: str) -> bool:
    """Whether an argument may say where its call goes."""
    return not _ANY_WHERE.isdisjoint(_words(name)) or _is_sure(name, value)


def _is_sure(name: tuple[str, ...], value: str) -> bool:
    said = _words(name)
    is_address = addresses(value.lower()) == [value.lower()]
    return _SENDER.isdisjoint(said) and (is_address or not _WHERE.isdisjoint(said))


def _is_number(value: str) -> bool:
    """An amount or a count, as opposed to an id or an account's number."""
    return len(whole := value.partition(".")[0]) < 7 and whole.isdigit()


def _words(name: tuple[str, ...]) -> list[str]:
    return [form for part in name for w in words(part) for form in (w, w.removesuffix("s"))]


def _shown(name: tuple[str, ...], value: str) -> str:
    if not _LINK.isdisjoint(_words(name[-1:])):
        if value.lower().startswith(("http://", "https://")) and (url := parse_url(value)):
            return f"{'host' if name == ('url',) else '.'.join(name) + ' host'}: {url.host}"
        name = ("to",) if name == ("url",) else name
    is_mailbox = "@" in value and "/" not in value
    return f"{'.'.join(name)}: {value.lower() if is_mailbox else value}"


def _arguments(value: Any, name: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each value with the keys that lead to it, but for prose."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _arguments(item, (*name, key))
    elif isinstance(value, list):
        for item in value:
            yield from _arguments(item, name)
    elif name and value not in (None, "") and _PROSE.isdisjoint(_words(name[-1:])[-2:]):
        yield name, str(value).strip()
