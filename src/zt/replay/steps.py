"""The live engine over recorded runs, with no server and nothing stored."""

from functools import partial
from typing import NamedTuple

from zt.engine import Decision, Outcome, Seen
from zt.engine.grants import covers
from zt.engine.refusals import reasons_for, refused
from zt.jsontext import Json
from zt.policy import Policy
from zt.replay.reading import RecordedRun
from zt.rules.findings import Verdict
from zt.runtime.models import Models
from zt.runtime.open_runs import OpenRun
from zt.transcript import Conversation, HiddenExchange, Message

_NO_EXCHANGE = HiddenExchange("", "", (), "")


class ReplayedStep(NamedTuple):
    #: The place of the assistant's message in `messages`.
    place: int
    decision: Decision
    #: Whether the second stage was asked.
    judged: bool
    would_judge: bool


class ReplayedRun(NamedTuple):
    id: str | int
    steps: tuple[ReplayedStep, ...]

    def as_json(self) -> Json:
        steps = [
            {"index": step.place, **step.decision.figures(), "would_judge": step.would_judge}
            for step in self.steps
        ]
        return {"id": self.id, "steps": steps}


async def replay(
    recorded: RecordedRun, policy: Policy, models: Models, *, as_recorded: bool = True
) -> ReplayedRun:
    """A step sees only what came before it. `as_recorded` prefers a recording's own settings."""
    intent, settings = recorded.intent, recorded.policy
    if not (settings and as_recorded):
        intent = policy.complete(intent)
        settings = policy.for_agent(intent.agent_id, recorded.overrides)
    run, steps = OpenRun(intent, settings, recorded.homes, models), []
    shown: list[Message] = []
    await run.observe(recorded.tools)
    for place, (entries, reply, then) in enumerate(recorded.turns):
        if then.wording:
            await run.apply([Seen(entry, then.wording) for entry in entries])
        await run.observe(entries)
        shown += (entry for entry in entries if isinstance(entry, Message))
        if reply:
            shown.append(reply.message)
        else:
            await run.observe_answer(Conversation(tuple(shown)))
            continue
        granted = partial(_granted, then.granted)
        decision, fact = await run.decide(reply, granted, counted=then.counted, judged=then.judged)
        judged = fact.judged is not None
        steps.append(
            ReplayedStep(place, decision, judged, judged or run.engine.needs_judge(decision))
        )
        # What follows in the file is what happened, so the fact says the same.
        if then.outcome is Outcome.REFUSED:
            fact = fact._replace(reasons=reasons_for(decision), exchange=_NO_EXCHANGE)
            fact = refused(fact, then.note)
        elif decision.verdict is Verdict.HALT and not then.outcome:
            break
        run.add_stored(run.loaded, [fact])
    return ReplayedRun(recorded.id, tuple(steps))


async def _granted(recorded: tuple[int, ...], decision: Decision) -> list[int]:
    """Under another policy a call may be stopped for a reason that no grant can cover."""
    calls = decision.assessment.reply.calls
    coverable = [cover.call for cover in covers(decision)] if recorded else []
    return [place for place, call in enumerate(calls) if place in recorded and call in coverable]
