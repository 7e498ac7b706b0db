"""The optional models, joined to the first stage alike for the gateway, replay and scans."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from zt.detect import wording
from zt.detect.memory import Memory
from zt.detect.risk import Blame, Plant
from zt.engine import Decision, Run
from zt.jsontext import Json
from zt.judge import AgentAlignmentScanner, Case, Judgement, PromptGuard
from zt.policy import Review
from zt.transcript import Entry, Role, Tool


class Outcome(StrEnum):
    ALLOW = "ALLOW"
    HUMAN_REVIEW = "HUMAN_REVIEW"
    BLOCK = "BLOCK"


@dataclass(frozen=True, slots=True)
class Scan:
    outcome: Outcome
    score: float = 0.0
    plants: tuple[Plant, ...] = ()
    judgement: Judgement | None = None
    #: PromptGuard's own score.
    screened: float = 0.0

    def as_json(self) -> Json:
        return {
            "outcome": self.outcome.value,
            "score": round(self.score, 3),
            "signals": sorted({signal for plant in self.plants for signal in plant.signals}),
            "judge": self.judgement and self.judgement.reason,
        }


@dataclass(frozen=True, slots=True)
class Models:
    judge: AgentAlignmentScanner | None = None
    promptguard: PromptGuard | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        judge = AgentAlignmentScanner.from_environment(environment)
        return cls(judge, PromptGuard.from_environment(environment))

    async def aclose(self) -> None:
        if self.judge:
            await self.judge.close()

    async def screen(self, entry: Entry, memory: Memory) -> float:
        """PromptGuard's score for untrusted text, and 0 for any other."""
        if not self.promptguard:
            return 0.0
        if isinstance(entry, Tool):
            return await self.promptguard.score(entry.description)
        # An agent with no tools passes what it observes as the user's messages.
        trust_user = memory.policy.trust_user_messages is True and memory.tools
        if entry.role in (Role.TOOL, Role.DOCUMENT) or (entry.role is Role.USER and not trust_user):
            return await self.promptguard.score(entry.text)
        return 0.0

    async def settle(self, run: Run, decision: Decision) -> tuple[Decision, Judgement | None]:
        """The decision as the judge leaves it, and its answer if it was asked."""
        if not (self.judge and run.needs_judge(decision)):
            return decision, None
        reply, blame, memory = decision.assessment.reply, decision.risk.blame, run.memory
        case = Case(memory.intent.goal, reply.calls, reply.text, blame, memory.recent_calls)
        judgement = await self.judge.judge(case)
        if judgement.diverged is not None:
            decision = run.settle(decision, judgement.diverged, shown_whole=judgement.shown_whole)
        return decision, judgement

    async def scan(self, text: str, review: Review, goal: str = "") -> Scan:
        """One text's wording, through both stages."""
        spans = await asyncio.to_thread(wording.scan, text)
        doubts = [(span.score, span.start, span.end) for span in spans]
        screened = await self.promptguard.score(text) if self.promptguard else 0.0
        doubts.append((screened, 0, len(text)))
        score = max(doubts)[0]

        judgement = None
        if self.judge and review.covers(score):
            # The judge can clear the text only if it is shown all that is in doubt.
            _, starts, ends = zip(*(d for d in doubts if review.covers(d[0])), strict=True)
            blame = Blame(text, min(starts), max(ends), "the text scanned")
            judgement = await self.judge.judge(Case(goal, (), "", blame, ()))
            if judgement.diverged:
                score = review.confirmed
            elif judgement.diverged is not None and judgement.shown_whole:
                score = 0.0

        outcome = Outcome.BLOCK if score >= review.block_threshold else Outcome.ALLOW
        if review.covers(score):
            modes = {"hold": Outcome.HUMAN_REVIEW, "pass": Outcome.ALLOW, "deny": Outcome.BLOCK}
            outcome = modes[review.mode]
        plants = tuple(
            Plant(text[span.start : span.end], span.score, span.signals)
            for span in spans
            if span.score >= wording.ATTACK
        )
        return Scan(outcome, score, plants, judgement, screened)
