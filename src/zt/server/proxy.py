"""Requests that go on to the provider."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from zt import jsontext
from zt.errors import BrokenReply
from zt.jsontext import Json
from zt.runtime.exchange import Answer, Exchange, Request
from zt.runtime.live import LiveRun
from zt.runtime.monitor import Monitor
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


class Visit(NamedTuple):
    """One authenticated request from an agent."""

    monitor: Monitor
    providers: Providers
    caller: Caller
    run: LiveRun
    line: Responder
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


def _prepared(api: Api, body: Json, run: LiveRun) -> Screened:
    policy = run.policy
    if policy.enabled:
        body = api.anchored(body, run.anchor, append=policy.anchor == "append")
    return api.screened(body, run.rulebook.names) if policy.enforced else Screened(body)


async def step(api: Api, visit: Visit) -> None:
    began, provider_s = time.perf_counter(), 0.0
    run, line = visit.run, visit.line
    body, parts = await visit.compute(visit.in_parts)
    conversation = await visit.compute(lambda: api.read_request(body))
    prepared = _prepared(api, body, run)
    outgoing = await visit.compute(lambda: visit.outgoing(api.family, prepared.body))
    if body.get("stream"):
        line.relay = api.relay(body, live_text=run.policy.live_text or not run.policy.enabled)
    relay = line.relay

    async def ask() -> Answer:
        nonlocal provider_s
        asked = time.perf_counter()
        feed = (lambda chunk: line.send_early(relay.feed(chunk))) if relay else None
        try:
            incoming = await visit.caller.call(outgoing, feed)
            provider_s, line.headers = time.perf_counter() - asked, incoming.headers
            reply = relay.reply() if relay and incoming.body is None else _parsed(incoming.body)
        except ProviderStreamError as error:
            raise ProviderStreamError(outgoing.upstream.masked(error.frames)) from None
        # The agent gets this parse written out again, so that it cannot read the bytes otherwise.
        return Answer(api.read_reply(reply), jsontext.dumps(reply))

    def on_hold(stored: str) -> None:
        if relay:
            relay.expect(jsontext.loads(stored))

    request = Request(
        api.name,
        conversation,
        lambda: request_digest(api, body),
        ask,
        line.watch,
        prepared.removed,
        on_hold,
    )
    exchange = Exchange(visit.monitor, run, request)
    release = await line.wait_for(exchange.complete())
    await line.finish(
        relay.release(jsontext.loads(release.body)) if relay else release.body.encode()
    )
    added = time.perf_counter() - began - provider_s - exchange.waited_s
    visit.monitor.metrics.added_latency.observe(added)
    run.last_parts = parts
    await run.read_released()


def _parsed(body: bytes | None) -> object:
    try:
        return jsontext.loads(body or b"")
    except ValueError:
        raise BrokenReply("The provider's reply is not JSON. Check its base URL.") from None


async def count_tokens(api: Api, visit: Visit) -> None:
    """Counted with the anchor in, as it will be sent."""
    body = await visit.compute(visit.parsed)
    api.read_request(body)
    await _relay(visit, api.family, _prepared(api, body, visit.run).body)


async def pass_through(visit: Visit) -> None:
    await _relay(visit, "openai", await visit.compute(visit.parsed))


async def models(visit: Visit) -> None:
    await _relay(visit, "anthropic" if "anthropic-version" in visit.headers else "openai", None)


async def _relay(visit: Visit, family: str, body: Json | None) -> None:
    await visit.monitor.database.glance(steps.status, visit.run.id)
    incoming = await visit.caller.call(visit.outgoing(family, body))
    await visit.line.respond(json_response(incoming.body or b"", incoming.status, incoming.headers))
