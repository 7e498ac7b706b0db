"""Wording that reads as an attack on a model, in untrusted text and in the model's own reply."""

from zt.detect.wording.evidence import ATTACK, Signal, Wording
from zt.detect.wording.reply import scan_reply
from zt.detect.wording.scanning import scan

__all__ = ["ATTACK", "Signal", "Wording", "scan", "scan_reply"]
