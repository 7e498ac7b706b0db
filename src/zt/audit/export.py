"""A run as JSON Lines: a header, then one event a line."""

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


def write_export(chain: Chain) -> str:
    header = _Header(
        format="zt-export", version=1, **chain.head.as_json(), signature=chain.signature
    )
    return "".join(f"{line}\n" for line in (header.model_dump_json(), *chain.events))


def read_export(text: str, what: str) -> Chain:
    first, *events = [line for line in text.split("\n") if line.strip()] or [""]
    try:
        fields = jsontext.loads(first, pairs=jsontext.unique_keys)
    except ValueError:
        raise BadInput(f"{what} is not an export: make one with `zt audit RUN --export`") from None
    header = validate(_Header, fields, f"{what}, the header")
    return Chain(Head(header.run_id, header.seq, header.hash), header.signature, events)
