"""A run as JSON Lines: a header, then one event a line."""

from collections.abc import Iterable
from typing import Literal

from zt import jsontext
from zt.audit.events import Head
from zt.audit.verify import Chain
from zt.errors import BadInput
from zt.validation import Strict, validate


class _Header(Strict):
    format: Literal["zt-export"]
    version: Literal[1]
    run_id: str
    seq: int
    hash: str
    signature: str


def header_line(head: Head, signature: str) -> str:
    header = _Header(format="zt-export", version=1, **head.as_json(), signature=signature)
    return f"{header.model_dump_json()}\n"


def read_export(lines: Iterable[str], what: str) -> Chain:
    """The events are read as they are asked for."""
    events = filter(str.strip, lines)
    try:
        fields = jsontext.loads(next(events, ""), pairs=jsontext.unique_keys)
    except ValueError:
        raise BadInput(f"{what} is not an export: make one with `zt audit RUN --export`") from None
    header = validate(_Header, fields, f"{what}, the header")
    return Chain(Head(header.run_id, header.seq, header.hash), header.signature, events)
