"""What every detector is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from zt.detect.memory import Memory
from zt.detect.risk import Risk
from zt.effects import Action
from zt.transcript import Call, Reply


class NeedsTime(BaseException):
    """A step on the event loop needs the encoder. No Exception, lest it be taken for a fault."""


class Step(NamedTuple):
    memory: Memory
    reply: Reply
    #: Its calls, or its fenced commands.
    actions: Sequence[Action]
    #: Whether one of the latest calls seems to have failed, and whether one was refused.
    after_failure: Callable[[], bool] = lambda: False
    after_refusal: bool = False
    #: If so, slow work raises `NeedsTime` instead.
    on_event_loop: bool = False

    def every_action(self) -> Iterator[tuple[Call, Action]]:
        """Those that a script makes too, each with the call of the reply that it is part of."""
        pending = [(action.call, action) for action in reversed(self.actions)]
        while pending:
            call, action = pending.pop()
            yield call, action
            pending += ((call, inner) for inner in reversed(action.inner))


class Detector(Protocol):
    def __call__(self, step: Step, /) -> Iterable[Risk]:
        """The risks that one signal finds in a step. It changes nothing that a verdict rests on."""


def named(call: Call) -> str:
    return f"call to `{call.name}`" if call.name else "fenced command"
