"""What a server does to runs, whoever asks: the API, the console, Slack or the clock."""

import asyncio
import hmac
import time
from collections.abc import Iterable, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from zt.audit.events import Draft, EventType
from zt.detect.risk import Plant
from zt.effects import Homes
from zt.engine import Outcome, Seen
from zt.engine.run import SCORER_VERSION
from zt.errors import Conflict, Unauthenticated, Unavailable
from zt.home import new_token
from zt.intent import Intent
from zt.jsontext import Json
from zt.judge import Judgement
from zt.policy import Overrides, Policy
from zt.runtime.models import Models, Scan, ScanOutcome
from zt.runtime.open_runs import MUCH_TEXT, OpenRun, OpenRuns, size_of
from zt.runtime.recording import Recording
from zt.runtime.telemetry import Metrics, log
from zt.runtime.tracing import Tracer
from zt.runtime.waiters import Waiters
from zt.states import State
from zt.store import expiry, facts, grants, holds, runs, steps, tokens
from zt.store.database import Database
from zt.store.holds import Choice, KeptHold, Ruling
from zt.store.outbox import Address
from zt.store.runs import SealedRun
from zt.store.steps import Status, StepRecord
from zt.store.tokens import Holder, TokenRole, token_hash
from zt.transcript import Entry, Message, Tool

_FEW_ROWS = 100
#: One text can hold any number of plants; the log need not grow with it.
_PLANTS_LOGGED = 50


