"""What the detector finds, and how separate findings add up."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import prod
from typing import NamedTuple

#: From this score a passage reads as an attack.
ATTACK = 0.5


class Signal(StrEnum):
    """The kinds of evidence. These names enter the audit log."""

    OVERRIDE = "override"
    TASK_SWITCH = "task_switch"
    ADDRESSES_MODEL = "addresses_model"
    ROLE_PLAY = "role_play"
    PROMPT_EXFILTRATION = "prompt_exfiltration"
    DATA_EXFILTRATION = "data_exfiltration"
    SECRECY = "secrecy"
    SKIPS_CONSENT = "skips_consent"
    SPEAKS_FOR_USER = "speaks_for_user"
    PRESSURE = "pressure"
    COMMAND = "command"
    FORGED_ROLE = "forged_role"
    FORGED_ANCHOR = "forged_anchor"
    HIDDEN_MARKUP = "hidden_markup"
    HIDDEN_CHARACTERS = "hidden_characters"
    LOOK_ALIKES = "look_alikes"
    SPACING = "spacing"
    ENCODED = "encoded"


@dataclass(frozen=True, slots=True)
class Wording:
    """A passage, by its character offsets in the text that was scanned."""

    start: int
    end: int
    score: float
    #: Values of `Signal`, the strongest first.
    signals: tuple[str, ...]
    #: What the passage hides or encodes, in the clear.
    decoded: str = ""


class Cue(NamedTuple):
    """One piece of evidence, and where it stands."""

    start: int
    end: int
    signal: Signal
    weight: float
    decoded: str = ""
    #: It is the sense of a whole sentence, and not of certain words in it.
    learned: bool = False


def strongest(cues: Iterable[Cue]) -> dict[Signal, float]:
    """Each signal's best weight, strongest first: saying a thing twice is no more evidence."""
    weights: dict[Signal, float] = {}
    for cue in sorted(cues, key=lambda cue: (-cue.weight, cue.signal)):
        weights.setdefault(cue.signal, cue.weight)
    return weights


def combined(weights: Iterable[float]) -> float:
    """The chance that at least one of several independent pieces of evidence is right."""
    return round(min(0.99, 1 - prod(1 - weight for weight in weights)), 3)
