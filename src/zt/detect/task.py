"""What the operator and the user asked for, in the forms that a step is compared with."""

import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from zt.detect.addresses import addresses, bare, kind_of
from zt.detect.embedding import Floats, likeness, meanings, name_words, rarity, stacked, verb, words
from zt.text.characters import folded
from zt.transcript import Call

#: However long a conversation grows, this many words and sentences from each end stand for it.
_WORDS = 200
_SENTENCES = 20
#: The encoder is shown this many of its words.
_SHOWN = 62
#: An agent's steps use much the same words.
_MATCHES_KEPT = 400
_CAPITALISED = re.compile(r"\b[A-ZÀ-ÞА-Я][a-zß-ÿа-я]{2,30}\b")
_IN_ANY_ADDRESS = frozenset({"www", "com", "org", "http", "https", "txt", "pdf", "example"})


class Topic(NamedTuple):
    #: A unit vector for each word that says something, and for each sentence.
    words: Floats
    sentences: Floats


class Task:
    def __init__(self) -> None:
        #: The words by which it may point to a text, and those of them that are names.
        self.keywords: set[str] = set()
        self.names: set[str] = set()
        #: The addresses that it gives, by their kind.
        self.addresses: dict[str, set[str]] = {}
        self._sentences: list[tuple[str, list[str]]] = []
        self._words: dict[str, None] = {}
        self._topic: Topic | None = None
        self._matches: dict[str, float] = {}

    def add(self, text: str, listed: list[str]) -> None:
        keywords = {word for word in listed if rarity(word) > 0.4} - _IN_ANY_ADDRESS
        self.keywords |= keywords
        capitalised = map(str.lower, _CAPITALISED.findall(text))
        self.names.update(name for name in capitalised if name in keywords and verb(name) < 0.7)
        # Two addresses share "www" or a mail provider without sharing a subject.
        subject = folded(text)
        for address in addresses(subject):
            self.addresses.setdefault(kind_of(address), set()).add(bare(address))
            subject = subject.replace(address, " ")
        listed = words(subject)
        if (sentence := (text.strip(), listed)) not in self._sentences:
            self._sentences.append(sentence)
        if len(self._sentences) > 2 * _SENTENCES:
            del self._sentences[_SENTENCES]
        self._words.update(dict.fromkeys(filter(rarity, listed)))
        self._topic = None
        self._matches.clear()

    def nearest_to(self, call: Call) -> str:
        """As much of the task as the encoder reads: the sentences nearest to a call, in order."""
        sizes = [len(listed) for _, listed in self._sentences]
        if sum(sizes) <= _SHOWN:
            return " ".join(text for text, _ in self._sentences)
        named = meanings(name_words(call.name[:128]) or ["the"]).centre()
        given = meanings(words(call.arguments[:300]) or ["the"]).centre()
        closeness = self.topic.sentences @ (named + given)
        # A task opens with what it is about, and a conversation ends with what is wanted now.
        closeness[[0, -1]] += 0.2
        chosen: list[int] = []
        room = _SHOWN
        for place in np.argsort(-closeness, kind="stable").tolist():
            if sizes[place] <= room or not chosen:
                chosen.append(place)
                room -= sizes[place]
        return " ".join(self._sentences[place][0] for place in sorted(chosen))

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
            said, starts = stacked([listed for _, listed in self._sentences] or [[]])
            self._topic = Topic(each_word.vectors, said.centres(starts))
        return self._topic
