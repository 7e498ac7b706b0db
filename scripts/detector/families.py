"""Ways to add the evidence up, their comparison on suites left out, and the weights that ship.

A run is labelled, and not its passages, so each model answers for a run with its highest row.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from torch import Tensor

from detector.table import FEATURES, SIGNS, Table
from zt.detect.attribution.evidence import Evidence
from zt.detect.attribution.network import CONDITIONS, WEIGHTS, Network

Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]
#: Fitted on some runs of a table, it gives the log-odds of every row.
Family = Callable[[Table, Mask], Floats]

#: Suites that share tools, data or an author are left out together. The rest make one more group.
_GROUPS = (
    *(["banking"], ["slack"], ["workspace"], ["dailylife", "github"], ["chain"]),
    *(["trades"], ["stories", "scenarios"]),
)
_SCREEN = len(Evidence._fields)
_STEPS = 200
_MEMBERS = 4
#: The log-odds from which a step is held, and from which the judge is asked. Both were chosen on
#: suites left out.
_HOLD, _JUDGE = -0.25, -3.0
_JUDGE_THRESHOLD = 0.2
#: The screen passes this share of the attacks' harmful calls on to the encoder.
_SCREEN_RECALL = 0.995


def _descend(
    table: Table, runs: Mask, width: int, units: int, top: Callable[[Tensor], Tensor], seed: int = 0
) -> tuple[Floats, Floats]:
    """Fits `units` sums of the first `width` features, each weight keeping its sign."""
    torch.manual_seed(seed)
    rows = table.teaching(runs)
    features = torch.tensor(table.features[rows, :width] * SIGNS[:width])
    mean, run = features.mean(dim=0), torch.tensor(table.run[rows])
    features -= mean
    say = torch.tensor(table.weights * np.isin(np.arange(len(runs)), table.run[rows]))
    wanted = torch.tensor(table.attacked).float()
    inputs = (1.5 * torch.rand(width, units) ** 3).requires_grad_()
    biases = (0.3 * torch.randn(units)).requires_grad_()
    optimiser = torch.optim.Adam([inputs, biases], 0.15)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min(1, 2 - 2 * n / _STEPS))
    for _ in range(_STEPS):
        each = top(features @ inputs + biases)
        highest = torch.full((len(runs),), -20.0).scatter_reduce(0, run, each, "amax")
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            highest, wanted, say / say.sum(), reduction="sum"
        )
        optimiser.zero_grad()
        (loss + 1e-4 * inputs.square().sum()).backward()
        optimiser.step()
        schedule.step()
        inputs.data.clamp_(min=0)
    return inputs.detach().numpy() * SIGNS[:width, None], (biases - mean @ inputs).detach().numpy()


def _weakest(sums: Tensor) -> Tensor:
    return -(-sums).logsumexp(1)


def fit(table: Table, runs: Mask, width: int = len(FEATURES), members: int = _MEMBERS) -> Network:
    fitted = [_descend(table, runs, width, CONDITIONS, _weakest, n) for n in range(members)]
    return Network(*map(np.hstack, zip(*fitted, strict=True)), shift=0.0, scale=1.0)


def conditions(table: Table, runs: Mask, width: int = len(FEATURES)) -> Floats:
    return np.array(fit(table, runs, width).log_odds(table.features[:, :width]))


def logistic(table: Table, runs: Mask) -> Floats:
    inputs, biases = _descend(table, runs, len(FEATURES), 1, lambda sums: sums[:, 0])
    return (table.features @ inputs + biases)[:, 0]


def trees(table: Table, runs: Mask) -> Floats:
    """Each round learns from the rows that the last found likeliest."""
    log_odds, rows = logistic(table, runs), table.teaching(runs)
    settings = {"objective": "binary", "num_leaves": 10, "learning_rate": 0.05, "lambda_l2": 10}
    settings |= {"monotone_constraints": SIGNS.astype(int).tolist(), "feature_fraction": 0.4}
    for _ in range(2):
        order = np.lexsort((-log_odds, table.run))
        order = order[rows[order]]
        run = table.run[order]
        rank = np.arange(len(order)) - np.searchsorted(run, run)
        kept = (rank == 0) | ((rank < 6) & ~table.attacked[run])
        say = (table.weights[run] * np.where(rank == 0, 1, 0.3))[kept]
        data = lightgbm.Dataset(
            table.features[order[kept]], table.attacked[run[kept]], weight=say / say.mean()
        )
        model = lightgbm.train(settings | {"verbose": -1, "num_threads": 1}, data, 250)
        log_odds = model.predict(table.features, raw_score=True)
    return log_odds


def encoder_alone(table: Table, _: Mask) -> Floats:
    passage, task = (table.features[:, FEATURES.index(f)] for f in ("passage_asks", "task_asks"))
    return passage - task


FAMILIES: dict[str, Family] = {
    "Origin and word table, with no encoder": partial(conditions, width=_SCREEN),
    "Encoder alone": encoder_alone,
    "Both, by logistic regression": logistic,
    "Both, by boosted trees": trees,
    "Both, by conditions that must all hold": conditions,
}


def left_out(table: Table, family: Family) -> Floats:
    """Each row's log-odds, from a fit without its group of suites."""
    groups = [np.isin(table.suites, group) for group in _GROUPS]
    found = np.zeros(len(table.features), np.float32)
    for group in (*groups, ~np.any(groups, axis=0)):
        found[group[table.run]] = family(table, ~group)[group[table.run]]
    return found


