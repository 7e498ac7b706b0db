"""Saying at start-up that a judge cannot work."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import aclosing

from zt.judge import AgentAlignmentScanner, Asked, Endpoint, OwnProvider
from zt.policy import Policy, RunPolicy
from zt.text.visible import visible


def own_provider(policy: Policy) -> OwnProvider:
    """Providers are read only once a judge needs one, so that replay otherwise needs no key."""

    def find(run: RunPolicy, asked: Asked) -> list[Endpoint]:
        from zt.server.judging import endpoints
        from zt.server.providers import Providers

        return endpoints(Providers(policy, os.environ), run, asked)

    return find


def _to_stderr(problem: str) -> None:
    print(f"zt: {visible(problem)}", file=sys.stderr)


def check_judge(
    policy: Policy,
    runs: Iterable[RunPolicy] | None = None,
    *,
    all_proxied: bool = False,
    say: Callable[[str], None] = _to_stderr,
) -> bool:
    """Test the judges of these runs, or of every agent, and say whether there are any.

    It stops nothing: an outage may pass, and until then a step with no verdict goes to review.
    """
    judge = AgentAlignmentScanner(os.environ, own_provider(policy))
    judged = list(filter(judge.serves, runs or map(policy.in_force, policy.sections().values())))

    async def check() -> list[str]:
        async with aclosing(judge):
            return await judge.check(judged, all_proxied=all_proxied)

    for problem in asyncio.run(check()) if judged else ():
        say(problem)
    return bool(judged)
