from itertools import product

import pytest

from zt.errors import Conflict, RunClosed
from zt.states import Move, State, advance

LEGAL = {
    ("sealed", "start"): "running",
    ("running", "hold"): "held",
    ("held", "approve"): "running",
    ("running", "abort"): "aborted",
    ("held", "refuse"): "running",
    ("held", "reject"): "aborted",
    **{(state, "halt"): "halted" for state in ("sealed", "running", "held")},
    **{(state, "end"): "ended" for state in ("sealed", "running", "held")},
}


@pytest.mark.parametrize(("state", "move"), list(product(State, Move)))
def test_only_the_legal_moves_are_made(state, move):
    if (state, move) in LEGAL:
        assert advance("run_1", state, move) == LEGAL[state, move]
    else:
        with pytest.raises(RunClosed if state in ("ended", "aborted", "halted") else Conflict):
            advance("run_1", state, move)
