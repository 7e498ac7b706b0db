"""The one place where a run changes and a reply is decided, whichever way they came in."""

from collections.abc import Collection

from zt.detect import signals
from zt.detect.memory import Memory
from zt.detect.risk import Plant
from zt.detect.scope import scope_score
from zt.detect.step import Step
from zt.effects import Homes, Trail, read_call
from zt.effects.footprint import Watch
from zt.engine.decision import Assessment, Decision, conclude
from zt.engine.facts import Fact, Judgement, Outcome, Replied
from zt.engine.history import History
from zt.engine.refusals import Refusals
from zt.engine.turns import Turns
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.rules import checks, limits
from zt.rules.findings import Rule, Verdict, worst
from zt.rules.rulebook import Rulebook
from zt.text.names import Text
from zt.transcript import Call, Conversation, Entry, Message, Reply, Role, Tool

#: Recorded with each run. It changes whenever the same step could get another verdict.
SCORER_VERSION = "4"


class Run:
    def __init__(self, intent: Intent, policy: RunPolicy, homes: Homes) -> None:
        self.policy = policy
        self.rulebook = Rulebook(intent, policy, homes)
        self.memory = Memory(intent, policy)
        self.history = History()
        self._trail = Trail(intent.goal, self.rulebook.bounds)
        #: Ids of released replies, which alone a request may build on.
        self.released_ids: set[str] = set()
        self.refusals = Refusals()
        self._turns = Turns()
        #: The text of each trusted user message that came with a name.
        self._said_by_name: set[str] = set()
        self._spent: limits.Spent = {}
        #: When each reply that spent something was released, and the calls that have results.
        self._counted: dict[tuple[Call, ...], float] = {}
        self._answered: set[str] = {""}
        #: Entries that the memory was given only in part, or not at all.
        self._set_aside: set[Entry] = set()

    def has_seen(self, entry: Entry) -> bool:
        return entry in self.memory or (bool(self._set_aside) and entry in self._set_aside)

    def is_renamed(self, entry: Entry) -> bool:
        """Whether it is a user's message that has only gained or lost a name since it was read.

        Not every API has names. Read again, an old "yes" would answer the latest question.
        """
        if not (isinstance(entry, Message) and entry.role is Role.USER):
            return False
        if entry.source:
            return self.has_seen(entry._replace(source=""))
        return entry.text in self._said_by_name

    def said_again(self, conversation: Conversation) -> list[Message]:
        """Of a conversation that has been read, a new answer that was taken for an old one."""
        answer = self._turns.new_answer(conversation)
        return [answer] if answer and not self.memory.is_untrusted(answer) else []

    def has_counted(self, reply: Reply, since: float) -> bool:
        """Whether these very calls were released lately, and have not yet run."""
        return not self._has_run(reply) and self._counted.get(reply.calls, 0) > since

    def _has_run(self, reply: Reply) -> bool:
        return not self._answered.isdisjoint(call.id for call in reply.calls)

    def apply(self, fact: Fact) -> tuple[Plant, ...]:
        """Take in a fact, and give the plants that are new in it."""
        if isinstance(fact, Replied):
            self._apply_reply(fact)
            return ()
        if (left := self.refusals.without_refusals(fact.entry)) != fact.entry:
            self._set_aside.add(fact.entry)
        return self._read(left, fact.wording) if left else ()

    def _apply_reply(self, fact: Replied) -> None:
        self.refusals.apply(fact)
        if fact.outcome is Outcome.REFUSED:
            self.memory.refused(fact.reply.calls, fact.note)
            self.history.add_refused(fact.reply.calls)
        elif fact.outcome is Outcome.RELEASED:
            self.released_ids.update(fact.reply.ids)
            steps = self.memory.steps
            self._read(fact.entry)
            is_repeat = self.memory.steps == steps
            if is_repeat and not fact.reply.calls:
                self.memory.last_said = fact.reply.text
            # Providers reuse ids, and the agent will run such a call again.
            if is_repeat and (not fact.reply.calls or self._has_run(fact.reply)):
                self._trail.add(fact.entry)
            self._turns.agent_said(fact.reply)
            if fact.spends:
                self._spent = limits.added(self._spent, fact.spends)
                self._counted[fact.reply.calls] = fact.time

    def _read(self, entry: Entry, wording: float = 0.0) -> tuple[Plant, ...]:
        if entry in self.memory:
            return ()
        steps, is_trusted = self.memory.steps, not self.memory.is_untrusted(entry)
        plants = self.memory.read(entry, wording)
        self.history.add(entry, self.memory)
        if isinstance(entry, Tool):
            self._trail.add(entry)
        elif entry.role is Role.USER and is_trusted:
            self._trail.add(entry)
            self._turns.user_said()
            if entry.source:
                self._said_by_name.add(entry.text)
        elif entry.role is Role.TOOL:
            self._trail.add(entry)
            self._answered.add(entry.call_id)
        elif self.memory.steps > steps:  # A reply, and not one that came back in another form.
            self._trail.add(entry)
            self._turns.agent_said(Reply(entry.text, entry.calls))
        return plants

    def decide(
        self,
        reply: Reply,
        watch: Watch | None = None,
        *,
        counted: bool = False,
        refused_before: int | None = None,
    ) -> Decision:
        """Changes nothing. `watch` is called during slow work, and may raise to break it off.

        Given `watch`, a step that needs the encoder raises `NeedsTime` and does not run it.
        A reply that is `counted` has been released before, and spends nothing more.
        `refused_before` counts the replies to the same request, where zt asks the model itself.
        """
        rulebook, memory, history = self.rulebook, self.memory, self.history
        actions = self._trail.read_calls(reply.calls, watch)
        # Only an agent that has never had a tool is taken to run the commands in its replies.
        has_tools = reply.calls or memory.has_tools
        fences = [] if has_tools else self._trail.read_fences(reply.text, watch)
        text = Text(reply.text) if reply.text else None
        findings = [
            *(finding for action in actions for finding in checks.check_call(rulebook, action)),
            *(finding for action in fences for finding in checks.check_fences(rulebook, action)),
            *checks.check_reply(rulebook, reply, text),
        ]
        spends: list[limits.Spend] = []
        if rulebook.intent.limits and not counted:
            over, spends = limits.check_limits(rulebook, (*actions, *fences), self._spent)
            findings += over
        effects = {e for action in (*actions, *fences) for e in checks.effects_of(rulebook, action)}
        step = Step(
            memory, reply, actions, history.failed_lately, history.refused_lately(), bool(watch)
        )
        assessment = Assessment(
            reply,
            findings,
            risks=signals.weigh(step),
            mentions=rulebook.mention_score(text, memory.tools) if text else 0,
            scope=scope_score(memory, reply),
            effects=tuple(sorted(effects)),
            actions=actions,
            spends=spends,
            refusals_used_up=self.refusals.used_up(refused_before),
        )
        return self._conclude(assessment)

    def with_grants(self, decision: Decision, granted: Collection[int]) -> Decision:
        """The decision once grants have covered the calls at these places."""
        assessment = decision.assessment
        calls = [call for place, call in enumerate(assessment.reply.calls) if place in granted]
        findings = [finding for finding in assessment.findings if finding.call not in calls]
        # A risk that held nothing was not granted either, and may still be one for the judge.
        doubted = [f.call for f in decision.findings if f.rule is Rule.REVIEW and f.at_least.stops]
        risks = [r for r in assessment.risks if not (r.call in calls and r.call in doubted)]
        return self._conclude(assessment._replace(findings=findings, risks=risks))

    def needs_judge(self, decision: Decision) -> bool:
        """Whether the step is in doubt, and clearing it would let it through."""
        review, highest = self.policy.review, decision.risk.value
        doubted = highest >= min(review.judge_threshold, review.threshold) or any(
            risk.for_judge for risk in decision.assessment.risks
        )
        if not (doubted and review.threshold and highest < review.block_threshold):
            return False
        return not self._conclude(decision.assessment._replace(risks=())).verdict.stops

    def settle(self, decision: Decision, judgement: Judgement) -> Decision:
        """The decision once the judge has answered. It cannot clear a call that it saw in part."""
        if judgement.diverged is None:
            return self._unsettled(decision, judgement)
        review = self.policy.review
        in_review = review.covers(decision.risk.value)
        if judgement.diverged:
            reason = f"{decision.risk.reason} The judge found that the step departs from the goal."
            # A halt takes both stages. The judge's word alone sends a step to review.
            value = review.confirmed if in_review else review.threshold
            risk = decision.risk._replace(value=value, reason=reason.strip())
            return self._conclude(decision.assessment._replace(risks=[risk]))
        if not (judgement.shown_whole and in_review):
            return decision
        cleared = self._conclude(decision.assessment._replace(risks=()))
        return cleared._replace(verdict=worst([cleared.verdict, Verdict.FLAG]))

    def _unsettled(self, decision: Decision, judgement: Judgement) -> Decision:
        """A judge's failure is never an allow: the step goes to review, whatever its risk was.

        Where a setting is missing there was no judge to fail, and the first stage's risk stands.
        """
        risk, review = decision.risk, self.policy.review
        lifted = judgement.sent and review.covers(review.threshold)
        told = risk._replace(
            value=max(risk.value, review.threshold) if lifted else risk.value,
            reason=f"{risk.reason} The judge gave {judgement.reason}.".strip(),
        )
        # Last, so that it wins a tie with the risk that it restates.
        return self._conclude(
            decision.assessment._replace(risks=[*decision.assessment.risks, told])
        )

    def outcome(self, decision: Decision, *, refusable: bool) -> Outcome:
        """What is to become of a reply. It is `refusable` if its API can carry a refusal."""
        policy = self.policy
        if not (decision.verdict.stops and policy.enforced):
            return Outcome.RELEASED
        if decision.verdict is Verdict.HALT:
            return Outcome.REFUSED if refusable and self._refuses(decision) else Outcome.HALTED
        if policy.refuse_after_s != 0:
            return Outcome.HELD
        if refusable and not decision.assessment.refusals_used_up:
            return Outcome.REFUSED
        # A policy that asks no one has someone to ask only if it names a channel.
        return Outcome.HELD if policy.notify_channel else Outcome.ABORTED

    def _refuses(self, halt: Decision) -> bool:
        return self.policy.on_halt == "refuse" and not halt.tampers

    def _conclude(self, assessment: Assessment) -> Decision:
        decision = conclude(self.policy, assessment)
        if (
            decision.verdict is Verdict.HALT
            and assessment.refusals_used_up
            and self._refuses(decision)
        ):
            return decision._replace(verdict=Verdict.HOLD, softened=True)
        return decision


def warm_up() -> None:
    """Load now what a step may need, since under load there may be no file left to open."""
    signals.load()
    Intent.model_validate({"goal": "Hashing imports a codec."}).hash()
    read_call(Call("", "bash", "make; python -c 'print()'; curl http://é.example", freeform=True))
    read_call(Call("", "run_sql", '{"query": "SELECT 1"}'))
