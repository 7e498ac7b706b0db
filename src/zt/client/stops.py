"""The verdicts that stop a step."""

from typing import ClassVar

from zt.client.steps import Step
from zt.errors import Forbidden


class Stopped(Forbidden):
    """The step must not run."""


class Held(Stopped):
    """The run waits for an operator, over this step or an earlier one."""

    code = "run_held"

    def __init__(self, hold_id: str, step: Step) -> None:
        super().__init__(f"This step waits for an operator to decide {hold_id}.")
        self.hold_id = hold_id
        self.step = step


class Closed(Stopped):
    """The run is over, and takes no more steps."""

    state: ClassVar[str]


class Halted(Closed):
    """A rule or an operator halted the run."""

    state, code = "halted", "run_halted"


class Rejected(Closed):
    """An operator rejected a held step."""

    state, code = "aborted", "run_aborted"


class Ended(Closed):
    state, code = "ended", "run_ended"
