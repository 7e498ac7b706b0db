"""Deciding whether a tool call runs."""

import json
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

import anyio

from zt.client import Allowed, AsyncRun, Held, Refused, Step
from zt.errors import Conflict
from zt.jsontext import Json

#: Tells the caller, while its call is held, that the guard is still there.
Pulse = Callable[[], Awaitable[None]]

_PULSE_S = 2


def identity(name: str, arguments: Json) -> str:
    return json.dumps([name, arguments], sort_keys=True)


@dataclass(slots=True)
class _Attempt:
    step: Step
    turn: anyio.Lock = field(default_factory=anyio.Lock)
    answer: Allowed | Refused | None = None


class Calls:
    """MCP has no way to resume a call, so the same name and arguments stand for the same step."""

    def __init__(self, run: AsyncRun, wait_s: float) -> None:
        self._run = run
        self._wait_s = wait_s
        #: Kept until a caller hears the answer, so that one who comes back finds the same hold.
        self._unsettled: dict[str, _Attempt] = {}

    async def admit(self, name: str, arguments: Json, tools: Iterable[Json], pulse: Pulse) -> str:
        """Returns the call's id if it may run, this once. Otherwise raises a ZtError."""
        key, deadline = identity(name, arguments), time.monotonic() + self._wait_s
        while True:
            if key not in self._unsettled:
                self._unsettled[key] = _Attempt(Step.call(name, arguments, tools=tools))
            attempt = self._unsettled[key]
            async with attempt.turn:
                if first := attempt.answer is None:
                    attempt.answer = await self._check(attempt.step, deadline, pulse)
                    del self._unsettled[key]
            if isinstance(attempt.answer, Refused):
                raise attempt.answer
            if first:
                return attempt.step.call_id
            if attempt.answer and attempt.answer.hold_id:
                raise Conflict("An identical call was approved, and only that one runs.")

    async def _check(self, step: Step, deadline: float, pulse: Pulse) -> Allowed | Refused:
        wait_s = 0.0
        while True:
            try:
                return await self._run.check(step, wait_s=wait_s)
            except Refused as refused:
                return refused
            except Held:
                if (wait_s := min(deadline - time.monotonic(), _PULSE_S)) <= 0:
                    raise
            await pulse()
