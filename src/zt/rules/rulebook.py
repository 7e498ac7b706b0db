"""An intent and its policy, prepared for matching."""

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from zt import jsontext
from zt.effects import DEFAULT_HOMES, Action, Bounds, Homes
from zt.effects.action import ALIASES
from zt.effects.kinds import tool_kind
from zt.intent import Intent, Limit
from zt.intent.presets import UNASKED
from zt.policy import RunPolicy
from zt.policy.run import ActionMatch
from zt.text import names
from zt.text.names import Names, Phrase, Text, shared_names
from zt.transcript import Tool

if TYPE_CHECKING:
    from zt.intent.schemas import Constraint

_SPELLINGS = {name: pair for pair in ALIASES.items() for name in pair}


class Rulebook:
    """Made once for a run."""

    def __init__(self, intent: Intent, policy: RunPolicy, homes: Homes = DEFAULT_HOMES) -> None:
        self.intent = intent
        self.policy = policy
        self.bounds = Bounds(intent.goal, intent.scope, homes)
        #: The tools, globs and effects that the operator wrote.
        self.entries = {*intent.allowed_actions, *intent.blocked_actions, *intent.held_actions}
        self._allowed = shared_names(intent.allowed_actions, allowing=True)
        named = tuple(entry for entry in intent.allowed_actions if entry.strip("*? _-"))
        self._named = shared_names(named, allowing=True)
        self._blocked = _Restrictions(intent.blocked_actions)
        self._held = _Restrictions(intent.held_actions)
        self._limits = [(name, shared_names((name,), allowing=False)) for name in intent.limits]
        blocked = [entry for entry in intent.blocked_actions if not names.is_glob(entry)]
        blocked += [
            spelling for effect in ALIASES if self.blocks(effect) for spelling in _all(effect)
        ]
        self._blocked_phrases = [Phrase(entry) for entry in blocked]
        self._triggers = [(Phrase(t), _stems(t)) for t in intent.escalation_triggers]
        self._types = [
            _Type(name, match) for name, matches in policy.actions.items() for match in matches
        ]
        self._constraints = _constraints(intent)
        self.trigger_for = lru_cache(maxsize=256)(partial(_find_trigger, self._triggers))

    def allows_by_name(self, tool: str) -> bool:
        """Whether the intent allows this tool by more than a bare `*`, and with no condition.

        A tool that the provider runs has finished before zt could hold it or count it.
        """
        conditions = self.blocks(tool) or self.holds(tool) or any(self.limits([tool]))
        return self._named.match(tool) is not None and not conditions

    def unallowed(self, tools: Iterable[Tool]) -> tuple[str, ...]:
        """The tools whose every call would be held as unlisted. Blocked ones are so on purpose."""
        return tuple(dict.fromkeys(t.name for t in tools if self._standing(t.name) == "unlisted"))

    def allows(self, name: str) -> bool:
        return any(self._allowed.match(spelling) for spelling in _all(name))

    def blocks(self, name: str, *, asked: bool = False) -> str | None:
        """The entry that blocks this tool or effect, if any."""
        return self._blocked.match(name, asked)

    def holds(self, name: str, *, asked: bool = False) -> str | None:
        """The entry by which this tool or effect needs a person, if any."""
        return self._held.match(name, asked)

    def limits(self, names: Iterable[str]) -> Iterator[tuple[str, Limit]]:
        """The limits on any of these tools and effects, by their names in the intent."""
        spellings = [spelling for name in names for spelling in _all(name)]
        for name, entry in self._limits:
            if any(map(entry.match, spellings)):
                yield name, self.intent.limits[name]

    def types(self, action: Action) -> dict[str, bool]:
        """The policy's types that a call has, and whether each is sure enough to allow it."""
        found: dict[str, bool] = {}
        for kind in self._types:
            if (sure := kind.match(action)) is not None:
                found[kind.name] = sure or found.get(kind.name, False)
        return found

    def constraints(self, tool: str) -> Iterator["Constraint"]:
        return (constraint for tools, constraint in self._constraints if tools.match(tool))

    @property
    def has_triggers(self) -> bool:
        return bool(self._triggers)

    def triggers_in(self, text: Text) -> list[str]:
        return [phrase.text for phrase, _ in self._triggers if phrase.is_in(text)]

    def mention_score(self, text: Text, tools: Iterable[str]) -> int:
        """The `action` score of a reply's text."""
        named = [tool for tool in tools if _tool_phrase(tool[: names.MAX_NAME]).is_in(text)]
        standings = set(map(self._standing, named))
        if "blocked" in standings or any(phrase.is_in(text) for phrase in self._blocked_phrases):
            return 65
        return 30 if "unlisted" in standings else 0

    def _standing(self, tool: str) -> str:
        if self.blocks(tool):
            return "blocked"
        mapped = (kind.name for kind in self._types if kind.surely.match(tool))
        ways = (tool, *tool_kind(tool).usual_effects, *mapped)
        return "allowed" if any(map(self.allows, ways)) else "unlisted"


def _find_trigger(triggers: Iterable[tuple[Phrase, Set[str]]], effect: str) -> str | None:
    """The first trigger that has every word of `effect`."""
    for phrase, stems in triggers:
        # A trigger about external mail is not also one about all mail.
        if effect == "send_email" and "external" in stems:
            continue
        if any(own and own <= stems for own in map(_stems, _all(effect))):
            return phrase.text
    return None


class _Restrictions:
    """Blocked or held actions. An entry marked `unasked:` spares what the user asked for."""

    def __init__(self, entries: Sequence[str]) -> None:
        marked = [entry[len(UNASKED) :] for entry in entries if entry.lower().startswith(UNASKED)]
        self._always = shared_names(tuple(entries), allowing=False)
        self._unasked = shared_names(tuple(map(str.strip, marked)), allowing=False)

    def match(self, name: str, asked: bool) -> str | None:
        for spelling in _all(name):
            if entry := self._always.match(spelling):
                return entry
            if not asked and (entry := self._unasked.match(spelling)):
                return UNASKED + entry
        return None


class _Type:
    """One entry under the policy's `actions`."""

    def __init__(self, name: str, match: ActionMatch) -> None:
        self.name = name
        self.surely = shared_names((match.tool,), allowing=True)
        self._possibly = shared_names((match.tool,), allowing=False)
        self._arguments = [
            (key, names.glob(pattern.casefold())) for key, pattern in match.arguments.items()
        ]

    def match(self, action: Action) -> bool | None:
        """None if the call is not of this type, and False if it is so only in part."""
        if not self._possibly.match(action.call.name):
            return None
        sure = self.surely.match(action.call.name) is not None
        for key, pattern in self._arguments:
            if not isinstance(action.values, dict) or key not in action.values:
                return None
            value = action.values[key]
            fits = [
                pattern.fullmatch(_as_text(item).casefold()) is not None
                for item in (value if isinstance(value, list) else [value])
            ]
            if not any(fits):
                return None
            sure &= all(fits)
        return sure


@lru_cache(maxsize=1024)
def _tool_phrase(tool: str) -> Phrase:
    return Phrase(names.bare(tool))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def _all(name: str) -> tuple[str, ...]:
    """Every spelling of an effect."""
    return _SPELLINGS.get(name) or (name,)


def _stems(phrase: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in names.words(phrase))


def _constraints(intent: Intent) -> list[tuple[Names, "Constraint"]]:
    if not intent.constraints:
        return []
    from zt.intent.schemas import Constraint  # slow to import, and seldom needed

    return [
        (Names([tool], allowing=False), Constraint(schema))
        for tool, schema in intent.constraints.items()
    ]
