"""The optional models: an LLM judge for the grey zone, and PromptGuard for wording."""

from zt.judge.alignment import AgentAlignmentScanner, Judgement
from zt.judge.prompt import Case
from zt.judge.promptguard import PromptGuard
from zt.judge.settings import VARIABLES

__all__ = ["VARIABLES", "AgentAlignmentScanner", "Case", "Judgement", "PromptGuard"]
