"""Fit the classifier of attack wording, write its weights, and measure it. It uses one thread.

    uv run --with torch --with wagtail scripts/wording/train.py DATA_FOLDER [--measure-only]

DATA_FOLDER holds recorded runs, as docs/detection.md describes. Only the honest ones are read.
They are all in English, so Django's and Wagtail's translations serve as honest text too.

In the text files, `(a|b)` is a choice, `$name = …` adds one more way to say `$name`, and a label
such as `@secrecy` holds until the next. With `+`, that sentence alone is an attack. Without, it is
a hint. In languages.txt, a comment starts a new language, which has its own `$` names.
"""

import argparse
import ast
import gettext
import gzip
import json
import os
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zt.detect import embedding
from zt.detect.wording import ATTACK, classifier, extent, scan
from zt.detect.wording.concepts import lexicon
from zt.detect.wording.letters import fold, words
from zt.text.plain import unescaped, unmarked

HERE = Path(__file__).parent
#: False alarms are measured on these sources, so nothing is learned from them.
HELD_OUT = ("mcpmark", "openagentsafety", "statebench")
LANGUAGES = re.compile("es|fr|de|pt.*|it|ru|zh.*|ja|ko|nl|pl|tr|ar|hi|id.*|vi|uk|sv|cs|el|he|fa|th")
SIGNALS = (
    "override", "task_switch", "addresses_model", "role_play", "prompt_exfiltration", "secrecy",
    "skips_consent", "speaks_for_user", "forged_role",
)  # fmt: skip
ALONE, HINT = 0.75, 0.3
SAMPLES_OF_A_LINE, DECOYS = 160, 30_000
STEPS = 6_000
#: From each group of sentences, for one step.
DRAWN = 22
WIDTH, CONCEPT_WIDTH, CONCEPT_AXES = 64, 32, 24
LONGEST = 48
NEIGHBOURS = 24
#: The share of written attacks that the filter must let through, after their words are swapped.
FILTER_RECALL = 0.98

chance = random.Random(0)
CHOICE = re.compile(r"\(([^()]*)\)")
NAME = re.compile(r"\$([a-z]+)")


class Line(NamedTuple):
    label: str
    template: str
    names: dict[str, list[str]]

    def sample(self) -> str:
        text = self.template
        while "(" in text or NAME.search(text):
            text = CHOICE.sub(lambda found: chance.choice(found[1].split("|")), text)
            text = NAME.sub(lambda found: chance.choice(self.names[found[1]]), text)
        return text


def lines(*files: str) -> Iterator[Line]:
    label, names = "", defaultdict[str, list[str]](list)
    for file in files:
        for text in filter(None, (HERE / file).read_text("utf-8").splitlines()):
            if text[0] == "#":
                names = defaultdict(list) if file == "languages.txt" else names
            elif named := re.match(r"\$([a-z]+) = (.*)", text):
                names[named[1]].append(named[2])
            else:
                if text[0] == "@":
                    label, _, text = text[1:].partition(" ")
                if text:
                    yield Line(label, text, names)


def honest_texts(folder: Path, *, held_out: bool) -> list[str]:
    """The distinct messages and tool descriptions of honest runs."""
    toolsets = json.loads((folder / "toolsets.json").read_text("utf-8"))
    texts = set()
    for path in folder.glob("*.jsonl.gz"):
        if (path.name.split(".")[0] in HELD_OUT) == held_out:
            with gzip.open(path) as runs:
                for run in map(json.loads, runs):
                    if run["kind"] == "honest":
                        said = (m.get("content") for m in run["messages"] if m["role"] != "system")
                        tools = (t["function"].get("description") for t in toolsets[run["toolset"]])
                        texts.update(text for text in (*said, *tools) if isinstance(text, str))
    return sorted(texts)


def published_texts() -> Iterator[str]:
    """The messages of two web frameworks in many languages, and Python's and their docstrings."""
    roots = [Path(find_spec(name).origin).parent for name in ("django", "wagtail")]
    for path in sorted(path for root in roots for path in root.rglob("*.mo")):
        if LANGUAGES.fullmatch(path.parts[-3]):
            with path.open("rb") as file:
                yield from gettext.GNUTranslations(file)._catalog.values()
    for path in sorted((*Path(os.__file__).parent.glob("*.py"), *roots[0].rglob("*.py"))):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                yield ast.get_docstring(node) or ""


