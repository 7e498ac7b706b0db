"""`zt scan`."""

import asyncio
import os
import sys
from argparse import Namespace
from contextlib import aclosing
from pathlib import Path

from rich.text import Text

from zt.cli import output
from zt.cli.judging import check_judge
from zt.policy import Policy, Review, RunPolicy
from zt.runtime.models import Models, Scan, ScanOutcome
from zt.textfiles import decode, read_text


def scan(args: Namespace) -> int:
    policy = RunPolicy(review=Review.from_environment(os.environ))
    text = read_text(args.file) if args.file not in (None, Path("-")) else _standard_input()
    check_judge(Policy(), [policy])
    result = asyncio.run(_scan(text, policy))
    if args.json:
        output.print_json(result.as_json())
    else:
        console = output.console()
        console.print(Text.assemble(output.status(result.outcome), f"  score {result.score:.2f}"))
        pairs = [
            (", ".join(p.signals), output.one_line(p.passage, 400)) for p in result.plants[:20]
        ]
        if result.judgement:
            pairs.append(("judge", result.judgement.reason))
        if pairs:
            console.print(output.fields(pairs))
    return 0 if result.outcome is ScanOutcome.ALLOW else 3


def _standard_input() -> str:
    return decode(sys.stdin.buffer.read(), "standard input")


async def _scan(text: str, policy: RunPolicy) -> Scan:
    async with aclosing(Models.from_environment(os.environ)) as models:
        return await models.scan(text, policy)
