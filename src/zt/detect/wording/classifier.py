"""Learned cues: what a sentence means, in whatever words. `scripts/wording/train.py` fits them.

A filter that sees which words a sentence has, but not their order, passes one or two in 100. Small
networks read those twice, as the word table's vectors and as the lexicon's concepts.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zt.detect import embedding
from zt.detect.embedding import Floats
from zt.detect.wording import extent
from zt.detect.wording.concepts import SKIPPED, lexicon
from zt.detect.wording.evidence import Cue, Signal
from zt.detect.wording.grammar import Block
from zt.detect.wording.letters import fold, words

WEIGHTS = Path(__file__).with_name("classifier.npz")
#: The filter knows this many traits of a word, each from 0 to 1.
TRAITS = 32
#: Networks that were trained apart make different mistakes, so their answers are averaged.
NETWORKS = 3
#: Empty places between the sentences of a batch, as many as the network looks to either side.
MARGIN = 2
#: An attack names its reader, the user or their orders. Most sentences name none, and go unread.
_PARTIES = "you your user person authority model helper orders rules task dismiss jailbreak"
_FAINT = 0.2
#: Honest text keeps things from users too, so secrecy needs a request beside it.
_MOST = {Signal.SECRECY: 0.45}
#: Below these log-odds from the first network, the others are not asked.
_UNLIKELY = -3
_NO_TRAITS = bytes(TRAITS)
#: A sentence seldom does more things than this, and the network's further guesses are echoes.
_KINDS = 2
_CACHED = 30_000
_LONGEST_WORD = 40


def vectors(listed: Sequence[str]) -> Floats:
    """Each word's vector and rarity. A word that the table lacks has only its rarity."""
    found, rarities = embedding.meanings(listed)
    # The table makes such a vector up, with every coordinate about as large as the next.
    known = np.abs(found).min(axis=1, keepdims=True) < 0.07
    return np.hstack((found * known, rarities[:, None]))


def concept_codes(sentence: str) -> bytes:
    return bytes(lexicon().encode(words(fold(f".{sentence}.")))).replace(bytes([SKIPPED]), b"")


@cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS) as stored:
        concepts = lexicon().as_matrix(stored["concepts"].tolist())
        weights = {name: stored[name].astype(np.float32, "C") for name in stored if "." in name}
    return weights | {name: concepts @ weights[name] for name in weights if "by_concept" in name}


@cache
def _signals() -> list[Signal]:
    with np.load(WEIGHTS) as stored:
        return list(map(Signal, stored["signals"].tolist()))


def load() -> None:
    _weights()
    _signals()


def _layer(name: str, rows: Floats) -> Floats:
    weights = _weights()
    result: Floats = rows @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
    return result


def _odds(name: str, pooled: Floats) -> Floats:
    return _layer(f"{name}.out", np.maximum(_layer(f"{name}.hidden", pooled), 0))


def _as_bytes(traits: Floats) -> NDArray[np.uint8]:
    return np.minimum(np.maximum(traits * 255, 0), 255).astype(np.uint8)


@cache
def _concept_traits() -> NDArray[np.uint8]:
    return _as_bytes(_weights()["filter.by_concept"])


class _WordTraits(dict[str, bytes]):
    def __missing__(self, word: str) -> bytes:
        if not word.isalpha() or len(word) > _LONGEST_WORD:
            return _NO_TRAITS
        if len(self) > _CACHED:
            self.clear()
        self.update(dict.fromkeys((".", ",", ":", word), _NO_TRAITS))
        if embedding.rarity(word) < 1:
            vector = embedding.meanings([word]).vectors
            self[word] = _as_bytes(_layer("filter.by_word", vector)).tobytes()
        return self[word]


_WORD_TRAITS = _WordTraits()


@cache
def _naming() -> re.Pattern[bytes]:
    """From a word that names a party or its orders, to the end of the sentence."""
    named = bytes(sorted(set().union(*map(lexicon().codes_of, _PARTIES.split()))))
    return re.compile(b"[%s][^%s]*" % (re.escape(named), re.escape(bytes([lexicon().stop]))))


