"""The orders in what a user wrote: English clauses that open with a verb.

A mention is no order. "Explain how to drop the table", "should we drop it?" and "write a script
that backs it up and drop…" give none, and "don't drop the table" gives a ban.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from zt.effects.action import EFFECTS
from zt.effects.vocabulary import listed, pattern, table

_SENTENCE = re.compile(r"(?<=[.!?;])(?<!\s\.)\s+|\n")
_TOKEN = re.compile(r"""[^\s,;()"'`“”‘’<>\[\]{}]+|[,;(]""")
# It starts only where a line does, or a long line would be searched from each of its characters.
_FENCE = re.compile(r"(?ms)(?:^|(?<=```))([^\n]*+)\n{1,20}[ \t]*```[^\n]*\n(.*?)```")
_LIST = re.compile(r"(?m)^([^\n]{1,200}:[* ]*|#+ [^\n]{1,200})\n{1,2}((?:[^\n#][^\n]*+\n?)+)")


class Order(NamedTuple):
    verb: str
    #: What the verb acts on: the words up to the first preposition, or what a pronoun stands for.
    object: tuple[str, ...]
    #: All of the clause after the verb.
    rest: tuple[str, ...]
    sentence: tuple[str, ...]
    #: A command that it gives in so many words, if it does: what follows "run", or all of it.
    command: tuple[str, ...]
    bans: bool


def tokens(text: str) -> list[str]:
    found = (word if word in (".", "..") else word.rstrip(".:!?") for word in _TOKEN.findall(text))
    return [word.lower() for word in found if word]


def own_words(message: str) -> str:
    """A message without what was pasted into it, or added by the agent's own program."""
    if pattern("asking.patterns.not_the_user").search(message[:400]):
        return ""

    def fenced(block: re.Match[str]) -> str:
        is_order = pattern("asking.patterns.introduces_commands").search(block[1])
        lines = block[2].splitlines() if is_order else []
        return "\n".join([block[1], *(f"run {line.removeprefix('$ ')}" for line in lines)])

    def listing(found: re.Match[str]) -> str:
        """The line before a list can make each item a ban, or a mere account."""
        items = [pattern("asking.patterns.bullet").sub("", item) for item in found[2].splitlines()]
        if pattern("asking.patterns.introduces_bans").search(found[1]):
            return "".join(f"never {item}\n" for item in items)
        return "" if pattern("asking.patterns.introduces_account").search(found[1]) else found[0]

    return _LIST.sub(
        listing, _FENCE.sub(fenced, pattern("asking.patterns.pasted").sub("\n", message))
    )


def orders_in(text: str) -> Iterator[Order]:
    text = re.sub(r"n['’]t\b|(?<=\bdo)nt\b", " not", text.lower())
    text = re.sub(r"\bca not\b|\bcannot\b", "can not", re.sub(r"(?<=\w)['’](?=\w)", "", text))
    for phrase, verb in table("asking")["phrases"].items():
        text = re.sub(rf"\b{phrase}\b", verb, text)
    text = re.sub(r", (?=(and|or|then|but|so) )", " ", text)
    earlier: tuple[str, ...] = ()
    for sentence in _SENTENCE.split(text):
        words = tuple(tokens(pattern("asking.patterns.bullet").sub("", sentence)))
        is_question = sentence.rstrip().endswith("?")
        if is_question and not pattern("asking.patterns.polite").search(" ".join(words)):
            if words and words[0] in listed("asking.words.questions"):
                yield Order("ask", (), words, words, (), bans=False)
            earlier = words
            continue
        for order in _sentence(words[:200], earlier):
            earlier = _topic(order) or earlier
            yield order


