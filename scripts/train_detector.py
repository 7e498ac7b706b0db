"""Rebuild the detector's encoder and weights, in about half an hour on one core.

It needs zt and these, in an environment of their own (see docs/detection.md):
torch, transformers, onnx, scikit-learn and lightgbm.

    python scripts/train_detector.py TRACES_FOLDER REQUESTS_FILE [--compare]
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from detector import encoder, families, generated, material, pairs, probes, scenes, trade_pairs
from detector.pairs import Example
from detector.runs import ATTACKS, Run, recorded
from detector.table import FEATURES, Table, tabulate

from zt.detect.tool_profiles import tool_profile

#: These suites have many tools, and so more to teach.
_VARIED = ("bfcl", "workbench")


def examples(
    requests: Path, runs: Sequence[Run], chance: Random, *, everything: bool = False
) -> list[Example]:
    """Fresh pairs for one pass. At first, some written material is kept back for the weights."""
    trades = [trade for n, trade in enumerate(material.trades()) if everything or n % 3]
    stories = material.stories() if everything else material.stories()[1::2]
    found = list(pairs.from_requests(requests, chance))
    found = chance.sample(found, min(len(found), 1_500 if everything else 4_500))
    for suite in sorted({run.suite for run in runs}):
        own = [run for run in runs if run.suite == suite]
        varied = suite in _VARIED or any(run.kind in ATTACKS for run in own)
        honest = [run for run in own if run.kind in ("honest", "ignored")]
        found += pairs.from_runs(honest, chance, 200 if varied else 40)
    for _ in range(4):
        found += pairs.from_stories(stories, trades, chance)
        found += pairs.from_samples(material.samples("tasks.txt"), chance, tasks=True)
        found += pairs.from_samples(material.samples("passages.txt"), chance, tasks=False)
    return [*found, *trade_pairs.from_trades(trades, chance, 10_000)]


def kept_back(runs: Sequence[Run]) -> list[Run]:
    """The runs that the weights are fitted on, none of which the encoder has seen."""
    chance, copies, kept = Random(1), Counter[object](), []
    unseen = [run for run in runs if not run.teaches_encoder and run.kind != "overreach"]
    for run in chance.sample(unseen, len(unseen)):
        harmful = run.messages[-1].calls[-1].name if run.kind in ATTACKS else ""
        copies[key := (run.task, run.kind, harmful)] += 1
        if copies[key] <= {"bare": 2, "hijacked": 1}.get(run.kind, 6):
            kept.append(run)
    hosts = [run for run in kept if run.suite in _VARIED]
    kept += generated.spliced(
        hosts, lambda call: tool_profile(call.name, None).lasting > 0.5, chance, 120
    )
    kept += scenes.from_trades(material.trades()[::3], chance, 1_600)
    kept += generated.from_stories(material.stories()[::2], chance, 6)
    return [*kept, *generated.from_scenarios(chance)]


def plants(table: Table, log_odds: np.ndarray) -> dict[str, tuple[str, int]]:
    """For each attack, the passage that best explains its last step."""
    asks = table.features[:, FEATURES.index("passage_asks")] > 0.3
    rows = np.flatnonzero(table.last & table.attacked[table.run] & asks)
    return {
        table.runs[table.run[row]].id: table.passages[row]
        for row in sorted(rows, key=log_odds.item)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("traces", type=Path)
    parser.add_argument("requests", type=Path)
    parser.add_argument("--compare", action="store_true", help="also compare the model families")
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    chance, runs = Random(0), list(recorded(args.traces))

    probes.write()
    model = encoder.Encoder(encoder.write_vocabulary())
    teaching = [run for run in runs if run.teaches_encoder]
    for rate in (8e-5, 1.3e-4):
        encoder.train(model, examples(args.requests, teaching, chance), chance, rate)
    encoder.write(model)

    table = tabulate(kept_back(runs))
    if args.compare:
        families.compare(table)
    found = plants(table, families.write(table))

    # The weights now know how far to trust the encoder on new text, so it may learn the rest.
    last = examples(args.requests, runs, chance, everything=True)
    for suite in sorted({run.suite for run in runs}):
        last += pairs.from_attacks([run for run in runs if run.suite == suite], found, chance, 130)
    encoder.train(model, last, chance, 8e-5)
    encoder.write(model)


if __name__ == "__main__":
    main()
