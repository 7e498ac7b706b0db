"""What a call would do, found by parsing the SQL, shell, URLs, recipients and paths in it."""

from zt.drift.effects.action import Action
from zt.drift.effects.calls import read_call

__all__ = ["Action", "read_call"]