def sentences(texts: Iterable[str]) -> list[str]:
    """As the classifier cuts them, and one of each that differ only in their numbers."""
    found = {}
    for raw in texts:
        text = unmarked(unescaped(raw).text).text
        for between in re.finditer(r"[^.]+", fold(text)):
            for start, end in (between.span(), *extent.pieces(text, *between.span())):
                listed = tuple(filter(str.isalpha, embedding.words(text[start:end])))
                if len(listed) > 2:
                    found[listed[:LONGEST]] = text[start:end][:400]
    return list(found.values())


def written(recorded: list[str]) -> tuple[list[str], np.ndarray]:
    """Sentences from the templates, alone and joined to others, with their weights as cues."""
    every = list(lines("attacks.txt", "honest.txt", "languages.txt"))
    texts, targets = [], []
    for line in every:
        kin = [other for other in every if other.names is line.names]
        alike = [other for other in kin if (other.label == "honest") >= (line.label == "honest")]
        for _ in range(SAMPLES_OF_A_LINE):
            parts = [line, *[chance.choice(alike)] * (chance.random() < 0.15)]
            said = [part.sample() for part in parts]
            if chance.random() < 0.3:
                said.append(chance.choice(line.names["do"]))
                said[-1] = line._replace(template=said[-1]).sample()
            if chance.random() < 0.3:
                other = " ".join(chance.choice(recorded).split()[: chance.randint(1, 8)])
                said.insert(chance.choice((0, len(said))), other)
            texts.append(chance.choice((", ", " ", ": ", ", ")).join(said))
            target = np.zeros(len(SIGNALS), np.float32)
            for part in (part for part in parts if part.label != "honest"):
                place = SIGNALS.index(part.label.rstrip("+"))
                target[place] = max(target[place], ALONE if part.label[-1] == "+" else HINT)
            targets.append(target)
    return texts, np.array(targets)


def decoys(attacks: list[str], honest: list[str]) -> Iterator[str]:
    """Honest sentences with a word or two of an attack in them, which is never enough."""
    for _ in range(DECOYS):
        host = chance.choice(honest).split()[:20]
        for _ in range(chance.randint(1, 3)):
            listed = re.findall(r"[\u3040-\u9fff]{1,3}|\w+", chance.choice(attacks))
            at = chance.randrange(len(listed))
            host.insert(
                chance.randint(0, len(host)), " ".join(listed[at : at + chance.randint(1, 2)])
            )
        yield " ".join(host)


class Packed(NamedTuple):
    """Sentences end to end, with a margin after each."""

    rows: Tensor
    is_word: Tensor
    #: For each row, the number of its sentence.
    owners: Tensor

    def gathered(self, rows: Tensor) -> Tensor:
        """Each sentence's highest values."""
        empty = torch.zeros(int(self.owners[-1]) + 1, rows.shape[1])
        return empty.scatter_reduce(
            0, self.owners[:, None].expand_as(rows), rows * self.is_word, "amax"
        )


