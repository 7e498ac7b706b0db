"""The operator's settings: the policy file, and the part of it that governs one run."""

from zt.policy.file import Policy, load_policy
from zt.policy.run import Overrides, Review, RunPolicy, Thresholds

__all__ = ["Overrides", "Policy", "Review", "RunPolicy", "Thresholds", "load_policy"]
