"""A signed statement of where every run stood.

Open runs are listed. Closed ones never change, so each is folded once into a running hash, the
ledger, and a checkpoint's size and cost do not grow with them.
"""

from collections.abc import Iterable
from typing import Literal, Self

import rfc8785

from zt.audit.events import Head, canonical_hash, timestamp
from zt.audit.keys import SigningKey
from zt.errors import BadInput
from zt.jsontext import Json
from zt.validation import Strict


def fold(ledger_hash: str, head: Head) -> str:
    return canonical_hash({"prev_hash": ledger_hash, **head.as_json()})


class Checkpoint(Strict):
    format: Literal["zt-checkpoint"] = "zt-checkpoint"
    version: Literal[1] = 1
    #: From 1. A run's seal says how many came before it, which tells which of them cover it.
    number: int
    time: str
    closed_runs: int
    ledger_hash: str
    open_runs: tuple[Head, ...]
    signature: str

    @classmethod
    def sign(
        cls,
        key: SigningKey,
        number: int,
        time: float,
        ledger: tuple[int, str],
        open_runs: Iterable[Head],
    ) -> Self:
        unsigned = cls(
            number=number,
            time=timestamp(time),
            closed_runs=ledger[0],
            ledger_hash=ledger[1],
            open_runs=tuple(open_runs),
            signature="",
        )
        return unsigned.model_copy(update={"signature": key.sign(unsigned.message())})

    def message(self) -> bytes:
        try:
            return rfc8785.dumps(self.model_dump(mode="json", exclude={"signature"}))
        except ValueError:
            raise BadInput("the checkpoint holds a value that zt never writes") from None

    def as_json(self) -> Json:
        return self.model_dump(mode="json")