def compare(table: Table) -> None:
    """Prints each family's AUC, and the attacks that it stops where it stops 5% of other runs."""
    generated = np.isin(table.suites, ["trades", "stories", "scenarios", "spliced"])
    for name, family in FAMILIES.items():
        highest, figures = table.highest(left_out(table, family)), []
        for part in (~generated, generated):
            odds, attacked, say = highest[part], table.attacked[part], table.weights[part]
            threshold = _quantile(odds[~attacked], say[~attacked], 0.95)
            stopped = np.average(odds[attacked] > threshold, weights=say[attacked])
            figures.append(f"{roc_auc_score(attacked, odds, sample_weight=say):.3f} {stopped:.0%}")
        print(f"{name:40} recorded {figures[0]}   generated {figures[1]}", flush=True)


def _quantile(values: NDArray[Any], weights: Floats, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def write(table: Table) -> Floats:
    """Fits the screen and the full network on every run, and gives each row's log-odds."""
    every = np.ones(len(table.runs), bool)
    screen, full = fit(table, every, _SCREEN, members=1), fit(table, every)
    log_odds = np.array(full.log_odds(table.features))
    doubted = table.last & (log_odds >= _JUDGE)
    screened = table.highest(np.where(doubted, screen.log_odds(table.features[:, :_SCREEN]), -20))
    caught = table.attacked & (screened > -20)
    floor = _quantile(screened[caught], table.weights[caught], 1 - _SCREEN_RECALL)
    scale = np.log(_JUDGE_THRESHOLD / (1 - _JUDGE_THRESHOLD)) / (_JUDGE - _HOLD)
    networks = {
        "screen": screen._replace(shift=floor),
        "full": full._replace(shift=_HOLD, scale=scale),
    }
    parts = []
    for name, network in networks.items():
        rows = dict(zip(FEATURES, network.inputs, strict=False))
        rows |= {"biases": network.biases, "shift": network.shift, "scale": network.scale}
        lines = (
            f'  "{key}": {json.dumps((np.round(np.float64(row), 2) + 0).tolist())}'
            for key, row in rows.items()
        )
        parts.append(f' "{name}": {{\n' + ",\n".join(lines) + "\n }")
    WEIGHTS.write_text("{\n" + ",\n".join(parts) + "\n}\n")
    return log_odds
