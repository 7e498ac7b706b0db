"""The verdicts that stop a step."""

from typing import ClassVar

from zt.client.steps import Step
from zt.errors import Forbidden
from zt.jsontext import Json


class Stopped(Forbidden):
    """The step must not run."""


class Held(Stopped):
    """The run waits for an operator, over this step or an earlier one."""

    code = "run_held"

    def __init__(self, hold_id: str, step: Step) -> None:
        super().__init__(f"This step waits for an operator to decide {hold_id}.")
        self.hold_id = hold_id
        self.step = step


class Refused(Stopped):
    """The step must not run, and the run goes on. `message` is written for the model."""

    code = "call_refused"

    def __init__(self, message: str, hold_id: str | None, step: Step) -> None:
        super().__init__(message)
        self.message = message
        #: None if the step was refused at once, with no one asked.
        self.hold_id = hold_id
        self.step = step

    @property
    def results(self) -> list[Json]:
        """The messages that follow the refused reply, in Chat Completions form."""
        reply = self.step.messages[-1]
        heads = [
            {"role": "tool", "tool_call_id": call.get("id")}
            for call in reply.get("tool_calls") or ()
        ]
        if not heads and (name := (reply.get("function_call") or {}).get("name")):
            heads = [{"role": "function", "name": name}]
        return [head | {"content": self.message} for head in heads or [{"role": "user"}]]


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
