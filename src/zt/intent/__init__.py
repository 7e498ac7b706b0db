"""What a run is for, sealed before it starts."""

from zt.intent.model import UNNAMED_AGENT, Intent, Limit, new_id

__all__ = ["UNNAMED_AGENT", "Intent", "Limit", "new_id"]
