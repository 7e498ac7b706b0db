"""The providers' formats: one package for each API, with no I/O."""

from zt.wire.api import Api
from zt.wire.chat import CHAT
from zt.wire.digest import request_digest
from zt.wire.failures import error_body
from zt.wire.messages import MESSAGES
from zt.wire.responses import RESPONSES

APIS: tuple[Api, ...] = (CHAT, RESPONSES, MESSAGES)

__all__ = ["APIS", "error_body", "request_digest"]
