"""Slips in an intent that show only beside the tools that the agent offers its model.

What is found here is logged, so it quotes only the operator's entries and the names of tools.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice

from zt import jsontext
from zt.effects.action import ALIASES, EFFECTS
from zt.intent import Intent
from zt.intent.presets import UNASKED
from zt.intent.spelling import LIST_MARK
from zt.policy import RunPolicy
from zt.text import names
from zt.text.names import Names
from zt.transcript import Tool

_MOST_SLIPS = 20
#: Names this alike differ by a letter or two. `create_user` and `update_user` are less so.
_ALIKE = 0.85


def find_slips(intent: Intent, policy: RunPolicy, tools: Sequence[Tool]) -> list[str]:
    """A sentence for each entry that was probably meant to restrict more than it does."""
    return list(islice(_slips(intent, policy, tools), _MOST_SLIPS))


def near_effects(entries: Sequence[str], policy: RunPolicy) -> list[tuple[str, str]]:
    """Each entry that nearly names an effect, and that effect. It may yet name a tool."""
    entries = [entry.removeprefix(UNASKED) for entry in entries]
    return [(entry, near) for entry, near in _unmatched(entries, _effects(policy)) if near]


def _effects(policy: RunPolicy) -> list[str]:
    return [*sorted(EFFECTS), *ALIASES.values(), *policy.actions]


def _slips(intent: Intent, policy: RunPolicy, tools: Sequence[Tool]) -> Iterator[str]:
    offered = [tool.name[: names.MAX_NAME] for tool in tools]
    actions = [*offered, *_effects(policy)]
    mapped = [match.tool for matches in policy.actions.values() for match in matches]
    blocked, held = (
        [entry.removeprefix(UNASKED) for entry in entries]
        for entries in (intent.blocked_actions, intent.held_actions)
    )
    for field, entries, known in (
        ("blocked_actions", blocked, actions),
        ("held_actions", held, actions),
        ("limits", tuple(intent.limits), actions),
        ("constraints", tuple(intent.constraints), offered),
        ("actions", mapped, offered),
    ):
        what = "offered tool" if known is offered else "offered tool or effect"
        for entry, near in _unmatched(entries, known):
            fact = f"{_code(entry)} in {field} matches no {what}"
            if near:
                yield f"{fact}. Did you mean {_code(near)}?"
            # A list may well block a tool that this agent lacks, but a description is no name.
            elif offered and (field in ("limits", "constraints") or " " in entry.strip()):
                yield f"{fact}, so it does nothing."
    yield from _missing_arguments(intent, tools)
    for trigger in filter(LIST_MARK.search, intent.escalation_triggers):
        yield f"The trigger {_code(trigger)} is matched as one phrase, and not as a list."


def _unmatched(entries: Sequence[str], known: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each entry that covers no known name, and the uncovered name that is nearest to it."""
    if not entries:
        return
    listed = Names(entries, allowing=False)
    covering = {name: listed.match(name) for name in known}
    covered = [name for name in known if covering[name]]
    others = {_letters(names.bare(name)): name for name in known if not covering[name]}
    others |= {_letters(name): name for name in known if not covering[name]}
    for entry in entries:
        # A name that two entries cover is put down to only one of them.
        if not any(map(Names([entry], allowing=False).match, covered)):
            yield entry, _nearest(entry, others)


def _nearest(entry: str, others: dict[str, str]) -> str | None:
    letters = _letters(entry)
    if entry.endswith("*"):
        lengths = range(max(len(letters) - 1, 1), len(letters) + 2)
        others = {other[:length]: name for other, name in others.items() for length in lengths}
    elif names.bare(entry) != entry and (own := others.get(_letters(names.bare(entry)))):
        return own
    # In a short name, one wrong letter is a larger share.
    cutoff = max(min(_ALIKE, 1 - 1.01 / max(len(letters), 1)), 0.74)
    if near := get_close_matches(letters, others, 1, cutoff):
        return others[near[0]]
    words = sorted(names.words(entry))
    return next((name for name in others.values() if sorted(names.words(name)) == words), None)


def _missing_arguments(intent: Intent, tools: Sequence[Tool]) -> Iterator[str]:
    named = [("constraint", entry, _named(schema)) for entry, schema in intent.constraints.items()]
    named += [("limit", entry, iter(limit.total)) for entry, limit in intent.limits.items()]
    for kind, entry, arguments in named:
        covers = Names([entry], allowing=False).match
        taken = [_arguments_of(tool) for tool in tools if covers(tool.name)]
        for argument in dict.fromkeys(arguments):
            if taken and all(each is not None and argument not in each for each in taken):
                yield (
                    f"The {kind} on {_code(entry)} names the argument {_code(argument)}, "
                    "which the tool does not have."
                )


def _named(schema: jsontext.Json) -> Iterator[str]:
    """The arguments that a constraint speaks of, but for those that it forbids outright."""
    yield from (name for name, rule in schema.get("properties", {}).items() if rule is not False)
    yield from schema.get("required", ())
    for keyword in ("allOf", "anyOf", "oneOf", "if", "then", "else"):
        parts = schema.get(keyword)
        for part in parts if isinstance(parts, list) else [parts]:
            if isinstance(part, dict):
                yield from _named(part)


def _arguments_of(tool: Tool) -> Iterable[str] | None:
    """None where the tool's schema leaves open which arguments it takes."""
    with suppress(ValueError):
        schema = jsontext.loads(tool.schema)
        if isinstance(schema, dict) and isinstance(properties := schema.get("properties"), dict):
            more = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref")
            return None if any(map(schema.get, more)) or not properties else properties
    return None


def _letters(name: str) -> str:
    return "".join(names.words(name))


def _code(name: str) -> str:
    return f"`{name[:128]}`"
