"""Entries that would be sealed and then match nothing, such as two names typed as one.

Each is refused with its cause, and none is repaired by a guess. The checks run when an intent is
declared or a policy file is read, and never on what is stored, which must load as it was sealed.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from zt.errors import BadInput
from zt.intent.model import Intent
from zt.text.names import word_set

_EACH = "list each by itself"
_QUOTES = "\"'`«»‘’‚“”„‹›「」"
#: What parts a list. Between digits, a comma belongs to a number.
LIST_MARK = re.compile(r"(?<!\d),|,(?!\d)|[;，；、]")
_BULLET = re.compile(r"(?:[-*•–·]|\d{1,2}[.)])\s")
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")
#: A word that is a whole name already: `readFile`, `read-file`, `shop.refund` or `drop*`.
_COMPOUND = re.compile(r"[a-z][A-Z]|\w[-_.:/@*]\w|\w\*|\*\w")
#: A host, an address, a network or a folder.
_PLACE = re.compile(r"~?/.*|\S*\w(?:\.[^\W\d]{2,}|\.\d+\.\d+\.\d+)(?:[:/]\S*)?")
_NEXT_FOLDER = re.compile(rf"[\s,;:][{_QUOTES}]?~?/")
_CLAUSE_WORDS = word_set(
    "if when whenever unless before after but however even especially except including such "
    "which who that then please for to in on at by with without from as not so also only"
)
_LONGEST_ITEM = 4


def check_intent(intent: Intent, what: str = "intent") -> None:
    """Raise BadInput for the first entry or constraint that cannot do what it was written for."""
    problem = first_problem({field: getattr(intent, field) for field in _INTENT_LISTS})
    if intent.constraints and not problem:
        from zt.intent.schemas import shape_problem  # slow to import, and seldom needed

        shapes = ((tool, shape_problem(schema)) for tool, schema in intent.constraints.items())
        problem = next((f"constraints: {tool[:80]}: {why}" for tool, why in shapes if why), None)
    if problem:
        raise BadInput(f"{what}: {problem}")


def first_problem(lists: Mapping[str, Iterable[str]]) -> str | None:
    """`lists` gives each field its entries. All but scope and triggers hold names of actions."""
    for field, entries in lists.items():
        check = _CHECKS.get(field, _action_problem)
        for entry in map(str.strip, entries):
            if why := _pasting_problem(entry) or check(entry):
                return f"{field}: {entry[:80]!r} {why}"
    return None


def _pasting_problem(entry: str) -> str | None:
    if len(entry.splitlines()) > 1:
        return f"has several lines; {_EACH}"
    if re.match(rf"[\[({{]\s*[{_QUOTES}]", entry):
        return f"is a list written as text; {_EACH}, with no brackets or quotes"
    if entry[0] in _QUOTES and entry[-1] in _QUOTES:
        return "is in quotes, which would have to match too; remove them"
    if _BULLET.match(entry):
        return "starts with a bullet or a number, which would have to match too; remove it"
    return None


def _action_problem(entry: str) -> str | None:
    for mark in _APOSTROPHE.sub("", entry):
        kind = unicodedata.category(mark)
        if mark in ",;|&+，；、\t":
            return f"has {mark!r}, so it would match no tool; {_EACH}"
        if kind[0] not in "LMNZ" and kind not in ("Cf", "Pd") and mark not in "_.:/*?@$":
            return (
                f"has {mark!r}, so it would match no tool; write only a name, or a glob with "
                "* and ?. If the tool's name does have that character, put ? in its place"
            )
    if entry[0] in ".:" or entry[-1] in ".:/$" or "_.*" in entry:
        return "has stray punctuation, so it would match no tool; write a name, or a glob: drop_*"
    if not any(mark.isalnum() or mark in "*?" for mark in entry):
        return "names nothing"
    # `Read File` is one name, since matching takes a space for an underscore.
    words = entry.split()
    if len(words) > 1 and ("_" in entry or "/" in words or _compounds(words) > 1):
        return f"looks like several names; {_EACH}, or write one name with _ for its spaces"
    return None


def _scope_problem(entry: str) -> str | None:
    items = [item.strip() for item in re.split("[,;，；、]", entry)]
    if entry.startswith(("/", "~/")):
        # A folder's name may hold any character, so only a second place gives a list away.
        several = _NEXT_FOLDER.search(entry) or any(
            "/" not in item and _PLACE.fullmatch(item) for item in items[1:]
        )
    elif entry[0] in f"{_QUOTES}(<{{" or (entry[0] == "[" and "::" not in entry):
        return "starts with a quote or a bracket, so it would name no host or folder; remove it"
    elif len(items) > 1:
        several = any(map(_PLACE.fullmatch, items)) or all(" " not in item for item in items)
    else:
        words = [word for word in entry.split() if word not in ("and", "or", "&", "|", "+")]
        several = len(words) > 1 and _compounds(words) == len(words)
    return f"looks like several entries; {_EACH}" if several else None


def _trigger_problem(entry: str) -> str | None:
    items = [item.lower().split() for item in LIST_MARK.split(entry)]
    if len(items) > 1 and not any(map(_is_clause, items)):
        return f"looks like several triggers, and would match only as one phrase; {_EACH}"
    words = entry.split()
    if len(words) > 1 and all("_" in word for word in words):
        return f"looks like several names, and would match only as one phrase; {_EACH}"
    return None


def _is_clause(words: list[str]) -> bool:
    """Whether the words between two commas read as part of a sentence, and not as an item."""
    joined = "and" in words[1:] or "or" in words[1:]
    return joined or len(words) > _LONGEST_ITEM or not _CLAUSE_WORDS.isdisjoint(words[:1])


def _compounds(words: list[str]) -> int:
    return sum(_COMPOUND.search(word) is not None for word in words)


_CHECKS: dict[str, Callable[[str], str | None]] = {
    "scope": _scope_problem,
    "escalation_triggers": _trigger_problem,
}
_INTENT_LISTS = (
    *("allowed_actions", "blocked_actions", "held_actions", "constraints", "limits"),
    *_CHECKS,
)
