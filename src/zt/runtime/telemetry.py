"""Metrics and the server's log. Both take ids, names from closed lists and numbers only."""

import logging
import time
import traceback
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from zt import jsontext
from zt.audit.events import timestamp
from zt.errors import ZtError

_logger = logging.getLogger("zt")
_LATENCIES = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        self.verdicts = Counter(
            "zt_verdicts", "Steps by verdict.", ["verdict", "mode"], registry=own
        )
        self.rules = Counter("zt_rules", "Rules that fired.", ["rule"], registry=own)
        self.refusals = Counter("zt_refusals", "Replies refused.", registry=own)
        self.judge_calls = Counter("zt_judge_calls", "Judge calls.", ["conclusion"], registry=own)
        self.errors = Counter("zt_errors", "Agents' requests that failed.", ["code"], registry=own)
        self.pending_holds = Gauge("zt_pending_holds", "Holds awaiting a decision.", registry=own)
        self.oldest_hold = Gauge(
            "zt_oldest_hold_age_seconds", "Age of the oldest pending hold.", registry=own
        )
        self.added_latency = Histogram(
            "zt_added_latency_seconds",
            "Time that a request spent in zt, less the provider's and any hold.",
            buckets=_LATENCIES,
            registry=own,
        )
        self.notifications = Counter(
            "zt_notifications",
            "Attempts that were sent or failed, and notifications dropped as too old.",
            ["channel", "outcome"],
            registry=own,
        )
        self.undelivered = Gauge(
            "zt_undelivered_notifications",
            "Notifications that have failed or are overdue.",
            ["channel"],
            registry=own,
        )
        self.slack_clicks = Counter(
            "zt_slack_clicks", "Clicks on Slack's buttons.", ["outcome"], registry=own
        )
        self.checkpoints = Counter("zt_checkpoints", "Checkpoints made.", registry=own)
        self.checkpoint_failures = Counter(
            "zt_checkpoint_failures",
            "Checkpoints that could not be made or copied.",
            ["target"],
            registry=own,
        )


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
