"""Standing keys: each opens runs of one intent, a run for each conversation."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from zt import jsontext
from zt.engine.run import SCORER_VERSION
from zt.errors import Unauthenticated, ZtError
from zt.home import new_token
from zt.intent import Intent, new_id
from zt.policy import Overrides
from zt.runtime.monitor import Monitor
from zt.runtime.open_runs import OpenRun
from zt.runtime.step import Release
from zt.states import State
from zt.store import conversations, runs, tokens
from zt.store.clues import Clues, clues_in, id_mark
from zt.store.conversations import Opener, Turn
from zt.store.database import Transaction
from zt.store.runs import SealedRun
from zt.store.tokens import token_hash
from zt.transcript import Conversation, Reply


class StandingKey:
    def __init__(self, monitor: Monitor, name: str, intent: Intent, overrides: Overrides) -> None:
        self._monitor, self._database, self._name = monitor, monitor.database, name
        self._digest = monitor.database.key.digest
        self._opener = Opener(name, monitor.limits.key_runs_per_hour, self._seal)
        policy = monitor.policy
        #: Never sealed or changed. It serves requests that are no step, such as a list of models.
        self.pattern = monitor.load(
            SealedRun(policy.complete(intent), policy.for_agent(intent.agent_id, overrides))
        )

    def scope(self, *owner: object) -> str:
        """Conversations with different owners are never taken for each other."""
        return jsontext.dumps([self._name, *owner])

    def clues(self, scope: str, conversation: Conversation) -> Clues:
        return clues_in(conversation, scope, self._digest)

    def mark(self, scope: str, name: str) -> str:
        return id_mark(scope, name, self._digest)

    async def named(self, name: str) -> OpenRun:
        own = self.mark(self.scope(), name)
        row = await self._database.read_row(conversations.by_id, own)
        # A run that is about to end as idle has to be kept open first.
        if row and row.state != State.ENDED and row.idle_at - time.time() > row.idle_timeout_s / 2:
            return await self._monitor.run_by_hash(row.token_hash)
        return await self.run_of(await self.begin(own))

    async def begin(self, which: str | Clues, ids: Sequence[str] = ()) -> Turn:
        begin = partial(conversations.begin, opener=self._opener, which=which, ids=ids)
        return await self._database.write_brief(begin, "")

    async def run_of(self, turn: Turn) -> OpenRun:
        return await self._monitor.run_by_hash(turn.token_hash)

    async def end(
        self, scope: str, turn: Turn, step: Awaitable[Release], read: Callable[[str], Reply]
    ) -> Release:
        """What `step` releases, once the conversation can be found again by it."""
        end = partial(conversations.end, key=self._name, scope=scope, turn=turn)
        try:
            release = await step
        except Exception:
            with suppress(ZtError):
                await self._database.write_brief(partial(end, replies=()), "")
            raise
        await (run := await self.run_of(turn)).apply()
        # A stream may have begun under the id of a reply that was then refused.
        hidden = [one for one in run.engine.refusals.exchanges if one.released == release.body]
        texts = [*(refusal.reply for one in hidden for refusal in one.refusals), release.body]
        await self._database.write_brief(partial(end, replies=list(map(read, texts))), "")
        return release

    def _seal(self, tx: Transaction) -> str:
        """No one gets the run's token, so that the key is the only way to it."""
        intent = self.pattern.intent.model_copy(update={"run_id": new_id("run")})
        run, hashed = SealedRun(intent, self.pattern.policy), token_hash(new_token("run"))
        runs.seal(tx, run, hashed, self._name, SCORER_VERSION)
        return intent.run_id


class StandingKeys:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._by_name: dict[str, StandingKey] = {}

    async def find(self, token: str) -> StandingKey:
        """The database is asked every time, since another replica may have revoked the key."""
        if self._monitor.private:
            raise Unauthenticated("This server belongs to one `zt run`, and takes no standing key.")
        row = await self._monitor.database.read_row(tokens.standing_key, token_hash(token))
        if row.name not in self._by_name:
            intent = Intent.model_validate(jsontext.loads(row.intent))
            overrides = Overrides.model_validate_json(row.overrides)
            self._by_name[row.name] = StandingKey(self._monitor, row.name, intent, overrides)
        return self._by_name[row.name]
