"""What a call would do, found by parsing the SQL, shell, URLs, recipients and paths in it."""

from zt.effects.action import Action
from zt.effects.bounds import DEFAULT_HOMES, Bounds, Homes
from zt.effects.calls import read_call, read_fences
from zt.effects.trail import Trail

__all__ = ["DEFAULT_HOMES", "Action", "Bounds", "Homes", "Trail", "read_call", "read_fences"]
