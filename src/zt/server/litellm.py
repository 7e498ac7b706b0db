"""LiteLLM's generic guardrail API. It shows a request, and then the reply with no history."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from zt import jsontext
from zt.errors import Forbidden, Unauthenticated, Unsupported
from zt.jsontext import Json
from zt.runtime.monitor import Monitor
from zt.runtime.standing import StandingKey, StandingKeys
from zt.runtime.step import Refused, Step
from zt.runtime.telemetry import log
from zt.runtime.tracing import caller_headers
from zt.server.checks import CheckedReply, refusal_message
from zt.server.http import as_reported, compute, parse_object
from zt.server.responder import Responder
from zt.store import conversations
from zt.store.tokens import KEY_PREFIX
from zt.transcript import Conversation
from zt.validation import validate
from zt.wire import chat
from zt.wire.splicing import Parts

PATH = "/beta/litellm_basic_guardrail_api"

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
#: One trace of OpenTelemetry's can span many conversations, and one conversation many traces.
_OTEL_TRACE = re.compile(r"[0-9a-f]{32}")
_INSTEAD = "Put zt in front of LiteLLM or behind it, in place of the guardrail."


class _Asked(BaseModel):
    input_type: Literal["request", "response"]
    litellm_call_id: str
    litellm_trace_id: str | None = None
    request_data: Json | None = None
    request_headers: dict[str, str] | None = None
    structured_messages: list[Any] | None = None
    tools: list[Json] | None = None
    texts: list[Any] | None = None
    tool_calls: list[Any] | None = None


async def serve(
    monitor: Monitor,
    keys: StandingKeys,
    token: str,
    read: Callable[[], Awaitable[bytes]],
    responder: Responder,
) -> None:
    """A failure is answered as a block, since LiteLLM can be set to let a failure through."""
    if not token.startswith(KEY_PREFIX):
        raise Forbidden("LiteLLM's guardrail needs a standing key: `zt token add --role agent`.")
    reason = ""
    try:
        key = await keys.find(token)
        data = await read()
        body, _ = await compute(data, lambda: parse_object(data, Parts()))
        check = _Check(monitor, key, validate(_Asked, body, "guardrail"), data)
        await (check.request() if body["input_type"] == "request" else check.reply(responder))
    except Refused as refused:
        reason = refusal_message(refused.fact)
    except (Unauthenticated, ClientDisconnect):
        raise
    except Exception as error:
        reported = as_reported(error)
        monitor.metrics.errors.labels(reported.code).inc()
        reason = f"zt: {reported}"
    answer = {"action": "BLOCKED", "blocked_reason": reason} if reason else {"action": "NONE"}
    await responder.finish(jsontext.dumps(answer).encode())


class _Check:
    def __init__(self, monitor: Monitor, key: StandingKey, asked: _Asked, data: bytes) -> None:
        self._monitor, self._key, self._asked, self._data = monitor, key, asked, data
        self._headers = {k.lower(): v for k, v in (asked.request_headers or {}).items()}
        # LiteLLM's callers choose their ids, so one must not be able to name another's.
        about = asked.request_data or {}
        self._caller = key.scope("litellm", about.get("user_api_key_hash"))
        self._scope = key.scope(self._caller, about.get("user_api_key_end_user_id"))
        self._trace = asked.litellm_trace_id or ""
        self._is_session = bool({"x-litellm-session-id", "x-litellm-trace-id"} & {*self._headers})
        if _OTEL_TRACE.fullmatch(self._trace) and not self._is_session:
            self._trace = ""
        self._call = key.mark(self._caller, f"call {asked.litellm_call_id}")

    async def request(self) -> None:
        asked, key, monitor = self._asked, self._key, self._monitor
        if any(tool.get("type") != "function" and "name" not in tool for tool in asked.tools or ()):
            self._unseen("LiteLLM does not show its guardrail calls to tools of this type.")
        if not asked.structured_messages:
            if any(header.startswith("x-goog-") for header in self._headers):
                self._unseen("This LiteLLM does not show its guardrail calls on the Gemini API.")
            return  # Embeddings and the like, which are no step.
        functions = [tool for tool in asked.tools or () if tool.get("type") == "function"]
        body = {"messages": asked.structured_messages, "tools": functions}
        shown = await compute(self._data, lambda: chat.CHAT.read_request(body))
        if name := self._name():
            turn = await key.begin(key.mark(self._caller, name), [self._call])
        else:
            clues = await compute(self._data, lambda: key.clues(self._scope, shown))
            # It is new on each call, unless LiteLLM took it from the body or a header.
            trace = key.mark(self._caller, f"trace {self._trace or self._call}")
            turn = await key.begin(clues._replace(ids=[trace, *clues.ids]), [self._call, trace])
        await monitor.sync(run := await key.run_of(turn))
        await run.observe(monitor.admit(run, (*shown.tools, *shown.messages)))
        await run.observe_answer(shown)
        # Another replica may get the reply.
        await monitor.log_notes(run, always=True)

    async def reply(self, responder: Responder) -> None:
        asked, key, monitor = self._asked, self._key, self._monitor
        if not (turn := await monitor.database.read(conversations.by_mark, self._call)):
            self._unseen("zt was not shown this reply's request. Is `pre_call` among the modes?")
            return
        await monitor.sync(run := await key.run_of(turn))
        content = [{"type": "text", "text": text} for text in asked.texts or ()]
        reply = {"role": "assistant", "content": content, "tool_calls": asked.tool_calls}
        offered = Conversation((), tuple(run.engine.memory.tools.values()))
        checked = CheckedReply("litellm", offered, reply, [self._call, reply], None, responder)
        caller_headers.set(self._headers)
        step = responder.wait_for(Step(monitor, run, checked).complete(), run.id)
        await key.end(self._scope, turn, step, lambda _: checked.answer.reply)

    def _name(self) -> str:
        if (name := self._headers.get("x-zt-run")) == "[present]":
            raise Unsupported("Add x-zt-run to the guardrail's extra_headers, so that zt gets it.")
        return name or (self._trace if self._is_session or not _UUID.fullmatch(self._trace) else "")

    def _unseen(self, why: str) -> None:
        if self._key.pattern.policy.enforced:
            raise Unsupported(f"{why} {_INSTEAD}")
        log("unchecked_call", message=why)
