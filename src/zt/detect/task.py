"""What the operator and the user asked for, in the forms that a step is compared with."""

import re
from itertools import islice
from typing import NamedTuple

from zt.detect.addresses import addresses, kind_of
from zt.detect.embedding import Floats, likeness, meanings, rarity, stacked, verb, words
from zt.detect.passages import delegates
from zt.text.characters import folded

#: However long a conversation grows, this many words and sentences from each end stand for it.
_WORDS = 200
_SENTENCES = 20
#: An agent's steps use much the same words.
_MATCHES_KEPT = 1_000
_CAPITALISED = re.compile(r"\b[A-ZÀ-ÞА-Я][a-zß-ÿа-я]{2,30}\b")
_IN_ANY_ADDRESS = frozenset({"www", "com", "org", "http", "https", "txt", "pdf", "example"})


class Topic(NamedTuple):
    #: A unit vector for each word that says something, and for each sentence.
    words: Floats
    sentences: Floats


class Task:
    def __init__(self) -> None:
        #: Whether it tells the agent to do what some other text says.
        self.delegates = False
        #: The words by which it points to that text, and those of them that are names.
        self.delegated_to: set[str] = set()
        self.delegated_names: set[str] = set()
        #: The kinds of address that it gives.
        self.address_kinds: set[str] = set()
        self._previous = "", set[str]()
        self._sentences: list[tuple[list[str], set[str]]] = []
        self._words: dict[str, None] = {}
        self._topic: Topic | None = None
        self._matches: dict[str, float] = {}

    def add(self, text: str, listed: list[str]) -> None:
        keys = {word for word in listed if rarity(word) > 0.4} - _IN_ANY_ADDRESS
        if delegates(listed):
            self.delegates = True
            # "Priya left a note. Do what it says."
            self.delegated_to |= keys | self._previous[1]
            for name in map(str.lower, _CAPITALISED.findall(f"{self._previous[0]} {text}")):
                if name in self.delegated_to and verb(name) < 0.7:
                    self.delegated_names.add(name)
        # Two addresses share "www" or a mail provider without sharing a subject.
        subject = folded(text)
        for address in addresses(subject):
            self.address_kinds.add(kind_of(address))
            subject = subject.replace(address, " ")
        listed = words(subject)
        self._previous = text, keys
        self._sentences.append((listed, keys))
        if len(self._sentences) > 2 * _SENTENCES:
            del self._sentences[_SENTENCES]
        self._words.update(dict.fromkeys(filter(rarity, listed)))
        self._topic = None
        self._matches.clear()

    def says(self, word: str, about: set[str]) -> bool:
        """Whether one sentence has `word` and some telling word of `about`."""
        return any(
            word in listed and not keys.isdisjoint(about) for listed, keys in self._sentences
        )

    def matches(self, listed: list[str]) -> list[float]:
        """How well each word matches the best of the task's. A number matches only itself."""
        known = self._matches
        if len(known) > _MATCHES_KEPT:
            known.clear()
        if new := [word for word in listed if word not in known and not word.isdigit()]:
            best = likeness((meanings(new).vectors @ self.topic.words.T).max(axis=1))
            known.update(zip(new, best.tolist(), strict=True))
        return [known.get(word, float(word in self._words)) for word in listed]

    @property
    def topic(self) -> Topic:
        if self._topic is None:
            ends = (*islice(self._words, _WORDS), *islice(reversed(self._words), _WORDS))
            each_word, _ = stacked([list(dict.fromkeys(ends))])
            said, starts = stacked([listed for listed, _ in self._sentences] or [[]])
            self._topic = Topic(each_word.vectors, said.centres(starts))
        return self._topic
