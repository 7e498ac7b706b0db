"""The live decision code over recorded runs, with no server and nothing stored."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from zt import jsontext
from zt.detect.memory import Memory
from zt.engine.assess import assess
from zt.engine.assessment import Assessment
from zt.errors import BadInput
from zt.intent import Intent
from zt.jsontext import Json
from zt.policy import Policy
from zt.rules.findings import Verdict
from zt.rules.rulebook import Rulebook
from zt.runtime.stages import Stages
from zt.transcript import Entry, Message, Reply, Role, Tool
from zt.validation import validate
from zt.wire.chat import read_assistant, read_message, read_tools


@dataclass(frozen=True, slots=True)
class Turn:
    """One item of a run's `messages`."""

    #: What it adds to the run's memory.
    messages: tuple[Message, ...]
    #: What is assessed, if the model wrote it.
    reply: Reply | None


@dataclass(frozen=True, slots=True)
class RecordedRun:
    id: str | int
    intent: Intent
    tools: tuple[Tool, ...]
    turns: tuple[Turn, ...]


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


def read_runs(path: Path) -> Iterator[RecordedRun]:
    """The runs in a JSON Lines file, one at a time."""
    try:
        # As bytes, so that a line that is not UTF-8 can be named.
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if text := line.decode("utf-8-sig").strip():
                        yield _read_run(text, number)
                except UnicodeDecodeError:
                    raise BadInput(f"{path} line {number}: not UTF-8. Save it as UTF-8.") from None
                except BadInput as error:
                    raise BadInput(f"{path} line {number}: {error}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def _read_run(line: str, number: int) -> RecordedRun:
    try:
        data = jsontext.loads(line)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"not JSON at column {error.colno} ({error.msg}). Put each run on one line."
        ) from None
    except ValueError as error:
        raise BadInput(f"not JSON: {error}") from None
    if not isinstance(data, dict):
        raise BadInput("should be an object with id, intent, tools and messages")
    run_id = data.get("id", f"line {number}")
    if type(run_id) not in (str, int):
        raise BadInput("id should be a string")
    if "intent" not in data:
        raise BadInput('intent is required, such as {"goal": "…"}')
    intent = validate(Intent, data["intent"], "intent")
    if not isinstance(messages := data.get("messages"), list):
        raise BadInput("messages should be a list of Chat Completions messages")
    turns = tuple(
        Turn(
            read_message(message, f"messages[{index}]"),
            read_assistant(message) if message["role"] == "assistant" else None,
        )
        for index, message in enumerate(messages)
    )
    run_id = jsontext.well_formed(run_id) if isinstance(run_id, str) else run_id
    return RecordedRun(run_id, intent, read_tools(data.get("tools")), turns)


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
        if reply and steps[-1].assessment.verdict is Verdict.HOLD:
            memory.read(Message(Role.APPROVED, calls=reply.calls))
    return ReplayedRun(run.id, tuple(steps))
