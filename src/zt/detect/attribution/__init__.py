"""Who asked for this call: the operator and the user, or something that the agent read?"""

from zt.detect.attribution.risk import attribution, networks

__all__ = ["attribution", "networks"]
