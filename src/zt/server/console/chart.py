"""The geometry of a run's chart. Positions are percentages, so that it fits any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from zt.jsontext import Json
from zt.rules.findings import Verdict

_POINTS = 120
_TICKS = 10
_SERIES = ("action", "scope", "injection", "score")


@dataclass(frozen=True, slots=True)
class Band:
    verdict: Verdict
    lowest: int
    y: float
    height: float


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    step: Json
    labelled: bool


@dataclass(frozen=True, slots=True)
class Chart:
    bands: list[Band]
    points: list[Point]
    #: A series' name, and its `points` attribute.
    lines: dict[str, str]
    steps_a_point: int


def chart(steps: Sequence[Json], thresholds: Json) -> Chart:
    """In a long run a point stands for several steps. It shows the worst, so no stop is lost."""
    size = ceil(len(steps) / _POINTS)
    worst = [max(steps[at : at + size], key=_severity) for at in range(0, len(steps), size)]
    every = ceil(len(worst) / _TICKS)
    points = [
        Point(round(100 * (index + 0.5) / len(worst), 2), step, index % every == 0)
        for index, step in enumerate(worst)
    ]
    tops = [thresholds["allow_max"], thresholds["flagged_max"], thresholds["hold_max"], 100]
    bands = [
        Band(verdict, below + 1, 100 - top, top - max(below, 0))
        for verdict, below, top in zip(Verdict, [-1, *tops], tops, strict=False)
        if top > below
    ]
    lines = {name: " ".join(f"{p.x},{100 - p.step[name]}" for p in points) for name in _SERIES}
    return Chart(bands, points, lines, size)


def _severity(step: Json) -> tuple[int, int]:
    return Verdict(step["verdict"]).severity, step["score"]
