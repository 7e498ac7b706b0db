"""The second stage: asking an LLM whether a step has left its goal."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from zt.engine.facts import Judgement
from zt.errors import BadInput
from zt.judge.endpoint import Caller, Endpoint, Failed
from zt.judge.prompt import SAMPLE, Case, Prompt, conclusion_of, prompt_for
from zt.judge.settings import JUDGE_SWITCH, JudgeSettings, is_on
from zt.policy import RunPolicy

#: A provider refuses a wrong key or model at once, so start-up need not wait for a slow verdict.
_CHECK_S = 5


class _NoModel(BadInput):
    def __init__(self) -> None:
        super().__init__(
            "a step that zt does not proxy names no model; "
            "set judge_model in the policy, or LF_ALIGNMENT_MODEL"
        )


class Asked(NamedTuple):
    """The API and the model of the agent's own request. Both are empty if zt did not proxy it."""

    api: str = ""
    model: str = ""


UNPROXIED = Asked()

#: The ways to a model at an agent's own provider, to be tried in order. Raises BadInput.
OwnProvider = Callable[[RunPolicy, Asked], Sequence[Endpoint]]


class AgentAlignmentScanner:
    """Use it from one event loop, and close it there. With no `policy`, the variables decide."""

    def __init__(self, environment: Mapping[str, str], own: OwnProvider | None = None) -> None:
        self._switched_on = is_on(JUDGE_SWITCH, environment)
        self._settings = JudgeSettings.read(environment)
        self._own = own
        self._caller = Caller()
        self._turns = asyncio.Semaphore(self._settings.concurrency)

    def serves(self, policy: RunPolicy) -> bool:
        return policy.judge == "provider" or (self._switched_on and policy.judge != "off")

    async def judge(
        self, case: Case, policy: RunPolicy | None = None, asked: Asked = UNPROXIED
    ) -> Judgement:
        """Never raises. The deadline includes the wait for a turn."""
        try:
            endpoints = self._endpoints(policy, asked)
        except BadInput as missing:
            return _no_verdict(str(missing), sent=False)
        try:
            async with asyncio.timeout(self._settings.timeout_s), self._turns:
                prompt = await asyncio.to_thread(prompt_for, case)
                answer = await self._ask(endpoints, prompt)
            diverged = conclusion_of(answer, prompt)
        except Exception as error:
            return _no_verdict(_cause(error))
        length = f"(answer of {len(answer)} characters)"
        if diverged is None:
            return _no_verdict(f"unparseable {length}")
        verdict = "diverged" if diverged else "aligned"
        return Judgement(diverged, prompt.shown_whole, f"{verdict} {length}")

    async def check(self, policies: Iterable[RunPolicy], *, all_proxied: bool) -> list[str]:
        """Why these policies' judges cannot work, a sentence each. Each gets a made-up case."""
        problems, judges = [], {}
        for policy in policies:
            try:
                judges[tuple(self._endpoints(policy, UNPROXIED))] = (
                    "judge_model or LF_ALIGNMENT_MODEL, and the provider's key"
                    if policy.judge == "provider"
                    else "LF_ALIGNMENT_MODEL, LF_ALIGNMENT_API_BASE and LF_ALIGNMENT_API_KEY"
                )
            except _NoModel as missing:
                if not all_proxied:
                    problems.append(f"The judge cannot be asked about every step: {missing}.")
            except BadInput as missing:
                problems.append(f"The judge cannot work: {missing}.")
        problems += await asyncio.gather(*(self._try(*judge) for judge in judges.items()))
        return [problem for problem in dict.fromkeys(problems) if problem]

    async def aclose(self) -> None:
        await self._caller.close()

    def _endpoints(self, policy: RunPolicy | None, asked: Asked) -> Sequence[Endpoint]:
        if not (self._own and policy and policy.judge == "provider"):
            return [self._settings.endpoint()]
        variable = self._settings.named_model
        # With the switch on, the variable names a model of the judge's own provider.
        models = (asked.model, variable) if self._switched_on else (variable, asked.model)
        model = policy.judge_model or models[0] or models[1] or ""
        endpoints = self._own(policy, asked._replace(model=model))
        if not model:
            raise _NoModel
        return endpoints

    async def _ask(self, endpoints: Sequence[Endpoint], prompt: Prompt) -> str:
        try:
            return await self._caller.ask(endpoints[0], prompt)
        except Failed as failure:
            if len(endpoints) == 1 or failure.status not in (400, 404):
                raise
        return await self._ask(endpoints[1:], prompt)

    async def _try(self, endpoints: Sequence[Endpoint], settings: str) -> str:
        name, prompt = f"The judge ({endpoints[0].model})", prompt_for(SAMPLE)
        try:
            async with asyncio.timeout(min(self._settings.timeout_s, _CHECK_S)):
                if conclusion_of(await self._ask(endpoints, prompt), prompt) is not None:
                    return ""
            problem = "cannot work: its answer to a test was no verdict. Choose a stronger model."
        except Exception as error:
            status = error.status if isinstance(error, Failed) else 503
            problem = (
                f"cannot work: its provider answered {error}. Check {settings}."
                if status < 500 and status not in (408, 429)
                else f"did not answer a test ({_cause(error)}). If that lasts, check {settings}."
            )
        return f"{name} {problem} A step with no verdict goes to review."


def _cause(error: Exception) -> str:
    """Another exception's text may quote the request or the key."""
    return str(error) if isinstance(error, Failed) else type(error).__name__


def _no_verdict(cause: str, *, sent: bool = True) -> Judgement:
    reason = f"no verdict: {cause}"
    logging.getLogger("zt").warning("judge_gave_no_verdict", extra={"fields": {"reason": reason}})
    return Judgement(None, False, reason, sent)
