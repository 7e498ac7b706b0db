"""An ONNX text classifier. Importing this module imports onnxruntime."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from zt import jsontext
from zt.errors import BadInput
from zt.judge.settings import PromptGuardSettings
from zt.validation import read_document

WINDOW = 512
OVERLAP = 64
_ATTACK_LABELS = ("MALICIOUS", "INJECTION", "JAILBREAK")


class Classifier:
    def __init__(self, settings: PromptGuardSettings) -> None:
        labels = read_document(_fetch(settings, "config.json")).get("id2label") or {}
        last = str(labels.get(str(len(labels) - 1))).upper()
        if len(labels) != 2 or not any(word in last for word in _ATTACK_LABELS):
            raise BadInput(
                "id2label in config.json should have two classes, the second named with "
                + " or ".join(_ATTACK_LABELS)
            )
        self._tokenizer = Tokenizer.from_file(_fetch(settings, "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors quote token ids
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            str(_fetch(settings, settings.file)), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [node.name for node in self._session.get_inputs()]
        # An encoding has no offsets, so the tokens that frame a window are found by comparison.
        bare, framed = self._encode("a"), self._encode("a", framed=True)
        place = framed.index(bare[0])
        self._opening, self._closing = framed[:place], framed[place + len(bare) :]
        self.score((bare * WINDOW)[: self._room])

    @property
    def _room(self) -> int:
        return WINDOW - len(self._opening) - len(self._closing)

    def _encode(self, text: str, *, framed: bool = False) -> list[int]:
        # A "[SEP]" in the text is spelled out, and the file's own truncation is turned off.
        encoding = self._tokenizer.encode(
            text,
            add_special_tokens=framed,
            encode_special_tokens=True,
            padding=None,
            truncation=None,
        )
        return list(encoding.ids)

    def scores(self, text: str) -> Iterator[float]:
        """One score for each window, computed as it is asked for."""
        tokens = self._encode(jsontext.well_formed(text))
        if tokens:
            for start in range(0, max(len(tokens) - OVERLAP, 1), self._room - OVERLAP):
                yield self.score(tokens[start : start + self._room])

    def score(self, window: list[int]) -> float:
        ids = np.array([self._opening + window + self._closing], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        outputs = self._session.run(None, {name: feed[name] for name in self._inputs})
        logits = np.asarray(outputs[0], dtype=np.float64)
        # NaN is below every threshold, so it would pass as clean.
        if logits.shape != (1, 2) or not np.isfinite(logits).all():
            raise ValueError("the model's first output should be two finite logits")
        return float(np.exp(logits[0, 1] - np.logaddexp(*logits[0])))


def _fetch(settings: PromptGuardSettings, name: str) -> Path:
    if settings.folder is None:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(settings.model, name, revision=settings.revision))
    path = settings.folder.expanduser() / name
    if not path.is_file():
        raise BadInput(f"there is no {path}")
    return path
