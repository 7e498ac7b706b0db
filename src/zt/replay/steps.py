"""The live engine over recorded runs, with no server and nothing stored."""

from typing import NamedTuple

from zt.effects import Homes
from zt.engine import Decision, Replied
from zt.jsontext import Json
from zt.policy import Policy
from zt.replay.reading import RecordedRun
from zt.rules.findings import Verdict
from zt.runtime.models import Models
from zt.runtime.open_runs import OpenRun


class ReplayedStep(NamedTuple):
    #: The place of the assistant's message in `messages`.
    place: int
    decision: Decision
    #: Whether the second stage was asked.
    judged: bool


class ReplayedRun(NamedTuple):
    id: str | int
    steps: tuple[ReplayedStep, ...]

    def as_json(self) -> Json:
        steps = [{"index": step.place, **step.decision.figures()} for step in self.steps]
        return {"id": self.id, "steps": steps}


async def replay(recorded: RecordedRun, policy: Policy, models: Models) -> ReplayedRun:
    """A step sees only what came before it. A hold goes on as if approved; a halt ends it."""
    intent = policy.complete(recorded.intent)
    run = OpenRun(intent, policy.for_agent(intent.agent_id), Homes(), models)
    steps = []
    await run.observe(recorded.tools)
    for place, turn in enumerate(recorded.turns):
        if reply := turn.reply:
            await run.observe(reply.results)
            decision, judgement = await run.decide(reply)
            steps.append(ReplayedStep(place, decision, judged=judgement is not None))
            if decision.verdict is Verdict.HALT:
                break
            run.add_stored(run.loaded, [Replied(reply)])
        await run.observe(turn.messages)
    return ReplayedRun(recorded.id, tuple(steps))