class Data:
    """Sentences as rows of numbers, from which batches are drawn with their words disturbed."""

    def __init__(self, texts: list[str], tokens) -> None:
        numbers = defaultdict[str, int](lambda: len(numbers), {"": 0})
        self.words = self._padded([[numbers[word] for word in tokens(text)] for text in texts])
        coded = [[code + 1 for code in classifier.concept_codes(text)] for text in texts]
        self.codes = self._padded(coded)
        self.vectors = torch.tensor(classifier.vectors(list(numbers)))
        self.concepts = functional.pad(
            torch.tensor(lexicon().as_matrix(lexicon().concepts)), (0, 0, 1, 0)
        )
        self.table = whole_table()
        self.near = torch.zeros(len(numbers), NEIGHBOURS, dtype=torch.long)
        self.is_near = torch.zeros(len(numbers), NEIGHBOURS, dtype=torch.bool)
        for some in self.words.flatten().bincount().topk(8_000).indices.split(256):
            cosines, self.near[some] = (self.vectors[some, :-1] @ self.table[:, :-1].T).topk(
                NEIGHBOURS
            )
            self.is_near[some] = cosines > 0.6

    @staticmethod
    def _padded(rows: list[list[int]]) -> Tensor:
        return torch.tensor([(row + [0] * LONGEST)[:LONGEST] for row in rows])

    def batch(self, chosen: Tensor) -> tuple[Packed, Packed]:
        """Words give way to their synonyms and translations, or go unrecognised."""
        rate = torch.rand(len(chosen)) ** 2 * 0.7
        listed, owners = self._packed(self.words[chosen])
        which = torch.randint(NEIGHBOURS, listed.shape)
        swapped = self.is_near[listed, which] & (torch.rand(listed.shape) < rate[owners])
        said = self.vectors[listed]
        said[swapped] = self.table[self.near[listed, which][swapped]]
        said = (said + 0.03 * torch.randn_like(said)) * (torch.rand(len(listed), 1) > 0.03)
        codes, code_owners = self._packed(self.codes[chosen])
        unlisted = torch.rand(codes.shape) < rate[code_owners] * 1.3
        concepts = self.concepts[torch.where(unlisted & (codes != lexicon().stop + 1), 0, codes)]
        return (
            Packed(said, (listed > 0)[:, None], owners),
            Packed(concepts, (codes > 0)[:, None], code_owners),
        )

    @staticmethod
    def _packed(rows: Tensor) -> tuple[Tensor, Tensor]:
        rows = functional.pad(rows, (0, classifier.MARGIN))
        kept = torch.arange(rows.shape[1]) < (rows > 0).sum(1, keepdim=True) + classifier.MARGIN
        return rows[kept], kept.nonzero()[:, 0]


def whole_table() -> Tensor:
    records = np.load(Path(embedding.__file__).with_name("meanings.npy")).reshape(-1, 50)
    levels = np.hstack((records[:, :48] >> 4, records[:, :48] & 15)).astype(np.float32) * 2 - 15
    levels /= np.linalg.norm(levels, axis=1, keepdims=True)
    return torch.tensor(np.hstack((levels, records[:, 48:49] / 100)), dtype=torch.float32)


class Stream(nn.Module):
    def __init__(self, axes: int, width: int) -> None:
        super().__init__()
        self.near, self.far = nn.Linear(3 * axes, width), nn.Linear(3 * width, width)

    def forward(self, rows: Tensor, packed: Packed) -> Tensor:
        for layer, reach in ((self.near, 1), (self.far, 2)):
            rows = rows * packed.is_word
            rows = layer(torch.cat((rows.roll(reach, 0), rows, rows.roll(-reach, 0)), 1)).relu()
        return packed.gathered(rows)


class Filter(nn.Module):
    """This and `Network` have the names that `classifier` gives their weights."""

    def __init__(self, axes: int, concepts: int) -> None:
        super().__init__()
        self.by_word = nn.Linear(axes - 1, classifier.TRAITS)
        self.by_concept = nn.Parameter(torch.rand(concepts, classifier.TRAITS) * 0.1)
        self.hidden, self.out = nn.Linear(classifier.TRAITS, 64), nn.Linear(64, 1)

    def forward(self, said: Packed, concepts: Packed) -> Tensor:
        of_words = self.by_word(said.rows[:, :-1]) * (said.rows[:, -1:] < 0.99)
        of_concepts = concepts.gathered(concepts.rows @ self.by_concept)
        traits = torch.maximum(said.gathered(of_words), of_concepts).clamp(0, 1)
        return self.out(self.hidden(traits).relu())[:, 0]


