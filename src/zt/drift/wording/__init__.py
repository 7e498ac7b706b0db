"""Wording that reads as an attack on a model, in untrusted text and in the model's own reply."""

from zt.drift.wording.evidence import ATTACK, Signal, Wording
from zt.drift.wording.passages import scan
from zt.drift.wording.reply import scan_reply

__all__ = ["ATTACK", "Signal", "Wording", "scan", "scan_reply"]
