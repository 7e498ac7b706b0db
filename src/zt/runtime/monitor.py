"""What a server does to runs, whoever asks: the API, the console, Slack or the clock."""

import asyncio
import hmac
import time
from collections.abc import Iterable, Set
from dataclasses import replace
from functools import partial

from zt.audit.events import Draft, EventType
from zt.detect.risk import Plant
from zt.effects import Homes
from zt.engine.assess import SCORER_VERSION
from zt.errors import Conflict, Unauthenticated
from zt.home import new_token
from zt.intent import Intent
from zt.jsontext import Json
from zt.judge import Judgement
from zt.policy import Policy
from zt.runtime.live import LiveRun, LiveRuns
from zt.runtime.stages import Outcome, Scan, Stages
from zt.runtime.telemetry import Metrics, log
from zt.runtime.waiters import Waiters
from zt.states import State
from zt.store import expiry, holds, runs, steps, tokens
from zt.store.database import Database
from zt.store.holds import LiveHold
from zt.store.outbox import Address
from zt.store.readings import Reading
from zt.store.runs import SealedRun
from zt.store.tokens import Holder, TokenRole, token_hash
from zt.transcript import Message

#: One text can hold any number of plants; the log need not grow with it.
_PLANTS_LOGGED = 50


class Monitor:
    def __init__(
        self,
        database: Database,
        policy: Policy,
        stages: Stages,
        *,
        homes: Homes,
        root_token: str,
        private: bool,
    ) -> None:
        """A `private` server takes no operator credential but `root_token`."""
        self.database = database
        self.policy = policy
        self.limits = policy.server.limits
        self.stages = stages
        self.metrics = Metrics()
        self.waiters = Waiters(database)
        self.live = LiveRuns()
        #: By channel, what this server knows of where a notification goes.
        self.addresses: dict[str, Address] = {}
        self._homes = homes
        self._root_hash = token_hash(root_token)
        self.private = private

    async def holder(self, hashed: str) -> Holder | None:
        """Whose token has this hash, other than a run's."""
        if hmac.compare_digest(hashed, self._root_hash):
            return Holder(tokens.ROOT, TokenRole.OPERATOR)
        return None if self.private else await self.database.read(tokens.holder, hashed)

    async def run_for(self, token: str) -> LiveRun:
        hashed = token_hash(token)
        if run := self.live.get(hashed):
            return run
        if sealed := await self.database.read(runs.by_token, hashed, self.database.key.public):
            return self.live.keep(hashed, LiveRun(sealed, self._homes))
        raise Unauthenticated(
            "This key is not a zt run token. Declare an intent (`zt intent declare`), "
            "and give the agent its run token as the API key."
        )

    async def declare(self, intent: Intent, operator: str) -> Json:
        run = SealedRun(self.policy.complete(intent), self.policy.for_agent(intent.agent_id))
        token = new_token("run")
        seal = partial(
            runs.seal,
            run=run,
            token_hash=token_hash(token),
            operator=operator,
            scorer=SCORER_VERSION,
        )
        sealed = await self.database.write(seal, intent.run_id)
        log("intent_sealed", run_id=intent.run_id, operator=operator, enforced=run.policy.enforced)
        return sealed | {"run_token": token}

    async def decide(
        self, hold_id: str, approve: bool, operator: str | None, note: str = ""
    ) -> None:
        run_id = await self.database.read(holds.run_of, hold_id)
        await self.database.write(
            lambda tx: holds.decide(tx, run_id, hold_id, approve, operator, note), run_id
        )
        self.waiters.wake(hold_id)
        log("hold_decided", run_id=run_id, hold_id=hold_id, approved=approve, operator=operator)
        if not approve:
            self._closed(run_id, State.ABORTED)

    async def end(self, run_id: str, exit: str, operator: str | None) -> State:
        state = await self.database.write(lambda tx: runs.end(tx, run_id, exit, operator), run_id)
        return self._closed(run_id, state)

    async def halt(self, run_id: str, operator: str) -> State:
        state = await self.database.write(lambda tx: runs.halt(tx, run_id, operator), run_id)
        return self._closed(run_id, state)

    async def scan(self, run: LiveRun, message: Message) -> Scan:
        """A message that names its source is also remembered, as something that the run read."""
        if (await self.database.glance(steps.status, run.id)).live_holds and message.call_id:
            await self.retire(
                run.id, await self.database.read(holds.live, run.id), {message.call_id}
            )
        if not run.policy.enabled:
            return Scan(Outcome.ALLOW)
        scan = await self.stages.scan(message.text, run.policy.review, run.intent.goal)
        notes = [self.plant_event(plant) for plant in scan.plants[:_PLANTS_LOGGED]]
        if scan.judgement:
            notes.append(self.judge_event(scan.judgement))
        figures: Json = {"outcome": scan.outcome.value, "wording": round(100 * scan.score)}
        if not run.policy.enforced:
            scan, figures["shadow"] = replace(scan, outcome=Outcome.ALLOW), True
        notes.append((EventType.TEXT_SCANNED, {**figures, "length": len(message.text)}))

        # Blocked text is withheld, so no later step can have come from it.
        kept = [message] if message.source and scan.outcome is not Outcome.BLOCK else []
        read = [
            Reading(new, scan.screened) for new in run.admit(kept, self.limits.run_memory_bytes)
        ]
        await self.database.write(lambda tx: steps.note(tx, run.id, notes, read), run.id)
        await run.restore(read)
        return scan

    async def expire(self) -> None:
        """Act on whatever has fallen due."""
        self.live.trim()
        due = await self.database.read(expiry.due, time.time())
        write = self.database.write
        work = [
            *(self.decide(hold_id, True, None) for _, hold_id in due.approvals),
            *(write(partial(holds.retire, run_id=r, hold_id=h), r) for r, h in due.delivered),
            *(write(partial(expiry.end_if_idle, run_id=r), r) for r in due.idle_runs),
            *([write(expiry.delete_old_records)] if due.old_records else []),
        ]
        # One run's failure must not keep the rest waiting.
        outcomes = await asyncio.gather(*work, return_exceptions=True)
        for run_id in due.idle_runs:
            self.live.forget(run_id)
        for outcome in outcomes:
            # A conflict means that a person or another replica got there first.
            if isinstance(outcome, Exception) and not isinstance(outcome, Conflict):
                raise outcome

    async def retire(self, run_id: str, live: Iterable[LiveHold], answered: Set[str]) -> None:
        """Stop redelivering the replies whose minute is over, or whose calls were `answered`."""
        for hold in live:
            if hold.deliveries and (hold.lapsed(time.time()) or hold.call_ids & answered):
                retire = partial(holds.retire, run_id=run_id, hold_id=hold.hold_id)
                await self.database.write(retire, run_id)

    def plant_event(self, plant: Plant) -> Draft:
        return EventType.INJECTION_DETECTED, {
            "signals": list(plant.signals),
            "wording": round(100 * plant.score),
            "length": len(plant.passage),
            "passage_digest": self.database.key.digest(plant.passage),
        }

    def judge_event(self, judgement: Judgement) -> Draft:
        conclusion = {True: "diverged", False: "aligned", None: "none"}[judgement.diverged]
        self.metrics.judge_calls.labels(conclusion).inc()
        fields = {"conclusion": judgement.diverged, "reason": judgement.reason}
        return EventType.ALIGNMENT_CHECK, fields

    def _closed(self, run_id: str, state: State) -> State:
        self.live.forget(run_id)
        log("run_closed", run_id=run_id, state=state.value)
        return state
