"""`zt replay`."""

import asyncio
import os
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from zt.cli import output
from zt.cli.judging import check_judge, own_provider
from zt.policy import Policy, load_policy
from zt.replay.reading import count_runs, read_runs
from zt.replay.steps import ReplayedRun
from zt.replay.steps import replay as replay_run
from zt.rules.findings import Verdict, worst
from zt.runtime.evidence import evidence
from zt.runtime.models import Models


@dataclass(slots=True)
class _Tally:
    #: Runs by their worst verdict, and steps by theirs.
    runs: Counter[Verdict] = field(default_factory=Counter)
    steps: Counter[Verdict] = field(default_factory=Counter)
    rules: Counter[str] = field(default_factory=Counter)
    judged: int = 0

    def add(self, run: ReplayedRun) -> None:
        verdicts = [step.decision.verdict for step in run.steps]
        self.runs[worst(verdicts)] += 1
        self.steps.update(verdicts)
        self.rules.update(rule for step in run.steps for rule in step.decision.rules)
        self.judged += sum(step.judged for step in run.steps)


def replay(args: Namespace) -> None:
    paths = [args.config, args.compare] if args.compare else [args.config]
    policies = [load_policy(path, os.environ) for path in paths]
    judged = [check_judge(policy) for policy in policies]
    asyncio.run(_report(args, policies, judged=any(judged)))


async def _report(args: Namespace, policies: list[Policy], *, judged: bool) -> None:
    console, tallies = output.console(), [_Tally() for _ in policies]
    async with AsyncExitStack() as stack:
        models = [Models.from_environment(os.environ, own_provider(one)) for one in policies]
        for each in models:
            stack.push_async_callback(each.aclose)
        async for results in _replayed(args, policies, models, console):
            for tally, result in zip(tallies, results, strict=True):
                tally.add(result)
            if args.json:
                compared = {"compared": results[1].as_json()["steps"]} if args.compare else {}
                output.print_json(results[0].as_json() | compared)
            elif args.compare:
                _print_differences(console, *results)
            else:
                _print_stops(console, results[0])

    # With --json, standard output is a line a run and nothing else.
    console = output.console(stderr=args.json)
    names = [str(args.config or "This policy"), str(args.compare)] if args.compare else [""]
    for name, tally in zip(names, tallies, strict=True):
        if not args.json:
            _print_summary(console, name, tally)
        if judged:
            console.print(f"{_share(tally.judged, tally.steps.total())} steps reached the judge.")


async def _replayed(
    args: Namespace, policies: list[Policy], models: list[Models], console: Console
) -> AsyncIterator[list[ReplayedRun]]:
    # The bar shares a console with what is printed, which then appears above it.
    screen = console if console.is_terminal else output.console(stderr=True)
    hidden = not screen.is_terminal or (args.json and console.is_terminal)
    with Progress(console=screen, disable=hidden, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Replaying", total=None if hidden else count_runs(args.file))
        for run in read_runs(args.file):
            # A recording's own settings give way to any policy that is named.
            yield [
                await replay_run(run, policy, its_models, as_recorded=not named)
                for policy, its_models, named in zip(
                    policies, models, (args.config, args.compare), strict=False
                )
            ]
            bar.advance(task)


def _print_stops(console: Console, result: ReplayedRun) -> None:
    for number, step in enumerate(result.steps, 1):
        if step.decision.verdict.stops:
            place = output.text(f"{result.id}, step {number} (message {step.place}): ", "bold")
            console.print(Text.assemble(place, output.status(step.decision.verdict)))
            shown = {"evidence": evidence(step.decision)}
            console.print(output.explanation(shown), "")


def _print_differences(console: Console, first: ReplayedRun, second: ReplayedRun) -> None:
    # After a halt under one policy there is nothing to compare.
    for one, other in zip(first.steps, second.steps, strict=False):
        before, after = one.decision, other.decision
        if before.verdict is not after.verdict:
            cause = ", ".join(sorted({*before.rules} ^ {*after.rules})) or f"score {after.score}"
            console.print(
                Text.assemble(
                    output.text(f"{first.id}, message {one.place}: "),
                    *(output.status(before.verdict), " → ", output.status(after.verdict)),
                    f" ({cause})",
                )
            )


def _print_summary(console: Console, name: str, tally: _Tally) -> None:
    runs, steps = tally.runs.total(), tally.steps.total()
    if name:
        console.print(output.text(f"\n{name}", "bold"))
    rows = (
        (output.status(v), _share(tally.runs[v], runs), _share(tally.steps[v], steps))
        for v in Verdict
    )
    console.print(output.table(("Verdict", "Runs, by their worst", "Steps"), rows))
    if tally.rules:
        console.print("Rules: " + ", ".join(f"{rule} {n}" for rule, n in tally.rules.most_common()))


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"
