"""Ceilings for a whole run: how many calls, and how much of an amount."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from math import inf
from typing import Any, NamedTuple

from zt.effects import Action
from zt.effects.code import may_repeat
from zt.rules.checks import effects_of
from zt.rules.findings import Finding, Rule, Verdict
from zt.rules.phrases import code
from zt.rules.rulebook import Rulebook


class Spend(NamedTuple):
    #: The limit's name in the intent, and the argument that is added up, or "" for the calls.
    limit: str
    argument: str
    #: A fraction as text, so that ten times 0.1 is exactly 1.
    amount: str


#: By limit and argument.
Spent = Mapping[tuple[str, str], Fraction]


def added(spent: Spent, spends: Iterable[Spend]) -> Spent:
    total = defaultdict(Fraction, spent)
    for limit, argument, amount in spends:
        total[limit, argument] += Fraction(amount)
    return dict(total)


def check_limits(
    rulebook: Rulebook, actions: Iterable[Action], spent: Spent
) -> tuple[list[Finding], list[Spend]]:
    """The calls that would pass a limit, and what all of them would add if they were released."""
    findings, spends = [], []
    for action in actions:
        call = action.call
        for name, argument, ceiling, amount in _counted(rulebook, action):
            if amount is None:
                unknown = f"its {argument} is absent, negative or no number"
                problem = unknown if argument else "a script could repeat it any number of times"
                spends += [] if argument else [Spend(name, argument, "1")]
            else:
                spends.append(Spend(name, argument, str(amount)))
                spent = added(spent, spends[-1:])
                if spent[name, argument] <= Fraction(str(ceiling)):
                    continue
                problem = f"it takes the run's {argument or 'calls'} past {ceiling}"
            reason = f"The call to {code(call.name)} is over the limit on `{name}`: {problem}."
            findings.append(Finding(Rule.LIMIT, Verdict.HOLD, reason, call, argument=argument))
    return findings, spends


def _counted(
    rulebook: Rulebook, action: Action, *, in_loop: bool = False
) -> Iterator[tuple[str, str, float, Fraction | None]]:
    """Each ceiling that applies, with the call's share of it, or None if that is not known."""
    # A script's effects are those of the calls that it makes, which are counted themselves.
    effects = () if action.inner else effects_of(rulebook, action)
    for name, limit in rulebook.limits([action.call.name, *effects]):
        if limit.calls is not None:
            times = _times(rulebook, name, action, effects)
            yield name, "", limit.calls, None if in_loop or times == inf else Fraction(times)
        for argument, ceiling in limit.total.items():
            yield name, argument, ceiling, None if in_loop else _amount(action.values, argument)
    repeats = in_loop or bool(action.inner and may_repeat(action.call.arguments))
    for inner in action.inner:
        yield from _counted(rulebook, inner, in_loop=repeats)


def _times(rulebook: Rulebook, limit: str, action: Action, effects: Iterable[str]) -> float:
    """A limit on a tool counts the call once, and one on an effect each command that has it."""

    def is_limited(name: str) -> bool:
        return limit in dict(rulebook.limits([name]))

    if is_limited(action.call.name):
        return 1
    return max(action.times.get(effect, 1) for effect in filter(is_limited, effects))


def _amount(values: Any, argument: str) -> Fraction | None:
    value: Any = values.get(argument) if isinstance(values, dict) else None
    # Beyond 2^53 parsers disagree on a number's value, and no ceiling is that high.
    if type(value) in (int, float) and 0 <= value < 2**53:
        return Fraction(str(value))
    return None
