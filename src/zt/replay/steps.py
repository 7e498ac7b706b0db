"""The live decision code over recorded runs, with no server and nothing stored."""

from dataclasses import dataclass

from zt.detect.memory import Memory
from zt.engine.assess import assess
from zt.engine.assessment import Assessment
from zt.jsontext import Json
from zt.policy import Policy
from zt.replay.reading import RecordedRun
from zt.rules.findings import Verdict
from zt.rules.rulebook import Rulebook
from zt.runtime.stages import Stages
from zt.transcript import Entry, Reply


@dataclass(frozen=True, slots=True)
class Step:
    #: The place of the assistant's message in `messages`.
    index: int
    reply: Reply
    assessment: Assessment
    #: Whether the second stage was asked.
    judged: bool


@dataclass(frozen=True, slots=True)
class ReplayedRun:
    id: str | int
    steps: tuple[Step, ...]

    def as_json(self) -> Json:
        steps = [{"index": step.index, **step.assessment.figures()} for step in self.steps]
        return {"id": self.id, "steps": steps}


async def replay(run: RecordedRun, policy: Policy, stages: Stages) -> ReplayedRun:
    """A step sees only what came before it. A hold goes on as if approved; a halt ends it."""
    intent = policy.complete(run.intent)
    settings = policy.for_agent(intent.agent_id)
    rulebook, memory = Rulebook(intent, settings), Memory(intent, settings)

    async def remember(*entries: Entry) -> None:
        for entry in entries:
            memory.read(entry, await stages.screen(entry, memory))

    steps = []
    await remember(*run.tools)
    for index, turn in enumerate(run.turns):
        if reply := turn.reply:
            await remember(*reply.results)
            first = assess(rulebook, memory, reply)
            assessment, judgement = await stages.second_stage(rulebook, memory, reply, first)
            steps.append(Step(index, reply, assessment, judged=judgement is not None))
            if assessment.verdict is Verdict.HALT:
                break
        await remember(*turn.messages)
    return ReplayedRun(run.id, tuple(steps))
