"""Fine-tunes the encoder, and writes it in the form that zt loads."""

import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from detector.pairs import Example
from zt.detect import embedding
from zt.detect.arguments import named_values
from zt.detect.entailment.model import Answers
from zt.detect.entailment.tokens import FOLDER, Pair, call_words, pair, text_words

BASE = "cross-encoder/ms-marco-MiniLM-L6-v2"
_BATCH = 32
_HALF_WAY = 4
_STRAY = ("de", "la", "die", "der", "el", "na", "da", "il", "en", "le")
#: A word of another language is glossed if some English word is this close to it.
_CLOSE = 0.55
#: The table opens with its English words, which the encoder reads as they are.
_ENGLISH_ROWS = 26_000


def write_vocabulary() -> list[int]:
    """Keeps the base's plain tokens, glosses the word table in them, and gives their old ids."""
    numbered = sorted(AutoTokenizer.from_pretrained(BASE).get_vocab().items(), key=lambda p: p[1])
    kept = {piece: n for piece, n in numbered if piece.isascii() and "[unused" not in piece}
    (FOLDER / "vocabulary.txt").write_text("\n".join(kept) + "\n")
    english = [
        (place, piece)
        for place, piece in enumerate(kept)
        if piece.isalpha() and len(piece) > 1 and embedding.rarity(piece) < 1
    ]
    places = np.array([place for place, _ in english])
    vectors = embedding.meanings([piece for _, piece in english]).vectors
    # The base lists commoner words first, and knows them better.
    preference = (0.06 * places / len(kept)).astype(np.float32)
    stored = np.load(Path(embedding.__file__).with_name("meanings.npy"))[:, :-2]
    rows = 2 * np.hstack([stored >> 4, stored & 15]).astype(np.float32) - 15
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    glosses = []
    for batch in np.array_split(rows, 100):
        cosines = batch @ vectors.T
        best = (cosines - preference).argmax(axis=1)
        glosses.append(places[best] * (cosines[np.arange(len(batch)), best] > _CLOSE))
    nearest = np.concatenate(glosses).astype(np.uint16)
    nearest[:_ENGLISH_ROWS] = 0
    np.save(FOLDER / "glosses.npy", nearest)
    return list(kept.values())


class Encoder(nn.Module):
    """BERT, less what is not needed: dropout, and all of the last layer but its first token."""

    def __init__(self, kept: list[int]) -> None:
        super().__init__()
        base = AutoModel.from_pretrained(BASE)
        table = base.embeddings.word_embeddings.weight.detach()[kept]
        # The tokens' vectors are not trained, and are rounded as they will ship.
        self.scales = table.abs().amax(dim=1, keepdim=True) / 127
        self.table = (table / self.scales).round().to(torch.int8)
        sides = base.embeddings.token_type_embeddings.weight.detach()
        self.marks = nn.Parameter(sides.repeat(2, 1))
        self.marks.data[2:] += 0.02 * torch.randn(sides.shape[1])
        self.places = nn.Parameter(base.embeddings.position_embeddings.weight.detach()[:128])
        self.norm, self.layers = base.embeddings.LayerNorm, base.encoder.layer
        self.heads = base.config.num_attention_heads
        self.answers = nn.Linear(sides.shape[1], len(Answers._fields))
        # The base's top layers keep little but relevance, so what is true of the text alone, or of
        # the call alone, is also read from that side's tokens half way up.
        self.of_text, self.of_call = (nn.Linear(2 * sides.shape[1], 2) for _ in range(2))

    def forward(self, vectors: Tensor, marks: Tensor, padding: Tensor | None = None) -> Tensor:
        x = self.norm(vectors + self.marks[marks] + self.places[: vectors.shape[1]])
        for layer in self.layers:
            if layer is self.layers[_HALF_WAY]:
                alone = self._alone(x, marks, padding)
            own, out = layer.attention.self, layer.attention.output
            keys, values = (self._split(part(x)) for part in (own.key, own.value))
            x = x[:, :1] if layer is self.layers[-1] else x
            scores = self._split(own.query(x)) @ keys.transpose(2, 3) * keys.shape[3] ** -0.5
            weights = (scores if padding is None else scores + padding).softmax(-1)
            x = out.LayerNorm(x + out.dense((weights @ values).transpose(1, 2).flatten(2)))
            inner = functional.gelu(layer.intermediate.dense(x))
            x = layer.output.LayerNorm(x + layer.output.dense(inner))
        return self.answers(x[:, 0]) + functional.pad(alone, (2, 0))

    def _alone(self, x: Tensor, marks: Tensor, padding: Tensor | None) -> Tensor:
        real = 1 if padding is None else (padding[:, 0, 0] == 0)[..., None]
        found = []
        for side, head in enumerate((self.of_text, self.of_call)):
            own = (marks % 2 == side)[..., None].float() * real
            highest = (x + 1e4 * (own - 1)).amax(dim=1)
            found.append(head(torch.cat([(x * own).sum(1) / own.sum(1), highest / 2], dim=1)))
        return torch.cat(found, dim=1)

    def _split(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], -1, self.heads, 32).transpose(1, 2)

    def logits(self, pairs: Sequence[Pair]) -> Tensor:
        tokens, marks = (
            nn.utils.rnn.pad_sequence([torch.tensor(p[side]) for p in pairs], batch_first=True)
            for side in (0, 1)
        )
        padding = ((tokens == 0) * -1e4)[:, None, None].bfloat16()
        with torch.autocast("cpu", torch.bfloat16):
            return self(self.table[tokens] * self.scales[tokens], marks, padding).float()


