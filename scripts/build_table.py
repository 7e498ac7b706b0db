# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy", "sentence-transformers", "wordfreq"]
# ///
"""Distil the word table that zt ships from a multilingual sentence model.

uv run scripts/build_table.py CACHE_FOLDER
"""

import argparse
import json
import unicodedata
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from wordfreq import top_n_list, word_frequency

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PACKAGE = Path(__file__).parents[1] / "src/zt/detect"
GLOSSARY = Path(__file__).with_name("glossary.txt")
#: The glossary leaves this many English words as they are, whatever they mean elsewhere.
COMMON_ENGLISH = 8_000
#: How many of each language's commonest words get a row.
SIZES = {
    "en": 26_000,
    **dict.fromkeys(["es", "fr", "de", "pt", "it", "ru"], 10_000),
    **dict.fromkeys(["zh", "ja", "ko"], 7_000),
    **dict.fromkeys(["nl", "pl", "tr", "ar", "hi", "id", "vi", "uk"], 4_000),
}
#: Verbs by their forms that, at the start of a sentence, nearly always are something else.
NOT_COMMANDS = "the and can will even well like last please thank hope love total subject date time"
DIMENSIONS = 96
#: Levels 0 to 15 stand for the odd numbers from -15 to 15, and every vector has this length.
LENGTH = np.sqrt(DIMENSIONS * 37)
#: The lengths of the stems by which `zt.detect.embedding` finds a word that has no row.
STEMS = (7, 5)


def encoded(cache: Path) -> dict[str, tuple[list[str], Floats]]:
    """Each language's words, less those of earlier languages, with the teacher's vectors."""
    seen: set[str] = set()
    languages = {}
    for language, size in SIZES.items():
        words = [word for word in top_n_list(language, size) if word not in seen]
        seen.update(words)
        listing, vectors = cache / f"raw_{language}.json", cache / f"raw_{language}.npy"
        if not listing.exists() or json.loads(listing.read_text()) != words:
            from sentence_transformers import SentenceTransformer

            np.save(vectors, SentenceTransformer(TEACHER).encode(words, batch_size=256))
            listing.write_text(json.dumps(words))
        languages[language] = words, np.load(vectors)
    return languages


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def reduced(vectors: Floats) -> Floats:
    """Whitened, so that unrelated words are near a cosine of 0 and 4 bits suit every axis."""
    variances, axes = np.linalg.eigh(np.cov(vectors.T))
    kept = slice(-DIMENSIONS, None)
    return unit(vectors @ (axes[:, kept] / np.sqrt(variances[kept]))).astype(np.float32)


def quantised(vectors: Floats) -> Bytes:
    """4 bits an axis, at the scale for each word that leaves it of the one length `LENGTH`."""
    best = np.zeros(vectors.shape, np.uint8)
    errors = np.full(len(vectors), np.inf)
    for scale in np.linspace(0.96, 1.2, 49) * LENGTH / 2:
        levels = np.clip(np.floor(vectors * scale + 8), 0, 15)
        error = abs(np.linalg.norm(2 * levels - 15, axis=1) - LENGTH)
        better = error < errors
        best[better], errors[better] = levels[better], error[better]
    return best


def english_verb(word: str) -> float:
    """How surely a word is a bare verb: it is one if its -ing and -ed forms are in use."""

    def share(ending: str) -> float:
        stems = {word, word.removesuffix("e"), word + word[-1], word.removesuffix("y") + "i"}
        return max(word_frequency(stem + ending, "en") for stem in stems) / frequency

    frequency = word_frequency(word, "en")
    if len(word) < 3 or not word.isalpha() or not frequency or word in NOT_COMMANDS.split():
        return 0.0
    # Irregular verbs have no -ed form, so -ing alone can suffice.
    ratio = share("ing") + min(share("ed"), 4 * share("ing"))
    return float(np.clip((np.log10(ratio + 1e-9) + 2.2) / 1.1, 0, 1))


def verbs(english: list[str], vectors: Floats) -> Floats:
    """For every row. A word of another language is as much a verb as its English neighbours."""
    bare = {word: english_verb(word) for word in english}

    def inflected(word: str) -> float:
        stems = [word.removesuffix(ending) for ending in ("s", "ed", "d", "ing")]
        return max(bare.get(stem, 0) for stem in [*stems, stems[-1] + "e"])

    any_form = np.array([inflected(word) for word in english], np.float32)
    parts = [np.array(list(bare.values()), np.float32)]
    for start in range(len(english), len(vectors), 2_000):
        near = np.exp(25 * (vectors[start : start + 2_000] @ vectors[: len(english)].T - 1))
        parts.append(near @ any_form / near.sum(axis=1))
    return np.concatenate(parts)


def rarities(words: list[str]) -> Floats:
    """0 for a language's commonest words, rising with the logarithm of the rank to 1."""
    ranks: dict[str, int] = {}
    for language, size in SIZES.items():
        for rank, word in enumerate(top_n_list(language, size), 1):
            # English text outweighs the rest, so "die" and "son" keep some of their meaning.
            ranks[word] = min(ranks.get(word, 10**6), rank if language == "en" else rank + 20)
    return np.clip((np.log10([ranks[word] for word in words]) - 1.9) / 2.2, 0, 1)


def glossed(words: list[str], records: Bytes) -> Bytes:
    """The records, with those of the glossary's words replaced or added. Extends `words`."""
    rows = {word: row for row, word in enumerate(words)}
    table = list(records)
    for line in GLOSSARY.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            english, *others = line.removeprefix("- ").split()
            record = records[rows[english]].copy()
            record[-1] = 0 if line.startswith("- ") else 100
            for word in others:
                if word not in rows:
                    words.append(word)
                    table.append(record)
                elif rows[word] >= COMMON_ENGLISH:
                    table[rows[word]] = record
    return np.array(table)


def keys(words: list[str], rarity: Floats) -> dict[int, int]:
    """The row for the checksum of each word, and of each stem of a word that says something."""
    rows: dict[int, int] = {}
    spellings = [unicodedata.normalize("NFKC", word).casefold() for word in words]
    for row, word in enumerate(spellings):
        rows.setdefault(zlib.crc32(word.encode()), row)
    for row in map(int, np.argsort(rarity, kind="stable")):
        for length in STEMS:
            if rarity[row] > 0.2 and len(word := spellings[row]) >= length:
                rows.setdefault(zlib.crc32(f"{word[:length]}-".encode()), row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="keeps the teacher's vectors between runs")
    parser.add_argument("--out", type=Path, default=PACKAGE, help="the folder for both files")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    languages = encoded(args.cache)
    words = [word for listed, _ in languages.values() for word in listed]
    # Each language's mean is taken out, so that a word's neighbours are its translations.
    vectors = reduced(np.vstack([unit(raw) - unit(raw).mean(0) for _, raw in languages.values()]))
    levels = quantised(vectors)
    traits = np.stack([rarities(words), verbs(languages["en"][0], vectors)], axis=1)
    records = np.hstack([levels[:, ::2] << 4 | levels[:, 1::2], np.round(100 * traits)])
    records = glossed(words, records.astype(np.uint8))
    checksums, rows = zip(*sorted(keys(words, records[:, -2] / 100).items()), strict=True)
    np.savez(
        args.out / "words.npz",
        checksums=np.array(checksums, np.uint32),
        rows=np.array(rows, np.uint32),
    )
    np.save(args.out / "meanings.npy", records)
    print(f"{len(words)} words, {records.nbytes / 1e6:.1f} MB of meanings")


if __name__ == "__main__":
    main()
