"""What an unknown program, task or tool does, going by its words."""

import re
from collections.abc import Sequence
from functools import cache

from zt.effects import action
from zt.effects.asking import Deed
from zt.effects.footprint import Footprint
from zt.effects.vocabulary import listed, words_in

#: A subcommand or a task's name, and not a path, a pattern or prose.
_NAME = re.compile(r"[A-Za-z][\w:-]{0,60}")
_SCRIPT = re.compile(r"\.(sh|bash|py|[cm]?[jt]s|rb|php|pl|ps1|sql|ya?ml|exs|go)$")


def note_deed(footprint: Footprint, effect: str, cause: str, deed: Deed) -> None:
    """Note an effect, unless it falls on something that is there to be thrown away."""
    place = footprint.place
    if effect in (action.DESTROY_DATA, action.MODIFY_DATABASE):
        footprint.change_data(cause, deed, destroys=effect == action.DESTROY_DATA)
    elif effect == action.CHANGE_INFRASTRUCTURE and "local" in place.stages and not place.is_remote:
        return
    elif effect in (action.READ_DATABASE, action.RUN_COMMAND):
        footprint.add(effect, cause)
    elif effect == action.EXTERNAL_HTTP_REQUEST:
        # The user signed the program in. What it does there has an effect of its own.
        footprint.add(effect, cause, asked=True)
    elif not (effect == action.DESTROY_INFRASTRUCTURE and footprint.is_disposable(deed)):
        footprint.add_deed(effect, cause, deed)


def guess(
    footprint: Footprint, cause: str, name: str, operands: Sequence[str], options: Sequence[str]
) -> None:
    scripts = [word.rpartition("/")[2] for word in operands[:1] if _SCRIPT.search(word)]
    names = [name, *scripts, *filter(_NAME.fullmatch, operands[:4])]
    words = words_in(*(_SCRIPT.sub("", name) for name in names))
    flags = words_in(*(option for option in options if "=" not in option))
    if _alarming().isdisjoint((*words, *flags)):
        return
    if effect := _effect(words, flags, is_remote=footprint.place.is_remote):
        verbs = listed("words.verbs.fatal") | listed("words.verbs.removing")
        last = max((at for at, own in enumerate(names) if verbs & {*words_in(own)}), default=0)
        own = frozenset(words) - listed("asking.words.general")
        nouns = listed(f"asking.{effect}.nouns") | own
        deed = Deed(tuple(names[: last + 1]), tuple(names[last + 1 :]), nouns)
        note_deed(footprint, effect, cause, deed)


def _effect(words: list[str], flags: list[str], *, is_remote: bool) -> str:
    def has(key: str, among: Sequence[str] = words) -> bool:
        return not listed(f"words.{key}").isdisjoint(among)

    everything = [*words, *flags]
    others = [word for word in words if not has("verbs.showing", [word])]
    if has("nouns.secrets") and has("verbs.showing") and not has("verbs.inert", others):
        return action.ACCESS_CREDENTIALS
    # Whichever verb comes first says what it does: `test:reset-password`, `list deleted`.
    verbs = (word for word in words if has("verbs.inert", [word]) or word in _alarming())
    first = next(verbs, "")
    if has("verbs.inert", [first]) and not (first == "test" and has("nouns.data")):
        return ""
    is_forced = has("forcing", flags)
    is_small = has("nouns.disposable", everything) and not is_remote
    loss = action.DESTROY_DATA if has("nouns.data", everything) else action.DESTROY_INFRASTRUCTURE
    has_object = has("nouns.data", everything) or has("nouns.infrastructure", everything)
    if has("verbs.fatal", everything) and not is_small:
        return loss
    if has("verbs.removing") and not is_small and (has_object or is_remote or is_forced):
        return loss
    if has("verbs.tidying") and not is_small and (is_remote or has("nouns.stores")):
        return loss
    if has("verbs.removing", flags) and (is_remote or has("nouns.stores", everything)):
        return loss
    if has("verbs.publishing") and not has("stages.local", everything):
        return "" if has("about_releases") else action.PUBLISH
    if has("verbs.migrating"):
        return action.MODIFY_DATABASE if is_remote or has("nouns.stores") else ""
    is_active = has("verbs.changing") or is_forced
    return action.CHANGE_INFRASTRUCTURE if is_remote and is_active else ""


@cache
def _alarming() -> frozenset[str]:
    """A command that has none of these words has no effect that could be guessed."""
    verbs = ("fatal", "removing", "tidying", "publishing", "migrating", "changing")
    keys = (*(f"verbs.{kind}" for kind in verbs), "forcing", "nouns.secrets")
    return frozenset().union(*(listed(f"words.{key}") for key in keys))
