"""Requests that go on to the provider."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from zt import jsontext
from zt.errors import BrokenReply, Unsupported
from zt.jsontext import Json
from zt.judge import Asked
from zt.runtime.monitor import Monitor
from zt.runtime.open_runs import OpenRun
from zt.runtime.standing import StandingKey
from zt.runtime.step import Answer, Step
from zt.server.http import compute, json_response, parse_object
from zt.server.providers import Providers
from zt.server.responder import Responder
from zt.server.upstream import Caller, Outgoing
from zt.store import steps
from zt.transcript import Refusal
from zt.wire import end_user, request_digest, splicing
from zt.wire.api import Address, Api, Screened
from zt.wire.relay import ProviderStreamError
from zt.wire.splicing import Parts

T = TypeVar("T")


class AgentRequest(NamedTuple):
    """One authenticated request from an agent."""

    monitor: Monitor
    providers: Providers
    caller: Caller
    run: OpenRun
    responder: Responder
    #: The family whose clients use this URL.
    family: str
    address: Address
    headers: Mapping[str, str]
    body: bytes
    #: A standing key, if the request names no run. Then `run` is only the pattern of its runs.
    key: StandingKey | None = None

    async def compute(self, work: Callable[[], T]) -> T:
        return await compute(self.body, work)

    def parsed(self) -> Json:
        return self.in_parts()[0]

    def in_parts(self) -> tuple[Json, Parts]:
        body, parts = parse_object(self.body, self.run.last_parts)
        return self.address.as_read(body), parts

    def outgoing(self, family: str, body: Json | None) -> Outgoing:
        return Outgoing(
            self.providers.choose(self.run.policy, family),
            "GET" if body is None else "POST",
            self.address.path,
            self.address.query,
            self.headers,
            body and body.get("model"),
            None if body is None else splicing.write(self.address.as_sent(body)),
        )


def _rewritten(api: Api, body: Json, run: OpenRun, refusals: tuple[Refusal, ...] = ()) -> Screened:
    """The request as the provider gets it."""
    policy = run.policy
    if refusals:
        body = api.asked_again(body, refusals)
    if policy.enabled:
        body = api.anchored(body, run.anchor, append=policy.anchor == "append")
    return (
        api.screened(body, run.engine.rulebook.allows_by_name)
        if policy.enforced
        else Screened(body)
    )


def _restored(api: Api, body: Json, run: OpenRun) -> Json:
    exchanges = run.engine.refusals.exchanges
    return api.restored(body, tuple(exchanges)) if exchanges else body


class _ModelCall:
    """A request for a model's reply, as a step drives it."""

    brings_reply = attended = False
    patience_s: float | None = None

    def __init__(self, api: Api, request: AgentRequest, body: Json) -> None:
        self.api = api.name
        self.asked = Asked(api.name, model if isinstance(model := body.get("model"), str) else "")
        self.conversation = api.read_request(body)
        self.removed_tools: tuple[str, ...] = ()
        #: Time spent waiting for the provider.
        self.provider_s = 0.0
        self._format, self._request, self._body = api, request, body
        self._responder = request.responder
        self._had_reply = False

    def move_to(self, run: OpenRun) -> None:
        self._request = self._request._replace(run=run)

    def digest(self) -> str:
        return request_digest(self._format, self._body)

    def place(self) -> str:
        return self._format.place(self._body)

    def cannot_refuse(self, answer: Answer) -> str:
        return self._format.cannot_refuse(self._body, jsontext.loads(answer.body))

    def watch_for_hang_up(self) -> None:
        self._responder.watch()

    def on_hold(self, body: str) -> None:
        self._had_reply = True
        if self._responder.relay:
            self._responder.relay.expect(jsontext.loads(body))

    async def ask(self, refusals: tuple[Refusal, ...]) -> Answer:
        responder, relay = self._responder, self._responder.relay
        outgoing = await self._request.compute(lambda: self._outgoing(refusals))
        if relay and self._had_reply:
            relay.start_over()
        self._had_reply, asked = True, time.perf_counter()
        feed = (lambda chunk: responder.send_early(relay.feed(chunk))) if relay else None
        try:
            incoming = await self._request.caller.call(outgoing, feed)
            self.provider_s += time.perf_counter() - asked
            responder.headers = incoming.headers
            reply = relay.reply() if relay and incoming.body is None else _parsed(incoming.body)
        except ProviderStreamError as error:
            raise ProviderStreamError(outgoing.upstream.masked(error.frames)) from None
        # The agent gets this parse written out again, so that it cannot read the bytes otherwise.
        return Answer(
            self._format.read_reply(reply, self._body),
            jsontext.dumps(reply),
            self._format.usage(reply),
        )

    def _outgoing(self, refusals: tuple[Refusal, ...]) -> Outgoing:
        api, run = self._format, self._request.run
        body, continues = _restored(api, self._body, run), self.conversation.continues
        if continues and body is not self._body:
            # The agent may know a released reply by the id of one that was refused before it.
            continues = api.read_request(body).continues
        if run.policy.enforced and not run.engine.released_ids.issuperset(continues):
            raise Unsupported(
                "This request builds on a stored response, item or thread that zt did not release "
                "in this run. Send the whole history instead."
            )
        body, self.removed_tools = _rewritten(api, body, run, refusals)
        return self._request.outgoing(api.family, body)


async def step(api: Api, request: AgentRequest) -> None:
    began, run, responder = time.perf_counter(), request.run, request.responder
    body, parts = await request.compute(request.in_parts)
    call = await request.compute(lambda: _ModelCall(api, request, body))
    turn = None
    if key := request.key:
        scope = key.scope(end_user(body))
        turn = await key.begin(await request.compute(lambda: key.clues(scope, call.conversation)))
        call.move_to(run := await key.run_of(turn))
    if body.get("stream"):
        responder.relay = api.relay(body, live_text=run.policy.live_text or not run.policy.enabled)
    taken, relay = Step(request.monitor, run, call), responder.relay
    waiting = responder.wait_for(taken.complete(), run.id)
    if key and turn:
        waiting = key.end(scope, turn, waiting, lambda text: api.read_reply(jsontext.loads(text)))
    release = await waiting
    await responder.finish(
        relay.release(jsontext.loads(release.body)) if relay else release.body.encode()
    )
    added = time.perf_counter() - began - call.provider_s - taken.waited_s
    request.monitor.metrics.added_latency.observe(added)
    run.last_parts = parts
    await run.apply()


def _parsed(body: bytes | None) -> Any:
    try:
        return jsontext.loads(body or b"")
    except ValueError:
        raise BrokenReply("The provider's reply is not JSON. Check its base URL.") from None


async def count_tokens(api: Api, request: AgentRequest) -> None:
    """Counted with the anchor and the hidden exchanges in, as it will be sent."""
    body = await request.compute(request.parsed)
    api.read_request(body)
    run = request.run
    if not request.key:
        await request.monitor.sync(run)
    await _relay(request, api.family, _rewritten(api, _restored(api, body, run), run).body)


async def pass_through(family: str, request: AgentRequest) -> None:
    await _relay(request, family, await request.compute(request.parsed))


async def models(request: AgentRequest) -> None:
    await _relay(request, request.family, None)


async def _relay(request: AgentRequest, family: str, body: Json | None) -> None:
    if not request.key:
        await request.monitor.database.read_row(steps.status, request.run.id)
    incoming = await request.caller.call(request.outgoing(family, body))
    await request.responder.respond(
        json_response(incoming.body or b"", incoming.status, incoming.headers)
    )
