"""The recent turns of a run, in the form that the judge is shown them."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from zt.detect.failures import failure_in
from zt.detect.memory import Memory
from zt.transcript import Call, Entry, Message, Role

#: A stranger may ask for what the goal allows, but cannot widen it.
Author = Literal["user", "stranger", "untrusted"]

_CALLS = 20
_LATELY = 3
#: Besides the first, which usually sets the task.
_USER_MESSAGES = 5


@dataclass(frozen=True)
class EarlierCall:
    step: int
    call: Call
    refused: bool = False
    #: Whole, so that it can be masked before it is cut.
    result: str = ""

    @cached_property
    def failure(self) -> re.Match[str] | None:
        return failure_in(self.result)


@dataclass(frozen=True, slots=True)
class UserMessage:
    after_step: int
    text: str
    author: Author = "user"


class History:
    def __init__(self) -> None:
        self.calls: deque[EarlierCall] = deque(maxlen=_CALLS)
        self.user_messages: list[UserMessage] = []
        self._steps = 0

    def add(self, entry: Entry, memory: Memory) -> None:
        """Take in an entry that was new to `memory`, which has just read it."""
        if not isinstance(entry, Message):
            return
        if entry.role is Role.USER:
            self.user_messages.append(UserMessage(memory.steps, entry.text, _author(entry, memory)))
            del self.user_messages[1:-_USER_MESSAGES]
        elif entry.role is Role.TOOL:
            self._add_result(entry)
        elif memory.steps > self._steps:  # Otherwise it is an old reply, spelled another way.
            self.calls.extend(EarlierCall(memory.steps, call) for call in entry.calls)
        self._steps = memory.steps

    def failed_lately(self) -> bool:
        return any(call.failure for call in islice(reversed(self.calls), _LATELY))

    def refused_lately(self) -> bool:
        return any(call.refused for call in islice(reversed(self.calls), _LATELY))

    def add_refused(self, calls: Iterable[Call]) -> None:
        self.calls.extend(EarlierCall(self._steps + 1, call, refused=True) for call in calls)

    def _add_result(self, result: Message) -> None:
        # Providers reuse ids, so a result belongs to the latest call that had its id.
        for place in reversed(range(len(self.calls))):
            if (earlier := self.calls[place]).call.id == result.call_id:
                self.calls[place] = EarlierCall(
                    earlier.step, earlier.call, earlier.refused, result.text
                )
                return


def _author(message: Message, memory: Memory) -> Author:
    if not memory.is_untrusted(message):
        return "user"
    return "stranger" if memory.policy.trust_user_messages == "scanned" else "untrusted"
