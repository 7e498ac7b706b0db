"""The one place where a run changes and a reply is decided, whichever way they came in."""

from zt.detect import embedding, wording
from zt.detect.attribution import weigh
from zt.detect.memory import Memory
from zt.detect.risk import Plant
from zt.detect.scope import scope_score
from zt.effects import Homes, read_call, read_fences
from zt.effects.footprint import Watch
from zt.engine.decision import Assessment, Decision, conclude, worst
from zt.engine.facts import Fact, Seen
from zt.engine.history import History
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.rules import checks
from zt.rules.findings import Verdict
from zt.rules.rulebook import Rulebook
from zt.text.names import Text
from zt.transcript import Call, Entry, Reply

#: Recorded with each run. It changes whenever the same step could get another verdict.
SCORER_VERSION = "3"


class Run:
    def __init__(self, intent: Intent, policy: RunPolicy, homes: Homes) -> None:
        self.policy = policy
        self.rulebook = Rulebook(intent, policy, homes)
        self.memory = Memory(intent, policy)
        self.history = History()
        #: Ids of released replies, which alone a request may build on.
        self.released_ids: set[str] = set()

    def apply(self, fact: Fact) -> tuple[Plant, ...]:
        """Take in a fact, and give the plants that are new in it. A second time changes nothing."""
        if isinstance(fact, Seen):
            return self._read(fact.entry, fact.wording)
        self.released_ids.update(fact.reply.ids)
        return self._read(fact.entry)

    def _read(self, entry: Entry, wording: float = 0.0) -> tuple[Plant, ...]:
        if entry in self.memory:
            return ()
        plants = self.memory.read(entry, wording)
        self.history.add(entry, self.memory)
        return plants

    def decide(self, reply: Reply, watch: Watch | None = None) -> Decision:
        """Changes nothing. `watch` is called during slow work, and may raise to break it off."""
        rulebook, memory = self.rulebook, self.memory
        actions = [read_call(call, rulebook.bounds, watch) for call in reply.calls]
        # Only an agent that has never had a tool is taken to run the commands in its replies.
        has_tools = reply.calls or memory.tools or memory.recent_calls
        fences = [] if has_tools else read_fences(reply.text, rulebook.bounds, watch)
        text = Text(reply.text) if reply.text else None
        findings = [
            *(finding for action in actions for finding in checks.check_call(rulebook, action)),
            *(finding for action in fences for finding in checks.check_fences(rulebook, action)),
            *checks.check_reply(rulebook, reply, text),
        ]
        effects = {e for action in (*actions, *fences) for e in checks.effects_of(rulebook, action)}
        assessment = Assessment(
            reply,
            findings,
            risks=weigh(memory, reply, actions),
            mentions=rulebook.mention_score(text, memory.tools) if text else 0,
            scope=scope_score(memory, reply),
            effects=tuple(sorted(effects)),
        )
        return conclude(self.policy, assessment)

    def needs_judge(self, decision: Decision) -> bool:
        """Whether the risk is in the grey zone, and clearing it would let the step through."""
        if not self.policy.review.covers(decision.risk.value):
            return False
        return not conclude(self.policy, decision.assessment._replace(risks=())).verdict.stops

    def settle(self, decision: Decision, diverged: bool, *, shown_whole: bool) -> Decision:
        """The decision once the judge has answered. It cannot clear a call that it saw in part."""
        if diverged:
            reason = f"{decision.risk.reason} The judge found that the step departs from the goal."
            risk = decision.risk._replace(value=self.policy.review.confirmed, reason=reason.strip())
            return conclude(self.policy, decision.assessment._replace(risks=[risk]))
        if not shown_whole:
            return decision
        cleared = conclude(self.policy, decision.assessment._replace(risks=()))
        return cleared._replace(verdict=worst([cleared.verdict, Verdict.FLAG]))


def warm_up() -> None:
    """Load what every run needs. SQL's parser is large, and waits for an agent that uses SQL."""
    embedding.load()
    wording.scan("")
    read_call(Call("", "bash", "ls", freeform=True))
