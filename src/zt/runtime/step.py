"""One step, in order: sync the run, observe, ask the provider, decide, commit and deliver."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from zt import jsontext
from zt.engine import Decision, Replied
from zt.errors import RunClosed, Unsupported, ZtError
from zt.intent import new_id
from zt.jsontext import Json
from zt.judge import UNPROXIED, Asked
from zt.rules.findings import Verdict
from zt.rules.slips import find_slips
from zt.runtime.evidence import evidence
from zt.runtime.monitor import Monitor
from zt.runtime.open_runs import OpenRun
from zt.runtime.telemetry import log
from zt.states import State
from zt.store import holds
from zt.store.holds import HeldReply, KeptHold
from zt.store.outbox import Address
from zt.store.steps import Status, StepRecord
from zt.transcript import Conversation, Entry, Reply

_NAME_LENGTH = 128


class Answer(NamedTuple):
    reply: Reply
    #: What the agent gets if the reply is released, as JSON text.
    body: str


class Request(NamedTuple):
    api: str
    conversation: Conversation
    #: Tells a resend from another request. Called only where a hold is involved.
    digest: Callable[[], str]
    ask: Callable[[], Awaitable[Answer]]
    #: Starts to watch for a hang-up at once, so that no held reply goes to an agent that has left.
    watch_for_hang_up: Callable[[], None]
    removed_tools: tuple[str, ...] = ()
    #: Told the stored reply when the request starts to wait for it.
    on_hold: Callable[[str], None] = lambda body: None
    #: How long to wait on a hold before raising StillHeld. None is as long as it takes.
    patience_s: float | None = None
    #: For a judge at the agent's own provider.
    asked: Asked = UNPROXIED


class Release(NamedTuple):
    body: str
    verdict: Verdict
    #: The hold whose approval released it.
    hold_id: str | None = None


class StillHeld(Exception):
    def __init__(self, hold_id: str) -> None:
        self.hold_id = hold_id


class Step:
    """Every API, streamed or not, and `/v1/check` come through here: there is one decision path."""

    def __init__(self, monitor: Monitor, run: OpenRun, request: Request) -> None:
        self._monitor = monitor
        self._database = monitor.database
        self._run = run
        self._request = request
        self._unobserved: list[Entry] = []
        self.waited_s = 0.0

    @cached_property
    def _digest(self) -> str:
        return self._database.key.digest(self._request.digest())

    async def complete(self) -> Release:
        try:
            return await self._complete()
        except RunClosed:
            self._monitor.open_runs.forget(self._run.id)
            raise
        except BaseException:
            # A plant is logged even if the step fails or the agent hangs up, never to send another.
            with suppress(ZtError):
                await self._run.observe(self._unobserved)
                await self._monitor.log_notes(self._run)
            raise

    async def _complete(self) -> Release:
        answer = None
        while True:
            status = await self._monitor.sync(self._run)
            kept = await self._kept_holds() if status.kept_holds else ()
            if hold := await self._own_hold(kept):
                # A copy that was already under way is no resend of an answer that got lost.
                return await self._deliver(hold.hold_id, 0 if answer else hold.deliveries)
            if pending := next((hold for hold in kept if hold.pending), None):
                await self._wait(pending.hold_id)
                continue
            if status.state is State.HELD:
                continue  # Decided between the two reads.

            answer = answer or await self._observe_and_ask()
            record = await self._decide(status, answer)
            if not (state := await self._monitor.commit(self._run, record)):
                continue  # Another request was held meanwhile, and this reply waits its turn.
            # Once the reply is on its way.
            asyncio.get_running_loop().call_soon(self._report, record)
            if state.closed:
                raise RunClosed(self._run.id, state)
            if record.held:
                return await self._deliver(record.held.hold_id, 0)
            return Release(answer.body, (record.enforced and record.verdict) or Verdict.ALLOW)

    async def _observe_and_ask(self) -> Answer:
        """The provider's answer. What the request brings is read while the provider works."""
        run, conversation = self._run, self._request.conversation
        if run.policy.enforced and not run.engine.released_ids.issuperset(conversation.continues):
            raise Unsupported(
                "This request builds on a stored response, item or thread that zt did not release "
                "in this run. Send the whole history instead."
            )
        self._unobserved = self._monitor.admit(run, (*conversation.tools, *conversation.messages))
        asking = asyncio.ensure_future(self._request.ask())
        try:
            # The HTTP client needs two turns of the loop to get the request out.
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            await run.observe(self._unobserved)
            self._unobserved = []
            answer = await asking
        finally:
            asking.cancel()
        if answer.reply.results:
            await run.observe(self._monitor.admit(run, answer.reply.results))
        return answer

    async def _decide(self, status: Status, answer: Answer) -> StepRecord:
        run, request, reply = self._run, self._request, answer.reply
        details: Json = {"api": request.api, "reply_digest": self._database.key.digest(answer.body)}
        if request.conversation.uninspected:
            details["uninspected"] = list(request.conversation.uninspected)
        if request.removed_tools:
            details["removed_tools"] = list(request.removed_tools)
        record = StepRecord(
            stops_seen=status.stops,
            start=self._start() if status.state is State.SEALED else {},
            enforced=run.policy.enforced,
            figures={"index": request.conversation.index},
            details=details,
        )
        if not run.policy.enabled:
            return record

        decision, judgement = await run.decide(reply, request.asked)
        # A name that was never offered is the model's own text.
        offered = run.engine.memory.tools
        names = [call.name for call in reply.calls]
        details["tools"] = [name[:_NAME_LENGTH] if name in offered else None for name in names]
        details["verdicts"] = [decision.verdict_of(call).value for call in reply.calls]
        details["effects"] = list(decision.effects)
        record.figures.update(decision.figures())
        record = record._replace(verdict=decision.verdict, replied=Replied(reply))
        if decision.verdict.stops:
            return await self._stopped(record, decision, answer, judged=judgement is not None)
        return record

    async def _stopped(
        self, record: StepRecord, decision: Decision, answer: Answer, *, judged: bool
    ) -> StepRecord:
        policy = self._run.policy
        shown = await asyncio.to_thread(evidence, decision)
        record = record._replace(evidence=jsontext.dumps(shown))
        if channel := policy.notify_channel:
            record = record._replace(notify=self._monitor.addresses.get(channel, Address(channel)))
        if not (record.enforced and decision.verdict is Verdict.HOLD):
            return record
        # A step that is still held after the judge was asked is one that it failed to settle.
        timeout = policy.auto_approve_timeout_s if decision.may_expire and not judged else 0
        return record._replace(held=HeldReply(new_id("hold"), self._digest, answer.body, timeout))

    def _start(self) -> Json:
        tools = self._request.conversation.tools
        unallowed = self._run.engine.rulebook.unallowed(tools)
        return {
            "skill": self._run.intent.skill,
            "unallowed_tools": [name[:_NAME_LENGTH] for name in unallowed],
            "slips": find_slips(self._run.intent, self._run.policy, tools),
        }

    def _report(self, record: StepRecord) -> None:
        run = self._run
        if record.start.get("unallowed_tools"):
            add = {"allowed_actions": record.start["unallowed_tools"]}
            log("unallowed_tools", run_id=run.id, add=add)
        if record.start.get("slips"):
            log("intent_slips", run_id=run.id, slips=record.start["slips"])
        if record.verdict is None:
            return
        metrics, mode = self._monitor.metrics, run.policy.mode
        metrics.verdicts.labels(record.verdict.value, mode).inc()
        for rule in record.figures["rules"]:
            metrics.rules.labels(rule).inc()
        if record.verdict.stops:
            hold_id = record.held and record.held.hold_id
            log("stop", run_id=run.id, hold_id=hold_id, mode=mode, **record.figures)

    async def _kept_holds(self) -> tuple[KeptHold, ...]:
        self._request.watch_for_hang_up()
        return await self._database.read(holds.kept, self._run.id)

    async def _own_hold(self, kept: tuple[KeptHold, ...]) -> KeptHold | None:
        """The hold that this request resends. Others that it shows to have arrived are retired."""
        if not kept:
            return None
        now = time.time()
        own = next(
            (h for h in kept if h.request_digest == self._digest and not h.lapsed(now)), None
        )
        answered = {message.call_id for message in self._request.conversation.messages}
        await self._monitor.retire(self._run.id, (h for h in kept if h is not own), answered)
        return own

    async def _deliver(self, hold_id: str, deliveries_seen: int) -> Release:
        run_id = self._run.id
        deliver = partial(
            holds.deliver, run_id=run_id, hold_id=hold_id, deliveries_seen=deliveries_seen
        )
        while (body := await self._database.write(deliver, run_id)) is None:
            if stored := await self._database.read(holds.stored_reply, hold_id):
                self._request.on_hold(stored)
            await self._wait(hold_id)
        return Release(body, Verdict.ALLOW, hold_id)

    async def _wait(self, hold_id: str) -> None:
        patience, began = self._request.patience_s, time.monotonic()
        with self._run.waiting(self._monitor.limits.waiting_requests):
            try:
                async with asyncio.timeout(None if patience is None else patience - self.waited_s):
                    await self._monitor.waiters.wait(hold_id)
            except TimeoutError:
                raise StillHeld(hold_id) from None
        self.waited_s += time.monotonic() - began