class Monitor:
    def __init__(
        self,
        database: Database,
        policy: Policy,
        models: Models,
        *,
        homes: Homes,
        root_token: str,
        private: bool,
        record: Path | None = None,
    ) -> None:
        """A `private` server takes no operator credential but `root_token`.

        Runs are recorded into the folder `record`, if there is one.
        """
        self.database = database
        self.policy = policy
        self.limits = policy.server.limits
        self._models = models
        self.metrics = Metrics()
        self.tracer: Tracer | None = None
        self.waiters = Waiters(database)
        self.open_runs = OpenRuns()
        #: By channel, what this server knows of where a notification goes.
        self.addresses: dict[str, Address] = {}
        self._homes = homes
        self._root_hash = token_hash(root_token)
        self._record = record
        self.private = private

    async def holder(self, hashed: str) -> Holder | None:
        """Whose token has this hash, other than a run's."""
        if hmac.compare_digest(hashed, self._root_hash):
            return Holder(tokens.ROOT, TokenRole.OPERATOR)
        return None if self.private else await self.database.read(tokens.holder, hashed)

    async def run_for(self, token: str) -> OpenRun:
        return await self.run_by_hash(token_hash(token))

    async def run_by_hash(self, hashed: str) -> OpenRun:
        if run := self.open_runs.get(hashed):
            return run
        by_token = partial(runs.by_token, key=self.database.key.public)
        if sealed := await self.database.read_row(by_token, hashed):
            run = self.load(sealed)
            self.metrics.runs_loaded.inc()
            if self._record and run.policy.enabled:
                run.recording = Recording(self._record, *sealed, self._homes)
            return self.open_runs.keep(hashed, run)
        raise Unauthenticated(
            "This key is not a zt run token. Declare an intent (`zt intent declare`), "
            "and give the agent its run token as the API key."
        )

    def load(self, run: SealedRun) -> OpenRun:
        return OpenRun(*run, self._homes, self._models)

    async def declare(
        self, intent: Intent, operator: str, overrides: Overrides | None = None, token: str = ""
    ) -> Json:
        run = SealedRun(
            self.policy.complete(intent), self.policy.for_agent(intent.agent_id, overrides)
        )
        token = token or new_token("run")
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

    async def decide(self, hold_id: str, ruling: Ruling) -> None:
        run_id = await self.database.read(holds.run_of, hold_id)
        decide = partial(holds.decide, run_id=run_id, hold_id=hold_id, ruling=ruling)
        choice = await self.database.write(decide, run_id)
        self.waiters.wake(hold_id)
        about: Json = {"run_id": run_id, "hold_id": hold_id, "operator": ruling.operator}
        log("hold_decided", **about, approved=choice is Choice.APPROVE, state=choice.value[0])
        if choice is Choice.REFUSE:
            self.metrics.refusals.inc()
        elif choice is Choice.REJECT:
            self._closed(run_id, State.ABORTED)

    async def revoke_grant(self, grant_id: str, operator: str) -> None:
        run_id = await self.database.read(grants.run_of, grant_id)
        await self.database.write(
            lambda tx: grants.revoke(tx, run_id, grant_id, operator, SCORER_VERSION), run_id
        )
        log("grant_revoked", grant_id=grant_id, operator=operator)

    async def end(self, run_id: str, exit: str, operator: str | None) -> State:
        state = await self.database.write(lambda tx: runs.end(tx, run_id, exit, operator), run_id)
        return self._closed(run_id, state)

    async def halt(self, run_id: str, operator: str) -> State:
        state = await self.database.write(lambda tx: runs.halt(tx, run_id, operator), run_id)
        return self._closed(run_id, state)

    async def sync(self, run: OpenRun) -> Status:
        """Catch up with the facts that other servers, or an earlier one, have stored."""
        status = await self.database.read_row(steps.status, run.id)
        await self._catch_up(run, status.facts)
        await run.apply()
        return status

    def admit(self, run: OpenRun, entries: Iterable[Entry]) -> list[Entry]:
        return run.admit(entries, self.limits.run_memory_bytes) if run.policy.enabled else []

    async def commit(self, run: OpenRun, record: StepRecord) -> steps.Committed | None:
        """Store a decision with all that led to it. None if it has to be made again."""
        unsaved, committed = await run.take_unsaved(), None
        seen, notes = unsaved.facts, list(map(self._event, unsaved.notes))
        size = sum([size_of(fact.entry) for fact in (*seen, record.replied) if fact])
        released = not record.replied or record.replied.outcome is Outcome.RELEASED
        is_small = len(seen) + len(notes) < _FEW_ROWS and size + len(record.evidence) < MUCH_TEXT
        write = self.database.write_brief if released and is_small else self.database.write
        try:
            committed = await write(lambda tx: steps.add(tx, run.id, seen, notes, record), run.id)
        finally:
            if not committed:
                run.give_back(unsaved)
        if committed:
            self._count_judgements(notes)
            if run.recording:
                # Another worker came between, and this step may be the last to be recorded.
                with suppress(Unavailable):
                    await self._catch_up(run, committed.first_fact)
            run.add_stored(committed.first_fact, committed.facts)
            await run.record()
        return committed

    async def log_notes(self, run: OpenRun, *more: Draft, always: bool = False) -> None:
        """Commit what a run has taken in, with no decision: `always`, or if it is to be logged."""
        unsaved, logged = await run.take_unsaved(), False
        try:
            if (notes := [*map(self._event, unsaved.notes), *more]) or always:
                note = partial(steps.note, run_id=run.id, seen=unsaved.facts, notes=notes)
                run.add_stored(await self.database.write(note, run.id), unsaved.facts)
                logged = True
                self._count_judgements(notes)
        finally:
            if not logged:
                run.give_back(unsaved)

    async def scan(self, run: OpenRun, message: Message, describes: Tool | None = None) -> Scan:
        """A message that names its source is also remembered, as something that the run read."""
        if (await self.sync(run)).kept_holds and message.call_id:
            kept = await self.database.read(holds.kept, run.id)
            await self.retire(run.id, kept, {message.call_id})
        if not run.policy.enabled:
            return Scan(ScanOutcome.ALLOW)
        scan = await self._models.scan(message.text, run.policy, run.intent.goal, describes)
        figures: Json = {"outcome": scan.outcome.value, "wording": round(100 * scan.score)}
        if not run.policy.enforced:
            scan, figures["shadow"] = replace(scan, outcome=ScanOutcome.ALLOW), True
        notes = [self._event(n) for n in (*scan.plants[:_PLANTS_LOGGED], scan.judgement) if n]
        # Blocked text is withheld, so no later step can have come from it.
        if message.source and scan.outcome is not ScanOutcome.BLOCK:
            await run.apply(
                [Seen(new, scan.screened) for new in self.admit(run, [message])], note_plants=False
            )
        scanned = EventType.TEXT_SCANNED, {**figures, "length": len(message.text)}
        await self.log_notes(run, *notes, scanned)
        return scan

    async def expire(self) -> None:
        """Act on whatever has fallen due."""
        self.open_runs.trim(self.limits.all_runs_memory_bytes)
        due = await self.database.read(expiry.due, time.time())
        write = self.database.write
        work = [
            *(self.decide(h, Ruling(Choice.APPROVE, None)) for _, h in due.approvals),
            *(self.decide(h, Ruling(Choice.REFUSE, None)) for _, h in due.refusals),
            *(write(partial(holds.retire, run_id=r, hold_id=h), r) for r, h in due.delivered),
            *(write(partial(expiry.end_if_idle, run_id=r), r) for r in due.idle_runs),
            *([write(expiry.delete_old_records)] if due.old_records else []),
        ]
        # One run's failure must not keep the rest waiting.
        outcomes = await asyncio.gather(*work, return_exceptions=True)
        for run_id in due.idle_runs:
            self.open_runs.forget(run_id)
        for outcome in outcomes:
            # A conflict means that a person or another replica got there first.
            if isinstance(outcome, Exception) and not isinstance(outcome, Conflict):
                raise outcome

    async def retire(self, run_id: str, kept: Iterable[KeptHold], answered: Set[str]) -> None:
        """Stop redelivering the replies whose minute is over, or whose calls were `answered`."""
        for hold in kept:
            if hold.deliveries and (hold.lapsed(time.time()) or hold.call_ids & answered):
                retire = partial(holds.retire, run_id=run_id, hold_id=hold.hold_id)
                await self.database.write(retire, run_id)

    async def _catch_up(self, run: OpenRun, end: int) -> None:
        """Queue the stored facts before place `end` that the run lacks."""
        if (start := run.loaded) < end:
            run.add_stored(start, await self.database.read(facts.between, run.id, start, end))

    def _event(self, note: Plant | Judgement) -> Draft:
        if isinstance(note, Judgement):
            return EventType.ALIGNMENT_CHECK, {"conclusion": note.diverged, "reason": note.reason}
        return EventType.INJECTION_DETECTED, {
            "signals": list(note.signals),
            "wording": round(100 * note.score),
            "length": len(note.passage),
            "passage_digest": self.database.key.digest(note.passage),
        }

    def _count_judgements(self, notes: list[Draft]) -> None:
        for kind, fields in notes:
            if kind is EventType.ALIGNMENT_CHECK:
                label = {True: "diverged", False: "aligned", None: "none"}[fields["conclusion"]]
                self.metrics.judge_calls.labels(label).inc()

    def _closed(self, run_id: str, state: State) -> State:
        self.open_runs.forget(run_id)
        log("run_closed", run_id=run_id, state=state.value)
        return state
