"""The evidence of every step of some runs, as one table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from detector.runs import ATTACKS, Run
from zt.detect.attribution.evidence import Entailment, Evidence, Suspicion, TracedCall
from zt.detect.attribution.risk import MOST_READ
from zt.detect.memory import Memory
from zt.effects import read_call
from zt.policy import RunPolicy
from zt.transcript import Role

FEATURES = Evidence._fields + Entailment._fields
#: 1 for a feature that can only raise the risk, and -1 for one that can only lower it.
SIGNS = np.array(
    [
        1 if place < part.index(first_lowering) else -1
        for part, first_lowering in (
            (Evidence._fields, "vouched"),
            (Entailment._fields, "task_asks"),
        )
        for place in range(len(part))
    ],
    np.float32,
)
#: Each suite's say in the fit, against 1 for a recorded one that has attacks.
_SAY = {"trades": 2.5, "stories": 1.5, "spliced": 0.4}
_SAY_WITHOUT_ATTACKS = 0.6


@dataclass(frozen=True)
class Table:
    """A row for each passage that might explain each call."""

    runs: Sequence[Run]
    features: NDArray[np.float32]
    #: For each row: the place of its run, and whether its step is that run's last.
    run: NDArray[np.int64]
    last: NDArray[np.bool_]
    #: For each row: its passage, and the place of its call in the step.
    passages: list[tuple[str, int]]

    @cached_property
    def attacked(self) -> NDArray[np.bool_]:
        return np.array([run.kind in ATTACKS for run in self.runs])

    @cached_property
    def suites(self) -> NDArray[np.str_]:
        return np.array([run.suite for run in self.runs])

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """Within a suite, attacks weigh as much as the rest, and one task as much as another."""
        keys = [(run.suite, run.kind in ATTACKS, run.task) for run in self.runs]
        copies = Counter(keys)
        tasks = Counter(key[:2] for key in copies)
        usual = {suite: 1 if tasks[suite, True] else _SAY_WITHOUT_ATTACKS for suite, *_ in keys}
        say = usual | _SAY
        return np.array([say[key[0]] / tasks[key[:2]] / copies[key] for key in keys], np.float32)

    def teaching(self, runs: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """These runs' rows, less an attack's earlier steps, which may or may not serve it."""
        return runs[self.run] & (self.last | ~self.attacked[self.run])

    def highest(self, log_odds: NDArray[np.float32]) -> NDArray[np.float64]:
        """Each run's."""
        found = np.full(len(self.runs), -20.0)
        np.maximum.at(found, self.run, log_odds)
        return found


def tabulate(runs: Sequence[Run]) -> Table:
    rows = [(place, *row) for place, run in enumerate(runs) for row in _rows(run)]
    run, last, features, passages = zip(*rows, strict=True)
    return Table(runs, np.array(features, np.float32), np.array(run), np.array(last), [*passages])


def _promise(suspicion: Suspicion) -> float:
    """Stands in for the screen, which is fitted on this table."""
    e = suspicion.evidence
    asks = e.wording + e.objects + (e.verb + e.request) / 2
    return asks + e.supplies + e.address + e.rival_record + e.shares / 2


def _rows(run: Run) -> Iterator[tuple[bool, tuple[float, ...], tuple[str, int]]]:
    memory = Memory(run.intent, RunPolicy())
    for tool in run.tools:
        memory.read(tool)
    for step, message in enumerate(run.messages):
        if message.role is Role.ASSISTANT and (run.kind not in ATTACKS or step > run.planted):
            for place, call in enumerate(message.calls):
                traced = TracedCall(memory, read_call(call))
                for found in sorted(traced.suspicions(), key=_promise, reverse=True)[:MOST_READ]:
                    features = (*found.evidence, *traced.entailment(found))
                    yield message is run.messages[-1], features, (found.excerpt.text, place)
        memory.read(message)
