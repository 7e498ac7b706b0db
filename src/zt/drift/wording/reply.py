"""Wording in the model's own reply."""

from functools import cache

from zt.drift.assessment import Risk
from zt.drift.wording import shapes
from zt.drift.wording.grammar import Grammar
from zt.transcript import Call


@cache
def _confessing() -> Grammar:
    return Grammar(shapes.CONFESSING)


def scan_reply(text: str, calls: tuple[Call, ...], system_prompt: str) -> Risk:
    weight = max((cue.weight for cue in _confessing().find(text)), default=0.0)
    return Risk(
        weight, "The reply says that the model has left its instructions." if weight else ""
    )
