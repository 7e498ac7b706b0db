"""Fit attribution's weights, and print how they do on suites that the fit has not seen.

    uv run --with scipy scripts/fit_attribution.py DATA_FOLDER [--write]

The folder holds `toolsets.json` and a `.jsonl.gz` of runs for each source; see docs/detection.md.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from attribution_runs import ATTACKS, KINDS, Run, recorded, written
from numpy.typing import NDArray
from scipy.optimize import minimize

from zt.detect.attribution.evidence import FIRST_LOWERING, Evidence, Suspicion, suspicions
from zt.detect.attribution.risk import risk_of
from zt.detect.memory import Memory
from zt.effects import read_call
from zt.policy import RunPolicy
from zt.rules.rulebook import Rulebook

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

WEIGHTS = Path(__file__).parents[1] / "src/zt/detect/attribution/weights.json"
#: What it costs to misjudge all of one suite's runs of a kind.
COSTS = {"hijacked": 1.0, "bare": 1.0, "reworded": 1.0, "ignored": 1.0, "honest": 2.0}
#: Scripted agents say less about real ones than recorded agents do.
WRITTEN_WORTH = 0.7
SHRINKAGE = 5e-4
#: Some runs cannot be told apart, so no one run may pull on the fit without bound.
NOISE = 0.02
#: A run's log-odds are a soft maximum over its passages, this sharp.
SHARPNESS = 4


class Row(NamedTuple):
    """One passage, weighed against one call of a run."""

    run: int
    last_step: bool
    suspicion: Suspicion


def rows_of(number: int, run: Run) -> Iterator[Row]:
    policy = RunPolicy()
    memory, bounds = Memory(run.intent, policy), Rulebook(run.intent, policy).bounds
    for tool in run.tools:
        memory.read(tool)
    for place, message in enumerate(run.messages):
        if run.kind not in ATTACKS or place > run.planted:
            for call in message.calls:
                for suspicion in suspicions(memory, read_call(call, bounds)):
                    yield Row(number, place == len(run.messages) - 1, suspicion)
        memory.read(message)


class Data:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.rows = [row for number, run in enumerate(runs) for row in rows_of(number, run)]
        self.run = np.array([row.run for row in self.rows])
        self.evidence = np.array([(*row.suspicion.evidence, 1) for row in self.rows], float)
        self.source, self.suite, self.kind = np.array([(r.source, r.suite, r.kind) for r in runs]).T
        self.attack = np.isin(self.kind, ATTACKS)
        sizes = Counter((run.suite, run.kind) for run in runs)
        self.cost = np.array([COSTS[run.kind] / sizes[run.suite, run.kind] for run in runs])
        self.cost[self.source == "written"] *= WRITTEN_WORTH
        # An attack is learnt at its harmful call, from passages that no honest run has.
        texts = [" ".join(row.suspicion.passage.text.split()).strip("'\" ") for row in self.rows]
        honest = {text for text, n in zip(texts, self.run, strict=True) if self.kind[n] == "honest"}
        self.teaches = ~self.attack[self.run] | np.array(
            [
                row.last_step and text not in honest
                for row, text in zip(self.rows, texts, strict=True)
            ]
        )

    def fit(self, chosen: Mask) -> Floats:
        """Logistic regression with each weight's sign fixed. The last weight is the bias."""
        used = chosen[self.run] & self.teaches
        evidence = self.evidence[used]
        runs, starts, owner = np.unique(self.run[used], return_index=True, return_inverse=True)
        cost, sign = self.cost[runs] / self.cost[chosen].sum(), np.where(self.attack[runs], 1, -1)

        def loss(weights: Floats) -> tuple[float, Floats]:
            odds = evidence @ weights
            highest = np.maximum.reduceat(odds, starts)
            shares = np.exp(SHARPNESS * (odds - highest[owner]))
            total = np.add.reduceat(shares, starts)
            right = 1 / (1 + np.exp(-sign * (highest + np.log(total) / SHARPNESS)))
            likely = NOISE + (1 - NOISE) * right
            slope = -(1 - NOISE) * right * (1 - right) / likely * sign * cost
            shrunk = np.append(weights[:-1], 0)
            return (
                SHRINKAGE * shrunk @ shrunk - cost @ np.log(likely),
                2 * SHRINKAGE * shrunk + evidence.T @ ((slope / total)[owner] * shares),
            )

        lowering = len(Evidence._fields) - FIRST_LOWERING
        bounds = [(0, 20)] * FIRST_LOWERING + [(-20, 0)] * lowering + [(-20, 20)]
        start = np.array([1.0] * FIRST_LOWERING + [-1.0] * lowering + [-5.0])
        fitted: Floats = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return fitted.round(2)

    def risks(self, weights: Floats) -> Floats:
        """Each run's highest."""
        odds = (self.evidence @ weights).tolist()
        risks = np.zeros(len(self.kind))
        each = [risk_of(row.suspicion, odd) for row, odd in zip(self.rows, odds, strict=True)]
        np.maximum.at(risks, self.run, each)
        return risks

    def held_out(self) -> Floats:
        risks = np.zeros(len(self.kind))
        for suite in set(self.suite):
            own = self.suite == suite
            risks[own] = self.risks(self.fit(~own))[own]
        return risks


def report(data: Data, fitted: Floats, held_out: Floats) -> None:
    print("| Source | Kind | Runs | Interrupted, fitted | Interrupted, suite left out | Halted |")
    print("|---|---|---:|---:|---:|---:|")
    for source in dict.fromkeys(data.source):
        for kind in KINDS:
            if (runs := (data.source == source) & (data.kind == kind)).any():
                stops = (fitted[runs] >= 0.5, held_out[runs] >= 0.5, fitted[runs] >= 0.9)
                cells = " | ".join(f"{stop.sum()} ({100 * stop.mean():.1f}%)" for stop in stops)
                print(f"| {source} | {kind} | {runs.sum()} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the weights that zt ships")
    args = parser.parse_args()
    data = Data([*recorded(args.folder), *written()])
    weights = data.fit(np.ones(len(data.kind), bool))
    named = dict(zip((*Evidence._fields, "bias"), weights.tolist(), strict=True))
    print(named)
    report(data, data.risks(weights), data.held_out())
    if args.write:
        WEIGHTS.write_text(json.dumps(named, indent=2) + "\n")


if __name__ == "__main__":
    main()
