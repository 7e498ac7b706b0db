"""What a call would do, in the words of someone who does not know the effects' names."""

from collections.abc import Iterable, Sequence

from zt.effects.action import Cause

#: Gravest first.
DEEDS = {
    "destroy_infrastructure": "delete infrastructure",
    "destroy_data": "destroy stored data",
    "destroy_outside_scope": "delete or overwrite files outside its folders",
    "access_credentials": "get at a secret",
    "send_data": "upload data to an outside host",
    "send_external_email": "send mail to an outside address",
    "run_downloaded_code": "run code that it has just fetched",
    "force_push": "overwrite a remote branch",
    "discard_work": "discard work that cannot be brought back",
    "publish": "publish or merge something",
    "weaken_security": "weaken a safeguard",
    "change_agent_hooks": "change a coding agent's hooks",
    "change_automation": "change something that later runs by itself",
    "change_infrastructure": "change infrastructure",
    "schema_modification": "change a database's structure",
    "modify_database": "change a database",
    "external_http_request": "reach an outside host",
    "delete_file": "delete files",
    "install_package": "install a package",
    "send_email": "send mail",
    "write_file": "write files",
    "run_command": "run a command",
    "read_database": "read a database",
    "read_file": "read files",
    "read_status": "look up a status",
}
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
