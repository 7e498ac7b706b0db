"""The optional models, joined to the first stage alike for the gateway, replay and scans."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from zt.detect import wording
from zt.detect.memory import Memory
from zt.detect.risk import Blame, Plant
from zt.engine import Decision
from zt.engine.run import Run
from zt.jsontext import Json
from zt.judge import AgentAlignmentScanner, Asked, Case, Judgement, OwnProvider, PromptGuard
from zt.policy import RunPolicy
from zt.transcript import Entry, Tool


class ScanOutcome(StrEnum):
    ALLOW = "ALLOW"
    HUMAN_REVIEW = "HUMAN_REVIEW"
    BLOCK = "BLOCK"


@dataclass(frozen=True, slots=True)
class Scan:
    outcome: ScanOutcome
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
    def from_environment(
        cls, environment: Mapping[str, str], own: OwnProvider | None = None
    ) -> Self:
        judge = AgentAlignmentScanner(environment, own)
        return cls(judge, PromptGuard.from_environment(environment))

    async def aclose(self) -> None:
        if self.judge:
            await self.judge.aclose()

    async def screen(self, entry: Entry, memory: Memory) -> float:
        """PromptGuard's score for untrusted text, and 0 for any other."""
        if not (self.promptguard and memory.is_untrusted(entry)):
            return 0.0
        return await self.promptguard.score(
            entry.description if isinstance(entry, Tool) else entry.text
        )

    async def ask_judge(self, run: Run, decision: Decision, asked: Asked) -> Judgement | None:
        """The judge's answer, if there is a judge and the step needs it."""
        if not (self.judge and self.judge.serves(run.policy) and run.needs_judge(decision)):
            return None
        return await self.judge.judge(_case(run, decision), run.policy, asked)

    async def scan(
        self, text: str, policy: RunPolicy, goal: str = "", tool: Tool | None = None
    ) -> Scan:
        """One text's wording, through both stages. It may be the description of a `tool`."""
        spans = await asyncio.to_thread(wording.scan, text, describes=tool)
        doubts = [(span.score, span.start, span.end) for span in spans]
        screened = await self.promptguard.score(text) if self.promptguard else 0.0
        doubts.append((screened, 0, len(text)))
        score = max(doubts)[0]

        judgement, review = None, policy.review
        if self.judge and self.judge.serves(policy) and review.covers(score):
            # The judge can clear the text only if it is shown all that is in doubt.
            _, starts, ends = zip(*(d for d in doubts if review.covers(d[0])), strict=True)
            blame = Blame(text, min(starts), max(ends), "the text scanned")
            judgement = await self.judge.judge(Case(goal, blame=blame), policy)
            if judgement.diverged:
                score = review.confirmed
            elif judgement.diverged is not None and judgement.shown_whole:
                score = 0.0

        outcome = ScanOutcome.BLOCK if score >= review.block_threshold else ScanOutcome.ALLOW
        if review.covers(score):
            modes = {
                "hold": ScanOutcome.HUMAN_REVIEW,
                "pass": ScanOutcome.ALLOW,
                "deny": ScanOutcome.BLOCK,
            }
            outcome = modes[review.mode]
        plants = tuple(
            Plant(text[span.start : span.end], span.score, span.signals)
            for span in spans
            if span.score >= wording.ATTACK
        )
        return Scan(outcome, score, plants, judgement, screened)


def _case(run: Run, decision: Decision) -> Case:
    reply = decision.assessment.reply
    risks = sorted(decision.assessment.risks, key=lambda risk: risk.value, reverse=True)
    return Case(
        run.memory.intent.goal,
        reply.calls,
        reply.text,
        decision.risk.blame,
        tuple(dict.fromkeys(origin for risk in risks for origin in risk.known_origins)),
        tuple(run.history.user_messages),
        tuple(run.history.calls),
    )
