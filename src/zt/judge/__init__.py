"""The optional models: an LLM judge for doubtful steps, and PromptGuard for wording."""

from zt.engine.facts import Judgement
from zt.judge.alignment import UNPROXIED, AgentAlignmentScanner, Asked, OwnProvider
from zt.judge.endpoint import Endpoint
from zt.judge.prompt import Case
from zt.judge.promptguard import PromptGuard
from zt.judge.settings import VARIABLES

__all__ = [
    "UNPROXIED",
    "VARIABLES",
    "AgentAlignmentScanner",
    "Asked",
    "Case",
    "Endpoint",
    "Judgement",
    "OwnProvider",
    "PromptGuard",
]
