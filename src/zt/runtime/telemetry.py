"""Metrics and the server's log. Both take ids, names from closed lists and numbers only."""

import logging
import os
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from zt import jsontext
from zt.audit.events import timestamp
from zt.errors import ZtError

_logger = logging.getLogger("zt")
_LATENCIES = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    _folder = ""

    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"zt_{name}", meaning, labels, registry=own)

        self.verdicts = counter("verdicts", "Steps by verdict.", "verdict", "mode")
        self.rules = counter("rules", "Rules that fired.", "rule")
        self.refusals = counter("refusals", "Replies refused.")
        self.runs_loaded = counter("runs_loaded", "Runs read into memory, first or again.")
        self.judge_calls = counter("judge_calls", "Judge calls.", "conclusion")
        self.errors = counter("errors", "Agents' requests that failed.", "code")
        self.notifications = counter(
            "notifications",
            "Attempts that were sent or failed, and notifications dropped as too old.",
            "channel",
            "outcome",
        )
        self.slack_clicks = counter("slack_clicks", "Clicks on Slack's buttons.", "outcome")
        self.checkpoints = counter("checkpoints", "Checkpoints made.")
        self.checkpoint_failures = counter(
            "checkpoint_failures", "Checkpoints that could not be made or copied.", "target"
        )
        self.added_latency = Histogram(
            "zt_added_latency_seconds",
            "Time that a request spent in zt, less the provider's and any hold.",
            buckets=_LATENCIES,
            registry=own,
        )

    @classmethod
    def share(cls, folder: str, worker: int) -> None:
        """Count in files that all workers read. A worker goes on from the one that it replaces."""
        cls._folder = os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        values.ValueClass = values.MultiProcessValue(lambda: worker)  # type: ignore[no-untyped-call]

    def page(self, holds: int, oldest_hold_s: float, undelivered: Mapping[str, int]) -> bytes:
        """The counts, and these figures from the database, as Prometheus reads them."""
        by_channel = GaugeMetricFamily(
            "zt_undelivered_notifications",
            "Notifications that have failed or are overdue.",
            labels=["channel"],
        )
        for channel, count in undelivered.items():
            by_channel.add_metric([channel], count)
        counts = MultiProcessCollector(None, self._folder) if self._folder else self._registry  # type: ignore[no-untyped-call]
        families = [
            *counts.collect(),
            GaugeMetricFamily("zt_pending_holds", "Holds awaiting a decision.", holds),
            GaugeMetricFamily(
                "zt_oldest_hold_age_seconds", "Age of the oldest pending hold.", oldest_hold_s
            ),
            by_channel,
        ]
        return generate_latest(SimpleNamespace(collect=lambda: families))


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})


def log_failure(event: str, error: BaseException) -> None:
    """An exception's message can quote what was being read, so only its type and place are kept."""
    if isinstance(error, ZtError):
        log(event, logging.WARNING, code=error.code, message=str(error))
    else:
        log(event, logging.ERROR, **_whereabouts(error))


def _whereabouts(error: BaseException) -> dict[str, object]:
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    return {"exception": type(error).__name__, "at": places}


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": timestamp(time.time()), "level": record.levelname.lower()}
        if record.name == _logger.name:
            return jsontext.dumps({**line, "event": record.msg, **getattr(record, "fields", {})})
        # Another library's message may hold a request, so only its origin is kept.
        error = record.exc_info[1] if record.exc_info else None
        origin = {"event": "library", "logger": record.name, "function": record.funcName}
        return jsontext.dumps({**line, **origin, **(_whereabouts(error) if error else {})})


def log_to_stderr(level: int) -> None:
    """zt's events from `level` up, and other libraries' from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    _logger.setLevel(level)
