"""Decisions on steps and texts that zt did not proxy."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from zt import jsontext
from zt.errors import BadInput
from zt.rules.findings import Verdict
from zt.runtime.step import Answer, Request, Step, StillHeld
from zt.server.proxy import AgentRequest
from zt.transcript import Conversation, Message, Reply, Role
from zt.validation import Strict, validate
from zt.wire import chat


class Check(Strict):
    #: In Chat Completions form, and ending with the reply to check. Those that the run has
    #: already seen may be left out.
    messages: Annotated[list[dict[str, Any]], Field(min_length=1)]
    tools: list[Any] | None = None
    #: How long to wait if the step is held. Sending the same step again rejoins its hold.
    wait_s: Annotated[float, Field(ge=0, le=120)] = 0


class Text(Strict):
    #: Checked by hand, because pydantic refuses a string with a lone surrogate.
    text: Any
    #: The tool or document that the text came from. With it, the run remembers the text.
    source: Annotated[str, Field(min_length=1, max_length=2_000)] | None = None
    call_id: Annotated[str, Field(max_length=256)] = ""


def _read(step: Check) -> tuple[Conversation, Reply]:
    *history, last = step.messages
    if last.get("role") != "assistant":
        raise BadInput("messages: the last one should be the assistant's reply, the step to check")
    whole = chat.CHAT.read_request({"messages": step.messages, "tools": step.tools})
    earlier = whole.messages[: -len(chat.read_message(last, "the reply"))]
    return replace(whole, messages=earlier, index=len(history)), chat.read_assistant(last)


async def check(request: AgentRequest) -> None:
    step = validate(Check, await request.compute(request.parsed), "check")
    conversation, reply = await request.compute(lambda: _read(step))

    async def ask() -> Answer:
        return Answer(reply, jsontext.dumps(step.messages[-1]))

    def digest() -> str:
        return jsontext.dumps(["check", step.messages])

    asked = Request(
        "check", conversation, digest, ask, request.responder.watch, patience_s=step.wait_s
    )
    try:
        release = await request.responder.wait_for(
            Step(request.monitor, request.run, asked).complete()
        )
        verdict, hold_id = release.verdict, release.hold_id
    except StillHeld as held:
        verdict, hold_id = Verdict.HOLD, held.hold_id
    # No rule and no score: they would show an agent how to get round them.
    answer = {"run_id": request.run.id, "verdict": verdict.value, "hold_id": hold_id}
    await request.responder.finish(jsontext.dumps(answer).encode())


async def scan(request: AgentRequest) -> None:
    asked = validate(Text, await request.compute(request.parsed), "scan")
    if not isinstance(asked.text, str):
        raise BadInput("scan: text: should be a string")
    text = await request.compute(lambda: jsontext.well_formed(asked.text))
    role = Role.TOOL if asked.call_id else Role.DOCUMENT
    message = Message(role, text, (), asked.call_id, asked.source or "")
    result = await request.responder.wait_for(request.monitor.scan(request.run, message))
    await request.responder.finish(
        jsontext.dumps({"run_id": request.run.id, **result.as_json()}).encode()
    )
