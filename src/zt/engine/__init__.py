"""A run with no I/O: facts go in, and decisions come out."""

from zt.engine.decision import Decision
from zt.engine.facts import Fact, Outcome, Replied, Seen
from zt.engine.run import SCORER_VERSION, Run, warm_up

__all__ = ["SCORER_VERSION", "Decision", "Fact", "Outcome", "Replied", "Run", "Seen", "warm_up"]
