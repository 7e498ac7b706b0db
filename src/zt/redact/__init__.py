"""Masking secrets and personal data in text that is stored or sent elsewhere."""

from zt.redact.redactor import MARK, Redactor

__all__ = ["MARK", "Redactor"]
