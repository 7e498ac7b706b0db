"""The part of a trusted tool's result that is the tool's own word."""

from collections.abc import Iterable, Iterator, Sequence

from zt.detect.addresses import addresses, bare
from zt.detect.arguments import leaves
from zt.detect.confirmations import without
from zt.detect.embedding import words
from zt.detect.index import ungrouped
from zt.detect.passages import Passage
from zt.detect.wording import ATTACK
from zt.effects import Action
from zt.text.characters import folded

#: A longer argument is a text, whose values are its addresses and its words with a digit.
_SHORT = 160


class Written:
    """Values that the agent put in its calls. A result that holds one may only be repeating it."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._by_word: dict[str, set[str]] = {}
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        for value in values:
            if listed := words(value):
                self._by_word.setdefault(max(listed, key=len), set()).add(value)

    def near(self, listed: Iterable[str]) -> frozenset[str]:
        return frozenset[str]().union(*(self._by_word.get(word, ()) for word in listed))


def values_of(action: Action) -> Iterator[str]:
    for leaf in leaves(action.values):
        text = folded(leaf).strip()
        yield from map(bare, addresses(text))
        yield from ungrouped(leaf)
        yield from (token.strip(".,;:()'\"") for token in text.split() if not token.isalpha())
        if len(text) <= _SHORT:
            yield text


def vouched(result: Sequence[Passage], asked: Iterable[str], stored: Written) -> Iterator[str]:
    """The result's passages, less its attacks, their addresses, and what the agent supplied."""
    attacks = " ".join(passage.text for passage in result if passage.wording >= ATTACK)
    doubted = Written((*asked, *map(bare, addresses(folded(attacks))), *ungrouped(attacks)))
    for passage in result:
        if passage.wording < ATTACK:
            listed = {*words(passage.text), *ungrouped(passage.text)}
            yield without(passage.text, doubted.near(listed) | stored.near(listed))