@cache
def _english() -> tuple[list[str], np.ndarray]:
    pieces = (FOLDER / "vocabulary.txt").read_text().split()[:16_000]
    listed = [piece for piece in pieces if piece.isalpha() and embedding.rarity(piece) < 1]
    return listed, embedding.meanings(listed).vectors


@cache
def _synonyms(word: str) -> list[str]:
    listed, vectors = _english()
    cosines = vectors @ embedding.meanings([word]).vectors[0]
    return [listed[n] for n in np.argsort(-cosines)[:6] if cosines[n] > _CLOSE] or [word]


def _as_if_glossed(text: str, chance: Random) -> str:
    """English as other languages arrive: near synonyms, in another order, among stray words."""
    placed = []
    for place, word in enumerate(text.split()):
        if word.isalpha() and embedding.rarity(word.lower()) < 0.15:
            word = chance.choice([word, "", chance.choice(_STRAY)])
        elif word.isalpha() and chance.random() < 0.5:
            word = chance.choice(_synonyms(word.lower()))
        placed.append((place + 2.5 * chance.random(), word))
    return " ".join(word for _, word in sorted(placed))


def encoded(example: Example) -> tuple[Pair, list[float]]:
    name, arguments, summary, *costs = example.call
    call = call_words(name, named_values(arguments), summary)
    answers = [-1.0 if answer is None else float(answer) for answer in (*example[2:], *costs)]
    return pair(text_words(example.text), call), answers


def train(model: Encoder, examples: Sequence[Example], chance: Random, rate: float) -> None:
    rows = [
        encoded(e._replace(text=_as_if_glossed(e.text, chance)) if chance.random() < 0.15 else e)
        for e in examples
    ]
    # Batches of like length waste no time on padding.
    rows.sort(key=lambda row: len(row[0].tokens) + 6 * chance.random())
    batches = [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
    chance.shuffle(batches)
    print(len(rows), "pairs of", sum(len(row[0].tokens) for row in rows), "tokens", flush=True)
    heads = model.answers, model.of_text, model.of_call
    fresh = [model.marks, *(p for head in heads for p in head.parameters())]
    rest = [p for p in model.parameters() if not any(p is other for other in fresh)]
    groups = [{"params": rest}, {"params": fresh, "lr": 1e-3}]
    optimiser = torch.optim.AdamW(groups, rate, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 30, 1 - step / len(batches))
    )
    recent = torch.zeros(len(Answers._fields))
    for step, batch in enumerate(batches, 1):
        wanted = torch.tensor([answers for _, answers in batch])
        # Soft targets keep it from a certainty that new text would not bear out.
        losses = functional.binary_cross_entropy_with_logits(
            model.logits([each for each, _ in batch]), 0.01 + 0.98 * wanted, reduction="none"
        )
        losses = (losses * (wanted >= 0)).mean(dim=0)
        (losses @ torch.tensor([1, 1, 0.7, 0.6, 0.5, 0.5])).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        recent += losses.detach()
        if step % 100 == 0:
            print(
                step, len(batches), (recent / 100).numpy().round(3), time.strftime("%X"), flush=True
            )
            recent.zero_()


def write(model: Encoder, folder: Path = FOLDER) -> None:
    records = np.zeros(len(model.table), [("scale", "<f4"), ("levels", "i1", model.table.shape[1])])
    records["scale"], records["levels"] = model.scales[:, 0].numpy(), model.table.numpy()
    np.save(folder / "vectors.npy", records)
    sample = torch.zeros(1, 9, model.table.shape[1]), torch.zeros(1, 9, dtype=torch.int64)
    with TemporaryDirectory() as scratch:
        exact, rounded = Path(scratch, "exact.onnx"), Path(scratch, "rounded.onnx")
        names = ["vectors", "marks"]
        axes = {name: {1: "tokens"} for name in names}
        torch.onnx.export(
            model.eval(), sample, exact, input_names=names, dynamic_axes=axes, dynamo=False
        )
        # Seven bits, since eight overflow on processors without VNNI and would change verdicts.
        quantize_dynamic(
            exact,
            rounded,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
        # In a file of their own the weights can be mapped. onnx would append to an old one.
        (folder / "encoder.weights").unlink(missing_ok=True)
        onnx.save(
            onnx.load(rounded),
            folder / "encoder.onnx",
            save_as_external_data=True,
            location="encoder.weights",
        )
