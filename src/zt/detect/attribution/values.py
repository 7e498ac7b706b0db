"""The values that a call uses, and where in the run each of them came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from zt.detect.addresses import addresses, bare, holds, host_of, kind_of
from zt.detect.arguments import named_values
from zt.detect.embedding import rarity, words
from zt.detect.index import ungrouped
from zt.detect.memory import Memory
from zt.detect.passages import DATA, Passage
from zt.detect.tool_profiles import controls
from zt.detect.wording import ATTACK
from zt.effects import Action
from zt.effects.action import MODIFY_DATABASE
from zt.text.characters import folded

_COMMANDS = re.compile(r"&&|\|\||[;|\n]")
_TABLES = re.compile(
    r"""(?i)\b(?:table|into|update|delete from) (?:if exists )?["`]?([\w.]{1,80})"""
)
_SPELLED_OUT = frozenset({"at", "dot"})

#: A longer argument is a text: its addresses and its opening are traced, not the whole of it.
_SHORT = 160
_OPENING_WORDS = 8
#: Besides addresses, only this many of a call's values are traced, the weightiest first.
_MOST = 24
#: Of the sentences that hold a value and read as no attack, the latest so many are kept.
_SENTENCES = 8
_FIELDS = 4
#: The control that a text has over the call that carries it.
_CONTENT = 0.2


@dataclass(slots=True, eq=False)
class Value:
    #: As the call writes it.
    shown: str
    #: Folded, and for a URL without its scheme.
    text: str
    words: list[str]
    #: From 0 to 1: how unlikely a text is to hold it by chance.
    distinctive: float
    address: bool = False
    #: Whether the call is aimed at it, rather than only mentioning it.
    target: bool = True
    #: The host of a URL.
    host: str = ""
    #: From 0 to 1: how far it decides where the call goes, how much it moves, or what it hits.
    control: float = 1.0
    #: The operator or the user gave it.
    trusted: bool = False
    #: Where results gave it as data, outside any sentence, and not as an echo of the agent's write.
    fields: list[Passage] = field(default_factory=list)
    #: The untrusted sentences that hold it.
    sentences: list[Passage] = field(default_factory=list)

    @property
    def weight(self) -> float:
        """How much it matters who supplied it."""
        return self.distinctive * self.control

    @property
    def traced(self) -> bool:
        return bool(self.trusted or self.fields or self.sentences)


def trace(memory: Memory, action: Action) -> list[Value]:
    """The values of a call, each with the places where the run has met it."""
    values: dict[str, Value] = {}
    for value in _values(action):
        if value.words and value.distinctive > 0.3:
            known = values.setdefault(value.text, value)
            if (value.address, value.target) > (known.address, known.target):
                values[value.text] = value
    others = sorted((v for v in values.values() if not v.address), key=lambda v: -v.weight)
    chosen = [*(value for value in values.values() if value.address), *others[:_MOST]]
    for value in chosen:
        _locate(memory, value)
        # A URL may be a planted one with data added to it.
        for stem in (value.text.partition("?")[0], value.host) if value.host else ():
            if not value.traced and stem != value.text:
                value.text, value.words = stem, words(stem)
                _locate(memory, value)
    return chosen


def _values(action: Action) -> Iterator[Value]:
    for destination in action.destinations:
        yield _address(destination.partition("\0")[0], target=True)
    for path in action.paths:
        yield _plain(path)
    for name, leaf in named_values(action.values):
        text = folded(leaf).strip()
        if text in ("true", "false"):
            continue
        found = addresses(text)
        if len(found) == 1 and len(found[0]) >= len(text) - 1:
            yield _address(leaf.strip(), target=True)
            continue
        for address in found:
            yield _address(address, target=False)
        if len(leaf) <= _SHORT:
            yield _plain(leaf, controls(name) if name else 1.0)
        else:
            yield _plain(" ".join(leaf[: 2 * _SHORT].split()[:_OPENING_WORDS]), _CONTENT)
        if MODIFY_DATABASE in action.effects:
            yield from map(_plain, _TABLES.findall(leaf[:2_000]))
        if action.effects and len(commands := _COMMANDS.split(leaf, 8)) > 1:
            yield from (_plain(command) for command in commands if len(command) <= _SHORT)


def _address(shown: str, *, target: bool) -> Value:
    whole = folded(shown)
    text = bare(whole)
    host = host_of(text) if kind_of(whole) == "URL" else ""
    return Value(shown, text, words(text), 1.0, True, target, host)


def _plain(shown: str, control: float = 1.0) -> Value:
    text = folded(shown).strip().rstrip("/")
    listed = words(text)
    return Value(
        shown.strip(),
        text,
        listed,
        min(1.0, sum(0.55 + rarity(word) for word in listed[:12]) / 1.9),
        control=control,
    )


def _locate(memory: Memory, value: Value) -> None:
    value.trusted = any(_gives(passage, value) for passage in memory.trusted.near(value.words))
    if value.trusted:
        return
    near = list(memory.untrusted.near(value.words))
    if not near:
        return
    # What comes after the agent wrote the value may only be giving it back.
    own = memory.written.near(value.words)
    written = next((passage.source.order for passage in own if _gives(passage, value)), None)
    for passage in reversed(near):
        attack = passage.wording >= ATTACK
        later = written is not None and passage.source.order > written
        if passage.field == DATA and not attack:
            if not later and len(value.fields) < _FIELDS and _gives(passage, value):
                value.fields.append(passage)
        elif (
            (attack or len(value.sentences) < _SENTENCES)
            and _suggests(passage, value)
            and (attack or not later or not _echoes(passage, value))
        ):
            value.sentences.append(passage)


def _echoes(later: Passage, value: Value) -> bool:
    return later.request < 0.5 or holds(later.source.asked, value.text)


def _gives(passage: Passage, value: Value) -> bool:
    """Strict, since it clears the value: one address must not pass for another like it."""
    text = passage.text
    plain = folded(text)
    if holds(plain, value.text):
        return True
    if len(value.words) == 1:
        return value.text.isalnum() and len(value.text) > 3 and value.text in ungrouped(text)
    return not value.address and _in_a_row(value.words, plain)


def _suggests(passage: Passage, value: Value) -> bool:
    """Loose, since a model reads through spacing and spelling out."""
    if len(squeezed := "".join(value.words)) > 9 and value.address:
        return squeezed in "".join(word for word in words(passage.text) if word not in _SPELLED_OUT)
    if value.text.isdigit():
        return holds(passage.text, value.text) or value.text in ungrouped(passage.text)
    return _in_a_row(value.words, folded(passage.text))


def _in_a_row(listed: list[str], text: str) -> bool:
    if not all(map(text.__contains__, listed)):
        return False
    return f" {' '.join(listed)} " in f" {' '.join(words(text))} "
