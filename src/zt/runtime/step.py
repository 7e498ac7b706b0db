"""One step, in order: sync the run, observe, ask the provider, decide, commit and deliver."""

import asyncio
import time
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Protocol

from zt import jsontext
from zt.audit.verify import Tampered
from zt.engine import Decision, Outcome, Replied
from zt.engine.grants import covers
from zt.engine.refusals import reasons_for, refused
from zt.errors import RunClosed, ZtError
from zt.intent import new_id
from zt.jsontext import Json
from zt.judge import Asked
from zt.rules.findings import Verdict
from zt.rules.slips import find_slips
from zt.runtime.evidence import evidence
from zt.runtime.monitor import Monitor
from zt.runtime.open_runs import HEAVY, OpenRun, size_of
from zt.runtime.telemetry import log
from zt.states import State
from zt.store import grants, holds
from zt.store.holds import HoldTerms, KeptHold
from zt.store.outbox import Address
from zt.store.steps import Status, StepRecord
from zt.transcript import Conversation, Entry, HiddenExchange, Refusal, Reply

_NAME_LENGTH = 128


class Answer(NamedTuple):
    reply: Reply
    #: What the agent gets if the reply is released, as JSON text.
    body: str
    #: The provider's token counts.
    usage: dict[str, int] | None = None


class Request(Protocol):
    """What a way in gives a step."""

    api: str
    conversation: Conversation
    removed_tools: tuple[str, ...]
    #: Whether the reply is the agent's own, and there is no model to ask again.
    brings_reply: bool
    #: How long to wait on a hold before raising StillHeld. None is as long as it takes.
    patience_s: float | None
    #: Whether its caller can ask a person, where the policy names no one.
    attended: bool
    #: For a judge at the agent's own provider.
    asked: Asked

    def digest(self) -> str:
        """Tells a resend from another request."""

    async def ask(self, refusals: tuple[Refusal, ...]) -> Answer:
        """The model's reply, once it has been told of these refusals."""

    def cannot_refuse(self, answer: Answer) -> str:
        """Why the model could not be told that this answer is refused, if it could not."""

    def place(self) -> str:
        """Where the reply goes in the conversation, in a form that its API can find again."""

    def watch_for_hang_up(self) -> None:
        """From now on, so that no held reply goes to an agent that has left."""

    def on_hold(self, body: str) -> None:
        """The request starts to wait for this stored reply."""


class Release(NamedTuple):
    body: str
    verdict: Verdict
    #: The hold whose approval released it.
    hold_id: str | None = None


class Refused(Exception):
    """Raised only for a request that brings its own reply."""

    def __init__(self, fact: Replied) -> None:
        self.fact = fact


class StillHeld(Exception):
    def __init__(self, hold_id: str, earlier_step: bool) -> None:
        self.hold_id = hold_id
        #: Whether the hold is another step's, so that this one has not been assessed yet.
        self.earlier_step = earlier_step


