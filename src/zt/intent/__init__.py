"""What a run is for, sealed before it starts."""

from zt.intent.model import Intent, Limit, new_id

__all__ = ["Intent", "Limit", "new_id"]