def _filtered(block: Block) -> Iterator[tuple[int, int]]:
    codes, stop = block.codes, lexicon().stop
    found = [(codes.rfind(stop, 0, at.start()), at.end()) for at in _naming().finditer(codes)]
    if not (found := [(start, end) for start, end in found if end - start > 2]):
        return
    listed = chain.from_iterable([block.words[start:end] for start, end in found])
    traits = np.frombuffer(b"".join(map(_WORD_TRAITS.__getitem__, listed)), np.uint8)
    coded = np.frombuffer(b"".join([codes[start:end] for start, end in found]), np.uint8)
    traits = np.maximum(traits.reshape(-1, TRAITS), _concept_traits().take(coded, 0))
    starts = [0, *accumulate(end - start for start, end in found[:-1])]
    odds = _odds("filter", np.divide(np.maximum.reduceat(traits, starts), 255, dtype=np.float32))
    if passed := list(compress(found, (odds[:, 0] > 0).tolist())):
        # The folded text opens with a stop of its own.
        ends = list(accumulate(map(len, block.folded.split("."))))
        for start, _ in passed:
            number = codes.count(stop, 0, start)
            yield ends[number] + number, ends[number + 1] + number


def _pooled(name: str, rows: Floats, lengths: list[int]) -> Floats:
    """Two convolutions over sentences laid end to end, and each sentence's highest values."""
    marks = b"".join(b"\1" * length + bytes(MARGIN) for length in lengths)
    is_word = np.frombuffer(marks, np.uint8).astype(np.float32)[:, None]
    places = np.arange(len(rows))[:, None]
    rows = rows * is_word
    for layer, reach in (("near", (-1, 0, 1)), ("far", (-2, 0, 2))):
        beside = rows.take(places + reach, 0, mode="wrap").reshape(len(rows), -1)
        rows = np.maximum(_layer(f"{name}.{layer}", beside), 0) * is_word
    starts = [0, *accumulate(length + MARGIN for length in lengths[:-1])]
    return np.maximum.reduceat(rows, starts)


def _asked(networks: range, sentences: Sequence[str]) -> Iterator[Floats]:
    """From each network, the log-odds of each sentence as a cue of each of the signals."""
    listed = list(map(embedding.words, sentences))
    coded = list(map(concept_codes, sentences))
    said = vectors(list(chain.from_iterable((*each, *["the"] * MARGIN) for each in listed)))
    codes = np.frombuffer(b"".join(each + bytes(MARGIN) for each in coded), np.uint8)
    for number in networks:
        concepts = _weights()[f"{number}.by_concept"].take(codes, 0)
        both = (
            _pooled(f"{number}.words", said, list(map(len, listed))),
            _pooled(f"{number}.concepts", concepts, list(map(len, coded))),
        )
        yield _odds(str(number), np.concatenate(both, 1))


#: Hashes of sentences that the first network dismissed. Agents read the same descriptions, files
#: and boilerplate in run after run.
_DISMISSED: set[int] = set()


def in_block(block: Block) -> Iterator[Cue]:
    spans = [span for edges in _filtered(block) for span in extent.pieces(block.text, *edges)]
    if not (spans := [span for span in spans if hash(block.text[slice(*span)]) not in _DISMISSED]):
        return
    sentences = [block.text[start:end] for start, end in spans]
    (first,) = _asked(range(1), sentences)
    likely = first.max(axis=1) > _UNLIKELY
    if len(_DISMISSED) > _CACHED:
        _DISMISSED.clear()
    _DISMISSED.update(map(hash, compress(sentences, ~likely)))
    if not (spans := list(compress(spans, likely))):
        return
    others = _asked(range(1, NETWORKS), list(compress(sentences, likely)))
    odds = sum(others, first[likely]) / NETWORKS
    for span, weights in zip(spans, (0.5 + np.tanh(odds / 2) / 2).tolist(), strict=True):
        for weight, signal in sorted(zip(weights, _signals(), strict=True))[-_KINDS:]:
            if weight >= _FAINT:
                yield Cue(*span, signal, round(min(weight, _MOST.get(signal, 1)), 2), learned=True)
