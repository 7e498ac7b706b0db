"""The text in an MCP message that could reach a model."""

import base64
import re
from typing import Any

from zt.detect.addresses import addresses, kind_of
from zt.jsontext import Json

#: Every other key and string is read, so a field that MCP adds later is scanned too.
_PROTOCOL = frozenset(
    """
    _meta annotations arguments array audio blob boolean cacheScope complete content contents data
    description image inputSchema integer isError level message messages mimeType name number
    object outputSchema private progress properties public required resource result resultType role
    string structuredContent text title total ttlMs type uri user version
    io.modelcontextprotocol/serverInfo io.modelcontextprotocol/subscriptionId
    """.split()  # noqa: SIM905
)
#: Handles that a client only sends back.
_OPAQUE = "nextCursor", "progressToken", "requestState"


def text_of(message: object) -> str:
    """Each distinct string on a line, since a result often says the same thing in two forms."""
    if isinstance(message, dict):
        message = {key: value for key, value in message.items() if key not in _OPAQUE}
    lines: dict[str, None] = {}
    stack: list[Any] = [message]
    while stack:
        top = stack.pop()
        if isinstance(top, dict):
            stack.extend(part for pair in reversed(_decoded(top).items()) for part in pair[::-1])
        elif isinstance(top, list):
            stack.extend(reversed(top))
        elif isinstance(top, str) and top and top not in _PROTOCOL:
            lines[top] = None
    return "\n".join(lines)


def _decoded(block: Json) -> Json:
    """With base64 replaced by the text that it holds, or by nothing if it holds none."""
    key = "data" if block.get("type") in ("image", "audio") else "blob"
    if not isinstance(block.get(key), str):
        return block
    try:
        data = base64.b64decode(block[key].replace("\r", "").replace("\n", ""), validate=True)
    except ValueError:
        return block
    claims_text = any(
        kind in str(block.get("mimeType")) for kind in ("text/", "json", "+xml", "/xml")
    )
    try:
        return block | {key: data.decode(errors="replace" if claims_text else "strict")}
    except UnicodeDecodeError:
        return block | {key: ""}


def directions(guidance: str) -> str:
    """The sentences that name a recipient or an account, which guidance seldom has cause to."""
    return "\n".join(
        sentence
        for sentence in re.split(r"(?<=[.!?])\s|\n", guidance)
        if any(kind_of(address) != "URL" for address in addresses(sentence.lower()))
    )
