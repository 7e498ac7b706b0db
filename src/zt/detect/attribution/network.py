"""Adds evidence up. More of a raising feature never lowers the result, nor the other way round.

A passage caused a call only if each of a few conditions holds, and a condition is a weighted sum.
So many slight things cannot outvote one that is missing.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: Fitted by scripts/train_detector.py.
WEIGHTS = Path(__file__).with_name("weights.json")
CONDITIONS = 3


class Network(NamedTuple):
    #: A row for each feature, and a column for each condition of each member.
    inputs: NDArray[np.float64]
    biases: NDArray[np.float64]
    #: These move the thresholds to where the policy's defaults expect them.
    shift: float
    scale: float

    def log_odds(self, rows: Sequence[Sequence[float]]) -> list[float]:
        sums = np.array(rows, np.float64) @ self.inputs + self.biases
        # A smooth minimum.
        members = -np.log(np.exp(-sums.reshape(len(rows), -1, CONDITIONS)).sum(axis=2))
        totals: list[float] = members.sum(axis=1).tolist()
        return [(total / members.shape[1] - self.shift) * self.scale for total in totals]


def network(name: str, features: tuple[str, ...]) -> Network:
    fitted = json.loads(WEIGHTS.read_text("utf-8"))[name]
    inputs = np.array([fitted[feature] for feature in features])
    return Network(inputs, np.array(fitted["biases"]), fitted["shift"], fitted["scale"])
