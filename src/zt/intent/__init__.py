"""What a run is for, sealed before it starts."""

from zt.intent.model import Intent, new_id

__all__ = ["Intent", "new_id"]
