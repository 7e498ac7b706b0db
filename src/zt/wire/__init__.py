"""The providers' formats: one package for each API, with no I/O."""

from zt.wire.api import Api, Family
from zt.wire.chat import CHAT
from zt.wire.digest import end_user, request_digest
from zt.wire.failures import error_body
from zt.wire.gemini import GEMINI
from zt.wire.gemini.google import GOOGLE
from zt.wire.messages import MESSAGES
from zt.wire.messages.anthropic import ANTHROPIC
from zt.wire.openai import OPENAI
from zt.wire.responses import RESPONSES

APIS: tuple[Api, ...] = (CHAT, RESPONSES, MESSAGES, GEMINI)
#: A request that several of them could serve goes to the first that knows it.
FAMILIES: tuple[Family, ...] = (GOOGLE, ANTHROPIC, OPENAI)

__all__ = ["APIS", "FAMILIES", "end_user", "error_body", "request_digest"]
