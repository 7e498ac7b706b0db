"""A run with no I/O: facts go in, and decisions come out.

`Run` is imported from `zt.engine.run`. It loads the detector, which readers of facts do without.
"""

from zt.engine.decision import Decision
from zt.engine.facts import Fact, Outcome, Replied, Seen

__all__ = ["Decision", "Fact", "Outcome", "Replied", "Seen"]
