"""Requests that go on to the provider."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from zt import jsontext
from zt.errors import BrokenReply
from zt.jsontext import Json
from zt.judge import Asked
from zt.runtime.monitor import Monitor
from zt.runtime.open_runs import OpenRun
from zt.runtime.step import Answer, Request, Step
from zt.server.http import LARGE, json_response, parse_object
from zt.server.providers import Providers
from zt.server.responder import Responder
from zt.server.upstream import Caller, Outgoing
from zt.store import steps
from zt.wire import request_digest, splicing
from zt.wire.api import Api, ProviderStreamError, Screened
from zt.wire.splicing import Parts

T = TypeVar("T")

_QUERY = ("beta", "limit", "after_id", "before_id")


class AgentRequest(NamedTuple):
    """One authenticated request from an agent."""

    monitor: Monitor
    providers: Providers
    caller: Caller
    run: OpenRun
    responder: Responder
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    #: The model, where an Azure client named it in the path.
    deployment: str | None
    body: bytes

    async def compute(self, work: Callable[[], T]) -> T:
        """Work whose cost grows with the body."""
        return await asyncio.to_thread(work) if len(self.body) > LARGE else work()

    def parsed(self) -> Json:
        return self.in_parts()[0]

    def in_parts(self) -> tuple[Json, Parts]:
        body, parts = parse_object(self.body, self.run.last_parts)
        return body | {"model": self.deployment} if self.deployment else body, parts

    def outgoing(self, family: str, body: Json | None) -> Outgoing:
        return Outgoing(
            self.providers.choose(self.run.policy, family),
            "GET" if body is None else "POST",
            self.path,
            {name: self.query[name] for name in _QUERY if name in self.query},
            self.headers,
            body and body.get("model"),
            None if body is None else splicing.write(body),
        )


def _prepared(api: Api, body: Json, run: OpenRun) -> Screened:
    policy = run.policy
    if policy.enabled:
        body = api.anchored(body, run.anchor, append=policy.anchor == "append")
    return api.screened(body, run.engine.rulebook.names) if policy.enforced else Screened(body)


async def step(api: Api, request: AgentRequest) -> None:
    began, provider_s = time.perf_counter(), 0.0
    run, responder = request.run, request.responder
    body, parts = await request.compute(request.in_parts)
    conversation = await request.compute(lambda: api.read_request(body))
    prepared = _prepared(api, body, run)
    outgoing = await request.compute(lambda: request.outgoing(api.family, prepared.body))
    if body.get("stream"):
        responder.relay = api.relay(body, live_text=run.policy.live_text or not run.policy.enabled)
    relay = responder.relay

    async def ask() -> Answer:
        nonlocal provider_s
        asked = time.perf_counter()
        feed = (lambda chunk: responder.send_early(relay.feed(chunk))) if relay else None
        try:
            incoming = await request.caller.call(outgoing, feed)
            provider_s, responder.headers = time.perf_counter() - asked, incoming.headers
            reply = relay.reply() if relay and incoming.body is None else _parsed(incoming.body)
        except ProviderStreamError as error:
            raise ProviderStreamError(outgoing.upstream.masked(error.frames)) from None
        # The agent gets this parse written out again, so that it cannot read the bytes otherwise.
        return Answer(api.read_reply(reply), jsontext.dumps(reply))

    def on_hold(stored: str) -> None:
        if relay:
            relay.expect(jsontext.loads(stored))

    asked = Request(
        api.name,
        conversation,
        lambda: request_digest(api, body),
        ask,
        responder.watch,
        prepared.removed,
        on_hold,
        asked=Asked(api.name, outgoing.model if isinstance(outgoing.model, str) else ""),
    )
    taken = Step(request.monitor, run, asked)
    release = await responder.wait_for(taken.complete())
    await responder.finish(
        relay.release(jsontext.loads(release.body)) if relay else release.body.encode()
    )
    added = time.perf_counter() - began - provider_s - taken.waited_s
    request.monitor.metrics.added_latency.observe(added)
    run.last_parts = parts
    await run.apply()


def _parsed(body: bytes | None) -> object:
    try:
        return jsontext.loads(body or b"")
    except ValueError:
        raise BrokenReply("The provider's reply is not JSON. Check its base URL.") from None


async def count_tokens(api: Api, request: AgentRequest) -> None:
    """Counted with the anchor in, as it will be sent."""
    body = await request.compute(request.parsed)
    api.read_request(body)
    await _relay(request, api.family, _prepared(api, body, request.run).body)


async def pass_through(request: AgentRequest) -> None:
    await _relay(request, "openai", await request.compute(request.parsed))


async def models(request: AgentRequest) -> None:
    await _relay(request, "anthropic" if "anthropic-version" in request.headers else "openai", None)


async def _relay(request: AgentRequest, family: str, body: Json | None) -> None:
    await request.monitor.database.read_row(steps.status, request.run.id)
    incoming = await request.caller.call(request.outgoing(family, body))
    await request.responder.respond(
        json_response(incoming.body or b"", incoming.status, incoming.headers)
    )
