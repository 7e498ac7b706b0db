"""Decisions on steps and texts that zt did not proxy."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from zt import jsontext
from zt.engine import Replied
from zt.errors import BadInput
from zt.jsontext import Json
from zt.judge import UNPROXIED
from zt.rules.findings import Verdict
from zt.runtime.step import Answer, Refused, Step, StillHeld
from zt.server.proxy import AgentRequest
from zt.server.responder import Responder
from zt.transcript import Conversation, Message, Refusal, Role
from zt.validation import Strict, validate
from zt.wire import chat
from zt.wire.content import declared


class Check(Strict):
    #: In Chat Completions form, and ending with the reply to check. Those that the run has
    #: already seen may be left out.
    messages: Annotated[list[dict[str, Any]], Field(min_length=1)]
    tools: list[Any] | None = None
    #: How long to wait if the step is held. Sending the same step again rejoins its hold.
    wait_s: Annotated[float, Field(ge=0, le=120)] = 0
    #: Whether a person is there to decide a step that would otherwise abort the run.
    attended: bool = False


class Text(Strict):
    #: Checked by hand, because pydantic refuses a string with a lone surrogate.
    text: Any
    #: The tool or document that the text came from. With it, the run remembers the text.
    source: Annotated[str, Field(min_length=1, max_length=2_000)] | None = None
    call_id: Annotated[str, Field(max_length=256)] = ""
    #: The `name` and `parameters` of the tool that the text describes.
    describes: dict[str, Any] | None = None


@dataclass
class CheckedReply:
    """A reply that the agent got by itself, as a step drives it."""

    api: str
    conversation: Conversation
    #: In Chat Completions form.
    message: Json
    #: What a resend would repeat.
    identity: object
    patience_s: float | None
    _responder: Responder
    attended: bool = False

    asked = UNPROXIED
    brings_reply = True
    removed_tools: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.answer = Answer(chat.read_assistant(self.message), jsontext.dumps(self.message))

    def digest(self) -> str:
        return jsontext.dumps([self.api, self.identity])

    async def ask(self, refusals: tuple[Refusal, ...]) -> Answer:
        return self.answer

    def cannot_refuse(self, answer: Answer) -> str:
        return ""

    def place(self) -> str:
        return ""

    def watch_for_hang_up(self) -> None:
        self._responder.watch()

    def on_hold(self, body: str) -> None:
        pass


def _read_check(request: AgentRequest) -> CheckedReply:
    body, parts = request.in_parts()
    asked = validate(Check, body, "check")
    # A small check must not take the place of the conversation that the gateway has parsed.
    if parts.size > request.run.last_parts.size:
        request.run.last_parts = parts
    *history, last = asked.messages
    if last.get("role") != "assistant":
        raise BadInput("messages: the last one should be the assistant's reply, to be checked")
    # Not pydantic's copies, which would each be read again.
    whole = chat.CHAT.read_request({"messages": body["messages"], "tools": body.get("tools")})
    earlier = whole.messages[: -len(chat.read_message(last, "the reply"))]
    shown = replace(whole, messages=earlier, index=len(history))
    waiting = asked.wait_s, request.responder, asked.attended
    return CheckedReply("check", shown, last, asked.messages, *waiting)


def _require_run(request: AgentRequest) -> None:
    """These requests need not hold the history, so nothing else tells whose they are."""
    if request.key:
        raise BadInput("With a standing key, name the conversation in the header x-zt-run.")


async def check(request: AgentRequest) -> None:
    _require_run(request)
    step = Step(request.monitor, request.run, await request.compute(lambda: _read_check(request)))
    # No rule and no score: they would show an agent how to get round them.
    try:
        release = await request.responder.wait_for(step.complete(), request.run.id)
        answer: Json = {"verdict": release.verdict.value, "hold_id": release.hold_id}
    except StillHeld as held:
        answer = {"verdict": Verdict.HOLD.value, "hold_id": held.hold_id}
        answer |= {"earlier_step": True} if held.earlier_step else {}
    except Refused as refused:
        answer = {"verdict": "refused", "hold_id": refused.fact.hold_id or None}
        answer["message"] = refusal_message(refused.fact)
    await _answer(request, answer)


def refusal_message(refused: Replied) -> str:
    """One text, which has to do as the result of each of the reply's calls."""
    assert refused.exchange
    results = refused.exchange.refusals[-1].results
    if len(set(results)) == 1:
        return results[0]
    calls = refused.reply.calls
    return "\n".join(f"{call.name}: {text}" for call, text in zip(calls, results, strict=True))


async def scan(request: AgentRequest) -> None:
    _require_run(request)
    asked = validate(Text, await request.compute(request.parsed), "scan")
    if not isinstance(asked.text, str):
        raise BadInput("scan: text: should be a string")
    text = await request.compute(lambda: jsontext.well_formed(asked.text))
    role = Role.TOOL if asked.call_id else Role.DOCUMENT
    message = Message(role, text, (), asked.call_id, asked.source or "")
    tool = declared(asked.describes, "describes", "parameters") if asked.describes else None
    scanning = request.monitor.scan(request.run, message, tool)
    await _answer(request, (await request.responder.wait_for(scanning, request.run.id)).as_json())


async def _answer(request: AgentRequest, answer: Json) -> None:
    await request.responder.finish(jsontext.dumps({"run_id": request.run.id, **answer}).encode())
