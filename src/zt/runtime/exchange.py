"""One request's way from the agent to a released reply."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

from zt import jsontext
from zt.engine.assess import may_expire
from zt.engine.assessment import Assessment
from zt.errors import RunClosed, Unsupported, ZtError
from zt.intent import new_id
from zt.jsontext import Json
from zt.rules.findings import Verdict
from zt.runtime.evidence import evidence
from zt.runtime.live import MUCH_TEXT, LiveRun, size_of_all
from zt.runtime.monitor import Monitor
from zt.runtime.telemetry import log
from zt.states import State
from zt.store import holds, readings, steps
from zt.store.holds import HeldReply, LiveHold
from zt.store.outbox import Address
from zt.store.readings import Reading
from zt.store.steps import Recorded, Status, Step
from zt.transcript import Conversation, Entry, Reply

_NAME_LENGTH = 128
_FEW_READINGS = 20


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
    attend: Callable[[], None]
    removed_tools: tuple[str, ...] = ()
    #: Told the stored reply when the request starts to wait for it.
    on_hold: Callable[[str], None] = lambda body: None
    #: How long to wait on a hold before raising StillHeld. None is as long as it takes.
    patience_s: float | None = None


class Release(NamedTuple):
    body: str
    verdict: Verdict
    #: The hold whose approval released it.
    hold_id: str | None = None


def _is_brief(step: Step) -> bool:
    if step.notes or (step.verdict and step.verdict.stops):
        return False
    readings = (*step.readings, step.reply) if step.reply else step.readings
    return len(readings) <= _FEW_READINGS and size_of_all(readings) < MUCH_TEXT


class StillHeld(Exception):
    def __init__(self, hold_id: str) -> None:
        self.hold_id = hold_id


class Exchange:
    """Every API, streamed or not, and `/v1/check` come through here: there is one decision path."""

    def __init__(self, monitor: Monitor, run: LiveRun, request: Request) -> None:
        self._monitor = monitor
        self._database = monitor.database
        self._run = run
        self._request = request
        self.waited_s = 0.0

    @cached_property
    def _digest(self) -> str:
        return self._database.key.digest(self._request.digest())

    async def complete(self) -> Release:
        try:
            return await self._complete()
        except RunClosed:
            self._monitor.live.forget(self._run.id)
            raise
        except Exception:
            await self._save_notes()
            raise

    async def _save_notes(self) -> None:
        """A plant is logged even if its step fails, since the agent may never send another."""
        run = self._run
        unsaved, notes = await run.take_unsaved()
        with suppress(ZtError):
            if notes:
                await self._database.write(
                    lambda tx: steps.note(tx, run.id, notes, unsaved), run.id
                )
                return
        run.give_back(unsaved, notes)

    async def _complete(self) -> Release:
        answer = None
        while True:
            status = await self._database.glance(steps.status, self._run.id)
            live = await self._live_holds() if status.live_holds else ()
            if hold := await self._own_hold(live):
                # A copy that was already under way is no resend of an answer that got lost.
                return await self._collect(hold.hold_id, 0 if answer else hold.deliveries)
            if pending := next((hold for hold in live if hold.pending), None):
                await self._wait(pending.hold_id)
                continue
            if status.state is State.HELD:
                continue  # Decided between the two reads.

            await self._catch_up(status)
            answer = answer or await self._ask()
            step = await self._decide(status, answer)
            if not (recorded := await self._commit(step)):
                continue  # Another request was held meanwhile, and this reply waits its turn.
            if recorded.state.closed:
                raise RunClosed(self._run.id, recorded.state)
            if recorded.hold_id:
                return await self._collect(recorded.hold_id, 0)
            if step.reply:
                self._run.released(step.reply)
            return Release(answer.body, (step.enforced and step.verdict) or Verdict.ALLOW)

    async def _live_holds(self) -> tuple[LiveHold, ...]:
        self._request.attend()
        return await self._database.read(holds.live, self._run.id)

    async def _own_hold(self, live: tuple[LiveHold, ...]) -> LiveHold | None:
        """The hold that this request resends. Others that it shows to have arrived are retired."""
        if not live:
            return None
        now = time.time()
        own = next(
            (h for h in live if h.request_digest == self._digest and not h.lapsed(now)), None
        )
        answered = {message.call_id for message in self._request.conversation.messages}
        await self._monitor.retire(self._run.id, (h for h in live if h is not own), answered)
        return own

    async def _collect(self, hold_id: str, deliveries_seen: int) -> Release:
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

    async def _catch_up(self, status: Status) -> None:
        run, conversation = self._run, self._request.conversation
        if run.loaded < status.readings:
            stored = await self._database.read(
                readings.between, run.id, run.loaded, status.readings
            )
            await run.restore(stored)
            run.loaded = max(run.loaded, status.readings)
        if run.policy.enforced and not run.released_ids.issuperset(conversation.continues):
            raise Unsupported(
                "This request builds on a stored response, item or thread that zt did not release "
                "in this run. Send the whole history instead."
            )

    async def _ask(self) -> Answer:
        """The provider's answer. What the request brings is read while the provider works."""
        conversation = self._request.conversation
        new = self._admit((*conversation.tools, *conversation.messages))
        asking = asyncio.ensure_future(self._request.ask())
        try:
            # The HTTP client needs two turns of the loop to get the request out.
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            await self._learn(new)
            answer = await asking
        finally:
            asking.cancel()
        if answer.reply.results:
            await self._learn(self._admit(answer.reply.results))
        return answer

    def _admit(self, entries: Iterable[Entry]) -> list[Entry]:
        most = self._monitor.limits.run_memory_bytes
        return self._run.admit(entries, most) if self._run.policy.enabled else []

    async def _learn(self, new: list[Entry]) -> None:
        run, monitor = self._run, self._monitor
        # Tools first: whether a user's message needs screening depends on there being any.
        for _, group in groupby(new, type):
            screened = [Reading(e, await monitor.stages.screen(e, run.memory)) for e in group]
            await run.learn(screened, monitor.plant_event)

    async def _decide(self, status: Status, answer: Answer) -> Step:
        run, request, reply = self._run, self._request, answer.reply
        details: Json = {"api": request.api, "reply_digest": self._database.key.digest(answer.body)}
        if request.conversation.uninspected:
            details["uninspected"] = list(request.conversation.uninspected)
        if request.removed_tools:
            details["removed_tools"] = list(request.removed_tools)
        step = Step(
            run_id=run.id,
            stops_seen=status.stops,
            start=self._start() if status.state is State.SEALED else {},
            reply=Reading(reply.message, ids=reply.ids) if run.policy.enabled else None,
            enforced=run.policy.enforced,
            figures={"index": request.conversation.index},
            details=details,
        )
        if not run.policy.enabled:
            return step

        assessment, unsettled = await self._assess(reply)
        # A name that was never offered is the model's own text.
        offered = run.memory.tools
        tools = [c.name[:_NAME_LENGTH] if c.name in offered else None for c in reply.calls]
        step = step._replace(
            verdict=assessment.verdict,
            figures=step.figures | assessment.figures(),
            details=details | {"tools": tools, "effects": list(assessment.effects)},
        )
        if not assessment.verdict.stops:
            return step

        shown = jsontext.dumps(await asyncio.to_thread(evidence, reply, assessment))
        step = step._replace(evidence=shown)
        if channel := run.policy.notify_channel:
            step = step._replace(notify=self._monitor.addresses.get(channel, Address(channel)))
        if step.enforced and assessment.verdict is Verdict.HOLD:
            expires = may_expire(assessment) and not unsettled
            timeout = run.policy.auto_approve_timeout_s if expires else 0
            step = step._replace(held=HeldReply(new_id("hold"), self._digest, answer.body, timeout))
        return step

    def _start(self) -> Json:
        unallowed = self._run.rulebook.unallowed(self._request.conversation.tools)
        return {
            "skill": self._run.intent.skill,
            "unallowed_tools": [name[:_NAME_LENGTH] for name in unallowed],
        }

    async def _assess(self, reply: Reply) -> tuple[Assessment, bool]:
        """The assessment, and whether the judge failed to settle it."""
        run, stages = self._run, self._monitor.stages
        first = await run.assess(reply)
        assessment, judgement = await stages.second_stage(run.rulebook, run.memory, reply, first)
        if judgement:
            run.note(self._monitor.judge_event(judgement))
        return assessment, judgement is not None and assessment.verdict is Verdict.HOLD

    async def _commit(self, step: Step) -> Recorded | None:
        run = self._run
        unsaved, notes = await run.take_unsaved()
        step = step._replace(readings=unsaved, notes=notes)
        recorded = None
        try:
            write = self._database.write_brief if _is_brief(step) else self._database.write
            recorded = await write(partial(steps.record, step=step), run.id)
        finally:
            if recorded is None:
                run.give_back(unsaved, notes)
        if recorded:
            if recorded.readings.start == run.loaded:
                run.loaded = recorded.readings.stop
            # Once the reply is on its way.
            asyncio.get_running_loop().call_soon(self._report, step, recorded)
        return recorded

    def _report(self, step: Step, recorded: Recorded) -> None:
        if step.start.get("unallowed_tools"):
            add = {"allowed_actions": step.start["unallowed_tools"]}
            log("unallowed_tools", run_id=step.run_id, add=add)
        if step.verdict is None:
            return
        metrics, mode = self._monitor.metrics, self._run.policy.mode
        metrics.verdicts.labels(step.verdict.value, mode).inc()
        for rule in step.figures["rules"]:
            metrics.rules.labels(rule).inc()
        if step.verdict.stops:
            log("stop", run_id=step.run_id, hold_id=recorded.hold_id, mode=mode, **step.figures)