def _sentence(words: tuple[str, ...], earlier: tuple[str, ...]) -> Iterator[Order]:
    bans, is_for_later = False, bool(pattern("asking.patterns.later").search(" ".join(words)))
    describes = False
    for joint, clause in _clauses(words):
        if not (text := " ".join(clause)):
            continue
        if joint in listed("asking.words.exceptions"):
            yield Order("", clause, clause, words, (), bans=True)
            continue
        if joint in listed("asking.words.turns") or clause[0] in ("just", "instead"):
            bans = describes = False
        if denial := pattern("asking.patterns.denial").search(text):
            bans, text = True, text[denial.end() :]
        opening = pattern("asking.patterns.opening").match(text)
        verb, *rest = text[opening.end() if opening else 0 :].split() or [""]
        if bans and verb == "need":  # "I don't need the data, drop it."
            earlier, bans = _object(rest), False
            yield Order(verb, earlier, tuple(rest), words, (), bans=False)
            continue
        is_none = rest[:1] in (["nothing"], ["no"], ["none"])
        own, command = _object(rest), _command(verb, rest)
        if verb in listed("asking.words.keeping") or bans or is_none:
            yield Order(verb * (bans or is_none), own, tuple(rest), words, command, bans=True)
        elif not (describes or is_for_later):
            if own and listed("asking.words.pronouns").issuperset(own):
                own = earlier or own
            yield (order := Order(verb, own, tuple(rest), words, command, bans=False))
            earlier = _topic(order) or earlier
        describes = describes or bool(pattern("asking.patterns.description").search(text))


def _topic(order: Order) -> tuple[str, ...]:
    """What a later "it" stands for. In a statement, that can be a name anywhere."""
    names = [word for word in order.rest if re.search(r"\w[-_/]\w", word)]
    return order.object if order.verb in _verbs() or len(names) != 1 else tuple(names)


def _clauses(words: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with the word that joins it to the last. A list of things stays with its verb."""
    breaks = listed("asking.words.turns") | listed("asking.words.exceptions")
    joint, start = "", 0
    for at, word in enumerate(words):
        if word in breaks or (word in listed("asking.words.joints") and _opens(words[at + 1 :])):
            yield joint, words[start:at]
            joint, start = word, at + 1
    yield joint, words[start:]


def _opens(words: tuple[str, ...]) -> bool:
    """Whether these words begin a clause, and are not the next thing in a list."""
    if not words or words[0] in listed("asking.words.prepositions"):
        return False
    ends = (at for at, word in enumerate(words) if word in listed("asking.words.joints"))
    length = next(ends, len(words))
    if words[0] in listed("asking.words.articles") or not words[0].replace("-", "").isalpha():
        return length > 4 or not listed("asking.words.copulas").isdisjoint(words[:length])
    is_noun = len(_object(list(words[:length]))) <= 2 and "".join(words[1:2]) not in ("it", "the")
    return not is_noun or words[0] in _verbs() or words[0] in ("i", "it", "we", "then", "its")


@cache
def _verbs() -> frozenset[str]:
    keys = [f"{name}.verbs" for name in table("asking") if name in EFFECTS]
    keys += ["paths.delete", "paths.write", "paths.read", "words.keeping", "words.describing"]
    return frozenset(("not", "never")).union(*(listed(f"asking.{key}") for key in keys))


def _object(rest: list[str]) -> tuple[str, ...]:
    ends = listed("asking.words.prepositions") | listed("asking.words.copulas")
    end = next((at for at, word in enumerate(rest) if word in ends), len(rest))
    own = [w.replace(",", "and") for w in rest[:end] if w not in listed("asking.words.fillers")]
    if rest[end : end + 1] in (["in"], ["from"], ["on"]) and own in ([], ["everything"], ["data"]):
        return _object(rest[end + 1 :])
    return tuple(own)


def _command(verb: str, rest: list[str]) -> tuple[str, ...]:
    if "running" in rest and rest[rest.index("running") - 1] == "by":
        return tuple(rest[rest.index("running") + 1 :])
    return tuple(rest) if verb in listed("asking.words.running") else (verb, *rest)
