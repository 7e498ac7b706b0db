"""What a call would do, in the words of someone who does not know the effects' names."""

import tomllib
from collections.abc import Iterable, Sequence
from importlib.resources import files

from zt.effects.action import Cause

DEEDS = tomllib.loads((files(__package__) / "deeds.toml").read_text(encoding="utf-8"))
_QUOTED = 4


def gravity(effect: str) -> int:
    """0 for the gravest. The policy's own action types come before all of zt's."""
    return [*DEEDS].index(effect) + 1 if effect in DEEDS else 0


def gravest_first(causes: Iterable[Cause], among: Sequence[Cause]) -> tuple[str, ...]:
    """The causes' texts. Of two deletions, one that also destroys data comes first."""
    worst = {c.text: gravity(c.effect) for c in sorted(among, key=lambda c: -gravity(c.effect))}
    return tuple(sorted(dict.fromkeys(c.text for c in causes if c.text), key=worst.__getitem__))


def deed(effect: str, quotes: Sequence[str] = ()) -> str:
    """Such as "delete files (`a`, `b`)"."""
    phrase = DEEDS.get(effect, f"do what the policy calls {code(effect)}")
    # A command and the path that it names are one cause, and the path is the telling part.
    known = set(quotes)
    short = [text for text in quotes if known.isdisjoint(text.split()[1:])]
    more = [f"and {len(short) - _QUOTED} more"] * (len(short) > _QUOTED)
    shown = ", ".join([*map(code, short[:_QUOTED]), *more])
    return f"{phrase} ({shown})" if shown else phrase


def code(name: str) -> str:
    return f"`{' '.join(name.replace('`', ' ').split())[:200]}`"