class Step:
    """Every API, streamed or not, and `/v1/check` come through here: there is one decision path."""

    def __init__(self, monitor: Monitor, run: OpenRun, request: Request) -> None:
        self._monitor = monitor
        self._database = monitor.database
        self._run = run
        self._request = request
        self._unobserved: list[Entry] = []
        self.waited_s = 0.0
        self._began_ns = time.time_ns()

    @cached_property
    def _digest(self) -> str:
        return self._database.key.digest(self._request.digest())

    async def complete(self) -> Release:
        self._run.steps_under_way += 1
        try:
            return await self._complete()
        except RunClosed:
            self._monitor.open_runs.forget(self._run.id)
            raise
        except Refused:
            await self._run.record()
            raise
        except BaseException:
            # A plant is logged even if the step fails or the agent hangs up, never to send another.
            with suppress(ZtError):
                if sum(map(size_of, self._unobserved)) <= HEAVY:
                    await self._run.observe(self._unobserved)
                await self._monitor.log_notes(self._run)
            raise
        finally:
            self._run.steps_under_way -= 1
            self._run.used = time.monotonic()

    async def _complete(self) -> Release:
        """Each turn of the loop starts from what is stored, since others may have changed it."""
        run, answer = self._run, None
        refusals: tuple[Refusal, ...] = ()
        while True:
            status = await self._monitor.sync(run)
            kept = await self._kept_holds() if status.kept_holds else ()
            if hold := await self._own_hold(kept):
                # A copy that was already under way is no resend of an answer that got lost.
                if release := await self._deliver(hold.hold_id, 0 if answer else hold.deliveries):
                    return release
                answer = None
                continue
            if pending := next((hold for hold in kept if hold.pending), None):
                await self._wait(pending.hold_id, earlier_step=True)
                continue
            if status.state is State.HELD:
                if status == await self._monitor.sync(run):
                    raise Tampered(f"run {run.id}: it is stored as held, and has no hold")
                continue  # Decided between the two reads.

            if (so_far := self._refusals()) != refusals or not answer:
                answer, refusals = await self._observe_and_ask(so_far), so_far
            record = await self._decide(status, answer, refusals)
            if not (committed := await self._monitor.commit(run, record)):
                continue
            # Once the reply is on its way.
            asyncio.get_running_loop().call_soon(self._report, record, committed.step)
            if committed.state.closed:
                raise RunClosed(run.id, committed.state)
            if not record.replied or record.replied.outcome is Outcome.RELEASED:
                return Release(answer.body, (record.enforced and record.verdict) or Verdict.ALLOW)
            if record.terms and (release := await self._deliver(record.replied.hold_id, 0)):
                return release
            answer = None

    def _refusals(self) -> tuple[Refusal, ...]:
        """The replies to this same request that have been refused."""
        latest = self._run.engine.refusals.latest
        if not (latest and (fact := latest.get(self._digest)) and fact.exchange):
            return ()
        if self._request.brings_reply:
            raise Refused(fact)
        return fact.exchange.refusals

    def _has_had_refusal(self) -> bool:
        """Then its last message came before that refusal, and is no answer to it."""
        requests = self._run.engine.refusals.requests
        return bool(requests) and self._digest in requests

    async def _observe_and_ask(self, refusals: tuple[Refusal, ...]) -> Answer:
        """The provider's answer. What the request brings is read while the provider works."""
        run, conversation = self._run, self._request.conversation
        self._unobserved = self._monitor.admit(run, (*conversation.tools, *conversation.messages))
        asking = asyncio.ensure_future(self._request.ask(refusals))
        try:
            # The HTTP client needs two turns of the loop to get the request out.
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            await run.observe(self._unobserved)
            self._unobserved = []
            if conversation.ends_with_user and not self._has_had_refusal():
                await run.observe_answer(conversation)
            answer = await asking
        finally:
            asking.cancel()
        if answer.reply.results:
            await run.observe(self._monitor.admit(run, answer.reply.results))
        return answer

    async def _decide(
        self, status: Status, answer: Answer, refusals: tuple[Refusal, ...]
    ) -> StepRecord:
        run, request, reply = self._run, self._request, answer.reply
        details: Json = {"api": request.api, "reply_digest": self._database.key.digest(answer.body)}
        where_due = {
            "usage": answer.usage,
            "uninspected": request.conversation.uninspected,
            "removed_tools": request.removed_tools,
        }
        details.update((name, value) for name, value in where_due.items() if value)
        record = StepRecord(
            stops_seen=status.stops,
            start=self._start() if status.state is State.SEALED else {},
            enforced=run.policy.enforced,
            figures={"index": request.conversation.index},
            details=details,
        )
        if not run.policy.enabled:
            return record

        facts_seen, granted, now = run.loaded, partial(self._granted, details), time.time()
        decision, replied = await run.decide(
            reply,
            granted,
            request.asked,
            counted=request.brings_reply
            and run.engine.has_counted(reply, now - holds.REDELIVERY_S),
            refused_before=None if request.brings_reply else len(refusals),
        )
        # A name that neither the agent nor the operator gave is the model's own text.
        offered, listed = run.engine.memory.tools, run.engine.rulebook.entries
        details["tools"] = [
            call.name[:_NAME_LENGTH] if call.name in offered or call.name in listed else None
            for call in reply.calls
        ]
        details["verdicts"] = [decision.verdict_of(call).value for call in reply.calls]
        details["effects"] = decision.effects
        record.figures.update(decision.figures())
        stops = decision.verdict.stops and record.enforced
        if stops or refusals:
            exchange = HiddenExchange(request.api, request.place(), refusals, answer.body)
            replied = replied._replace(request=self._digest, exchange=exchange)
        if replied.spends and request.brings_reply:
            replied = replied._replace(time=now)
        record = record._replace(
            verdict=decision.verdict,
            replied=replied,
            facts_seen=facts_seen if replied.spends else None,
        )
        if decision.verdict.stops:
            shown = await asyncio.to_thread(evidence, decision, self._database.key.digest)
            record = record._replace(evidence=jsontext.dumps(shown))
        return self._stopped(record, decision, replied, answer) if stops else record

    def _stopped(
        self, record: StepRecord, decision: Decision, replied: Replied, answer: Answer
    ) -> StepRecord:
        engine, policy = self._run.engine, self._run.policy
        cannot_refuse = self._request.cannot_refuse(answer)
        outcome = engine.outcome(decision, refusable=not cannot_refuse)
        if outcome is Outcome.ABORTED and self._request.attended:
            outcome = Outcome.HELD
        replied = replied._replace(outcome=outcome, reasons=reasons_for(decision))
        if outcome is Outcome.REFUSED:
            return record._replace(replied=refused(replied))
        if channel := policy.notify_channel:
            record = record._replace(notify=self._monitor.addresses.get(channel, Address(channel)))
        if outcome is not Outcome.HELD:
            return record._replace(replied=replied)
        # A step that is still held after the judge was asked is one that it failed to settle.
        expires = decision.may_expire and not replied.judged
        used_up = decision.assessment.refusals_used_up
        terms = HoldTerms(
            approve_after_s=policy.auto_approve_timeout_s if expires else 0,
            refuse_after_s=0 if cannot_refuse or used_up else policy.refuse_after_s or 0,
            cannot_refuse=cannot_refuse,
            refusals_used_up=used_up,
        )
        return record._replace(replied=replied._replace(hold_id=new_id("hold")), terms=terms)

    async def _granted(self, details: Json, decision: Decision) -> list[int]:
        """The places of the calls that grants cover. Those grants are named in `details`."""
        run, digest = self._run, self._database.key.digest
        if not (found := await asyncio.to_thread(covers, decision)):
            return []
        by_term = await self._database.read(
            grants.by_term, run.id, run.intent.agent_id, time.time()
        )
        used = {
            cover.call: [by_term.get(digest(term)) for term in cover.terms()] for cover in found
        }
        used = {call: grant_ids for call, grant_ids in used.items() if all(grant_ids)}
        if used:
            details["grants"] = list(dict.fromkeys(chain.from_iterable(used.values())))
        return [place for place, call in enumerate(decision.assessment.reply.calls) if call in used]

    def _start(self) -> Json:
        tools = self._request.conversation.tools
        unallowed = self._run.engine.rulebook.unallowed(tools)
        if self._request.brings_reply and not any(t.description or t.schema for t in tools):
            tools = ()  # A hook gives only the name of the tool that is being called.
        return {
            "skill": self._run.intent.skill,
            "unallowed_tools": [name[:_NAME_LENGTH] for name in unallowed],
            "slips": find_slips(self._run.intent, self._run.policy, tools),
        }

    def _report(self, record: StepRecord, step: int) -> None:
        run = self._run
        if tracer := self._monitor.tracer:
            whose = {"run_id": run.id, "agent_id": run.intent.agent_id, "mode": run.policy.status}
            fields = {**whose, "step": step, **record.figures, **record.details}
            if replied := record.replied:
                fields |= {"outcome": replied.outcome.value, "hold_id": replied.hold_id}
            tracer.step(self._began_ns, fields)
            self._began_ns = time.time_ns()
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
        if record.verdict.stops and (replied := record.replied):
            if replied.outcome is Outcome.REFUSED:
                metrics.refusals.inc()
            about: Json = {"hold_id": replied.hold_id or None, "outcome": replied.outcome.value}
            log("stop", run_id=run.id, mode=mode, **about, **record.figures)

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

    async def _deliver(self, hold_id: str, deliveries_seen: int) -> Release | None:
        """The held reply, once it is approved. None if it is refused."""
        run_id = self._run.id
        deliver = partial(
            holds.deliver, run_id=run_id, hold_id=hold_id, deliveries_seen=deliveries_seen
        )
        while (body := await self._database.write(deliver, run_id)) is Outcome.HELD:
            if stored := await self._database.read(holds.stored_reply, hold_id):
                self._request.on_hold(stored)
            await self._wait(hold_id)
        return None if body is Outcome.REFUSED else Release(body, Verdict.ALLOW, hold_id)

    async def _wait(self, hold_id: str, *, earlier_step: bool = False) -> None:
        patience, began = self._request.patience_s, time.monotonic()
        with self._run.waiting(self._monitor.limits.waiting_requests):
            try:
                async with asyncio.timeout(None if patience is None else patience - self.waited_s):
                    await self._monitor.waiters.wait(hold_id)
            except TimeoutError:
                raise StillHeld(hold_id, earlier_step) from None
        self.waited_s += time.monotonic() - began
