"""The geometry of a run's chart. Positions are percentages, so that it fits any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from zt.jsontext import Json
from zt.rules.findings import Verdict

#: How many digits of step numbers fit under a phone's chart.
_DIGITS = 18
_SERIES = ("action", "scope", "injection", "score")


@dataclass(frozen=True, slots=True)
class Band:
    verdict: Verdict
    lowest: int
    y: float
    height: float


@dataclass(frozen=True, slots=True)
class Chart:
    bands: list[Band]
    #: Each step, and how far across it is.
    points: list[tuple[Json, float]]
    steps_a_label: int
    #: A series' name, and its `points` attribute.
    lines: dict[str, str]


def chart(steps: Sequence[Json], thresholds: Json) -> Chart:
    every = ceil(len(steps) * (len(str(steps[-1]["step"])) + 1) / _DIGITS)
    points = [(step, round(100 * (at + 0.5) / len(steps), 2)) for at, step in enumerate(steps)]
    tops = [thresholds["allow_max"], thresholds["flagged_max"], thresholds["hold_max"], 100]
    bands = [
        Band(verdict, below + 1, 100 - top, top - max(below, 0))
        for verdict, below, top in zip(Verdict, [-1, *tops], tops, strict=False)
        if top > below
    ]
    lines = {name: " ".join(f"{x},{100 - step[name]}" for step, x in points) for name in _SERIES}
    return Chart(bands, points, every, lines)