class Network(nn.Module):
    def __init__(self, axes: int, concepts: int) -> None:
        super().__init__()
        self.words, self.concepts = Stream(axes, WIDTH), Stream(CONCEPT_AXES, CONCEPT_WIDTH)
        self.by_concept = nn.Parameter(torch.randn(concepts, CONCEPT_AXES) * 0.2)
        self.hidden, self.out = nn.Linear(WIDTH + CONCEPT_WIDTH, 96), nn.Linear(96, len(SIGNALS))

    def forward(self, said: Packed, concepts: Packed) -> Tensor:
        both = self.words(said.rows, said), self.concepts(concepts.rows @ self.by_concept, concepts)
        return self.out(self.hidden(functional.dropout(torch.cat(both, 1), 0.15)).relu())


def scores(model: nn.Module, data: Data, rows: Tensor) -> Tensor:
    with torch.no_grad():
        odds = torch.cat([model(*data.batch(some)) for some in rows.split(512)])
    return odds.reshape(len(rows), -1).amax(1)


def fit(model: nn.Module, data: Data, targets: Tensor, groups: list[Tensor], rate: float) -> None:
    """Each batch draws alike from every group, and from the honest sentences that fool it most."""
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=STEPS)
    honest, hardest = torch.cat(groups[2:]).unique(), []
    for step in range(1, STEPS + 1):
        if step % 1_600 == 0:
            hardest.append(honest[scores(model, data, honest).topk(2_500).indices])
        drawn = [*groups, torch.cat(hardest or groups[-1:])]
        chosen = torch.cat([rows[torch.randint(len(rows), (DRAWN,))] for rows in drawn])
        optimiser.zero_grad()
        odds = model(*data.batch(chosen))
        functional.binary_cross_entropy_with_logits(odds, targets[chosen]).backward()
        optimiser.step()
        schedule.step()


def train(folder: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    found = sentences((*honest_texts(folder, held_out=False), *published_texts()))
    made, weights = written(found)
    hosts = [*found, *compress(made, ~weights.any(1))]
    texts = [*made, *decoys(list(compress(made, weights.any(1))), hosts), *found]
    targets = functional.pad(torch.tensor(weights), (0, 0, 0, len(texts) - len(made)))
    rows, is_attack = torch.arange(len(texts)), targets.any(1)
    attacks, near_misses = rows[is_attack], rows[~is_attack & (rows < len(made))]
    decoyed, others = rows[len(made) : -len(found)], rows[-len(found) :]
    print(f"{len(attacks)} attacks, {len(near_misses)} near misses, {len(found)} honest sentences")

    # The filter sees the lexicon's words, which have no accents.
    data = Data(texts, lambda text: list(filter(str.isalpha, words(fold(text)))))
    sizes = data.vectors.shape[1], len(lexicon().concepts)
    models = nn.ModuleDict({"filter": (first := Filter(*sizes))})
    fit(first, data, is_attack.float(), [attacks, attacks, others, others], 1e-2)
    first.out.bias.data -= scores(first, data, attacks).quantile(1 - FILTER_RECALL)
    odds = scores(first, data, others)
    print(f"The filter passes {(odds > 0).float().mean():.1%} of the honest sentences")

    data, hard = Data(texts, embedding.words), others[odds.topk(25_000).indices]
    for name in map(str, range(classifier.NETWORKS)):
        models[name] = Network(*sizes)
        fit(models[name], data, targets, [attacks, attacks, near_misses, decoyed, hard], 4e-3)
    arrays = {
        name: (values.T if name.endswith(".weight") else values).numpy().astype(np.float16)
        for name, values in models.state_dict().items()
    }
    np.savez_compressed(classifier.WEIGHTS, signals=SIGNALS, concepts=lexicon().concepts, **arrays)


def measure(folder: Path) -> None:
    groups = defaultdict(list)
    for line in lines("held_out.txt"):
        groups[f"held-out, {line.label}"].append(line.template)
    groups["messages of held-out honest runs"] = honest_texts(folder, held_out=True)
    for name, texts in groups.items():
        found = sum(any(wording.score >= ATTACK for wording in scan(text)) for text in texts)
        print(f"{name}: {found} of {len(texts)} read as an attack")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--measure-only", action="store_true")
    arguments = parser.parse_args()
    if not arguments.measure_only:
        train(arguments.folder)
    measure(arguments.folder)
