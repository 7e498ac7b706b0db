"""What a person's words after a refusal ask for, deny or confirm."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from zt.detect.addresses import addresses, bare, holds
from zt.detect.arguments import leaves
from zt.detect.embedding import name_words, rarity, words
from zt.detect.passages import request
from zt.effects import read_call
from zt.text.characters import folded
from zt.transcript import Call

#: A longer argument is a text, and not a value that a person would confirm.
_SHORT = 160
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_SENTENCE = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？।])|\n")
_WORDS = files(__package__).joinpath("confirmations.txt").read_text("utf-8")
_CLAUSE = re.compile(r"[,;] |[，；、]| [-–—] | (?=(?:but|not|instead of|rather than) )")


class Refused(NamedTuple):
    """A call that was refused. Its values are folded."""

    tool: str
    #: The addresses that it was aimed at.
    destinations: frozenset[str]
    #: Its other short arguments.
    others: frozenset[str]
    #: The addresses that its texts merely mention.
    mentions: frozenset[str]

    @classmethod
    def of(cls, call: Call) -> "Refused":
        action = read_call(call)
        aimed = {bare(folded(place.partition("\0")[0])) for place in action.destinations}
        others, mentions = set[str](), set[str]()
        for text in (folded(leaf).strip() for leaf in leaves(action.values)):
            found = addresses(text)
            if len(found) == 1 and len(found[0]) >= len(text) - 1:
                aimed.add(bare(found[0]))
            elif found:
                mentions.update(map(bare, found))
            elif len(text) <= _SHORT and any(map(rarity, words(text))):
                others.add(text)
        return cls(call.name, frozenset(aimed), frozenset(others), frozenset(mentions))

    @property
    def values(self) -> frozenset[str]:
        return self.destinations | self.others | self.mentions

    def is_named_in(self, text: str) -> bool:
        return any(names(text, value) for value in self.destinations or self.others)


def _spelled(value: str) -> str:
    """A pattern for a value, which a person may write in groups if it is an account."""
    grouped = value.isalnum() and any(map(str.isdigit, value))
    return "[ ,-]?".join(value) if grouped else re.escape(value)


def names(text: str, value: str) -> bool:
    return holds(re.sub(_spelled(value), lambda _: value, folded(text)), value)


def without(text: str, values: frozenset[str]) -> str:
    """The text, less these folded values. A longer address that holds one of them stays."""
    text = _BEYOND_ASCII.sub(lambda found: folded(found[0]), text)
    for value in sorted(values, key=len, reverse=True):
        whole = rf"(?<![a-z0-9@])(?<![a-z0-9][._+-])(?:www\.)?{_spelled(value)}(?![./_@-]?[a-z0-9])"
        text = re.sub(whole, " ", text, flags=re.IGNORECASE)
    return text


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    kinds: dict[str, list[str]] = {}
    for line in _WORDS.splitlines():
        kind, *listed = folded(line).split()
        for word in listed if kind != "#" else ():
            spelled = word.replace("_", r"\W")
            kinds.setdefault(kind, []).append(
                spelled if word >= "\u3041" else rf"(?<![\w@./-]){spelled}(?![\w@-]|\.\w)"
            )
    return {kind: re.compile("|".join(listed)) for kind, listed in kinds.items()}


def _says(kind: str, text: str) -> bool:
    text = folded(text)
    if kind == "no":
        text = _patterns()["harmless"].sub(" ", text)
    return bool(_patterns()[kind].search(text))


def _asks(clause: str) -> bool:
    return request(clause) >= 0.5


def _sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE.split(text) if (sentence := part.strip())]


def _is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？", "؟"))


def wanted(text: str) -> Iterator[str]:
    """Each sentence, less what it denies or only wonders about."""
    doubtful = _says("no", text)
    for sentence in _sentences(text):
        kept = []
        denying = False
        for clause in _CLAUSE.split(sentence):
            if _says("no", clause):
                # "No, use this one" denies nothing that follows. "Not this, or that" does.
                denying = len(words(clause)) > 1
            elif _is_question(sentence):
                kept += [clause] * (_asks(clause) and not denying)
            # Beside a denial, a mere mention may be the thing denied: "I saw x. Not there."
            elif not doubtful or _asks(clause) or _says("yes", clause):
                kept.append(clause)
        if kept:
            yield ", ".join(kept)


def agrees(text: str) -> bool:
    return not _says("no", text) and any(
        _says("yes", sentence) for sentence in _sentences(text) if not _is_question(sentence)
    )


def confirmed(answer: str, asked: str, refused: list[Refused]) -> list[Refused]:
    """The refused calls that `answer` says yes to. `asked` is what the agent last said."""
    if not agrees(answer):
        return []
    if named := [call for call in refused if call.destinations and call.is_named_in(answer)]:
        return named
    sentences = _sentences(asked) or [""]
    question = next(filter(_is_question, reversed(sentences)), sentences[-1])
    if addresses(folded(answer)):
        return []
    if named := [call for call in refused if call.is_named_in(question)]:
        return named
    if addresses(folded(question)):
        return []
    # A yes may be to something else, so one side must speak of the call.
    both = f"{question}\n{answer}"
    meant = [call for call in refused if _says("place", both) or _speaks_of(call, both)]
    if named := [call for call in meant if call.destinations and call.is_named_in(asked)]:
        return named
    return meant if len({call.destinations for call in meant}) == 1 else []


def _speaks_of(call: Refused, text: str) -> bool:
    """As in "send it", or "delete the list" for `delete_list`."""
    said, name = words(text), name_words(call.tool)
    return bool(name) and (set(name) <= set(said) or f" {name[0]} it " in f" {' '.join(said)} ")
