"""The life of a run, as one table."""

from enum import StrEnum

from zt.errors import Conflict, RunClosed


class State(StrEnum):
    SEALED = "sealed"
    RUNNING = "running"
    HELD = "held"
    ENDED = "ended"
    ABORTED = "aborted"
    HALTED = "halted"

    @property
    def closed(self) -> bool:
        return self not in TRANSITIONS


class Move(StrEnum):
    START = "start"
    HOLD = "hold"
    APPROVE = "approve"
    REFUSE = "refuse"
    REJECT = "reject"
    #: With no hold: a reply could not be refused, and there was no one to ask.
    ABORT = "abort"
    HALT = "halt"
    END = "end"


_CLOSE = {Move.HALT: State.HALTED, Move.END: State.ENDED}

#: A state that is no key here is final.
TRANSITIONS = {
    State.SEALED: {Move.START: State.RUNNING, **_CLOSE},
    State.RUNNING: {Move.HOLD: State.HELD, Move.ABORT: State.ABORTED, **_CLOSE},
    State.HELD: {
        Move.APPROVE: State.RUNNING,
        Move.REFUSE: State.RUNNING,
        Move.REJECT: State.ABORTED,
        **_CLOSE,
    },
}


def require_open(run_id: str, state: State) -> None:
    if state.closed:
        raise RunClosed(run_id, state)


def advance(run_id: str, state: State, move: Move) -> State:
    require_open(run_id, state)
    if move not in TRANSITIONS[state]:
        raise Conflict(f"Run {run_id} is {state}, so it cannot {move}.")
    return TRANSITIONS[state][move]
