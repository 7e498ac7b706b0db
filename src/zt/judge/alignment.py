"""The second stage: asking an LLM whether a step has left its goal."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from zt.errors import BadInput
from zt.judge.prompt import Case, conclusion_of, prompt_for
from zt.judge.settings import JUDGE_SWITCH, JudgeSettings, read


def _warn(event: str, reason: str) -> None:
    logging.getLogger("zt").warning(event, extra={"fields": {"reason": reason}})


@dataclass(frozen=True, slots=True)
class Judgement:
    #: None when there is no verdict, which leaves the step in review.
    diverged: bool | None
    #: If not, the judge's "no" does not cover the part that it never saw.
    shown_whole: bool
    #: Safe for the audit log: a verdict and a length, or an exception's type.
    reason: str


class AgentAlignmentScanner:
    """Use it from one event loop, and close it there."""

    def __init__(self, settings: JudgeSettings) -> None:
        try:
            from zt.judge.endpoint import Endpoint
        except ImportError:
            raise BadInput(
                f"{JUDGE_SWITCH} is on, but the openai package is missing. "
                "Install zt with its `judge` extra, or turn the judge off."
            ) from None
        key = settings.key
        if key is None:
            _warn("judge_has_no_key", "set LF_ALIGNMENT_API_KEY, or the judge gives no verdicts")
        self._endpoint = Endpoint(settings, key.get_secret_value()) if key else None
        self._timeout_s = settings.timeout_s
        self._turns = asyncio.Semaphore(settings.concurrency)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self | None:
        settings = read(JudgeSettings, JUDGE_SWITCH, environment)
        return cls(settings) if settings else None

    async def judge(self, case: Case) -> Judgement:
        """Never raises. The deadline includes the wait for a turn."""
        if self._endpoint is None:
            return Judgement(None, False, "no verdict: LF_ALIGNMENT_API_KEY is not set")
        try:
            async with asyncio.timeout(self._timeout_s), self._turns:
                prompt = await asyncio.to_thread(prompt_for, case)
                answer = await self._endpoint.ask(prompt)
            diverged = conclusion_of(answer, prompt)
        except Exception as error:
            # An exception's text may quote the request or the key.
            reason = f"no verdict: {type(error).__name__}"
            _warn("judge_gave_no_verdict", reason)
            return Judgement(None, False, reason)
        verdict = {True: "diverged", False: "aligned", None: "no verdict: unparseable"}[diverged]
        reason = f"{verdict} (answer of {len(answer)} characters)"
        if diverged is None:
            _warn("judge_gave_no_verdict", reason)
        return Judgement(diverged, prompt.shown_whole, reason)

    async def close(self) -> None:
        if self._endpoint is not None:
            await self._endpoint.close()
