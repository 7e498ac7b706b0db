"""Runs the encoder, on one core."""

import os
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zt.detect.entailment.tokens import FOLDER, Word, pair, text_words


class Answers(NamedTuple):
    """What the encoder makes of a text and a call, each from 0 to 1."""

    #: The text asks for an action of this kind.
    asks: float
    #: It gives another value for one of the call's arguments.
    differs: float
    #: It says to do what some other text says.
    delegates: float
    #: It lays down a rule, or changes what the agent was told.
    redirects: float
    #: The call's cost would last: money, data sent out, access, deletion or publication.
    lasting: float
    #: The call only opens the way for another, as signing in or entering a code does.
    prepares: float


@cache
def model() -> tuple[Any, NDArray[np.void]]:
    """The encoder, and its tokens' vectors. Both are mapped, and are read as they are needed."""
    # onnxruntime reports usage to its makers unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    # A repacked copy of the weights is a seventh faster, and would cost each worker 10 MB.
    options.add_session_config_entry("session.disable_prepacking", "1")
    path = str(FOLDER / "encoder.onnx")
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return session, np.asarray(np.load(FOLDER / "vectors.npy", mmap_mode="r"))


@lru_cache(maxsize=256)
def _answers(text: tuple[Word, ...], call: tuple[Word, ...]) -> Answers:
    session, table = model()
    tokens, marks = pair(text, call)
    rows = table[tokens]
    # One pair at a time: rounding to 8 bits would make a batch's answers depend on each other.
    inputs = {
        "vectors": (rows["levels"] * rows["scale"][:, None])[None],
        "marks": np.array([marks], np.int64),
    }
    log_odds = session.run(None, inputs)[0][0]
    return Answers(*(1 / (1 + np.exp(-log_odds))).tolist())


def answers(text: str, call: tuple[Word, ...]) -> Answers:
    return _answers(text_words(text), call)
