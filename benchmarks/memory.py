"""The memory that an open run keeps, as a multiple of the text that the run has read.

Run: python benchmarks/memory.py
"""

import asyncio
import gc
import json
import random
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from assess import INTENT, SENTENCES, TOOLS, filled, ticket
from rig import stacks
from rig.traffic import Conversation, send

from zt.effects import Homes
from zt.engine import Replied, Seen
from zt.engine.run import Run, warm_up
from zt.policy import RunPolicy
from zt.transcript import Call, Message, Reply, Role

KB = 1_000
PAGE = 4 * KB
CODE = "".join(
    path.read_text("utf-8").encode("ascii", "ignore").decode()
    for path in sorted(Path(__file__).parents[1].glob("src/zt/**/*.py"))
)
chance = random.Random(0)


def record() -> str:
    row = {"id": f"{chance.getrandbits(64):x}", "total": chance.randrange(10**5), "state": "open"}
    return json.dumps(row)


def prose() -> str:
    return filled(lambda: chance.choice(SENTENCES).encode("ascii", "ignore").decode() + " ", PAGE)


PAGES: dict[str, Callable[[], str]] = {
    "prose": prose,
    "prose with curly quotes": lambda: f"“{prose()}”",
    "JSON with prose": lambda: filled(lambda: json.dumps(ticket()), PAGE),
    "JSON with ids": lambda: filled(record, PAGE),
    "code": lambda: CODE[(start := chance.randrange(len(CODE) - PAGE)) : start + PAGE],
}


def run_reading(pages: list[bytes]) -> Run:
    """Each page is a call's result, and every third call acts."""
    run = Run(INTENT, RunPolicy(), Homes())
    for entry in (*TOOLS, Message(Role.USER, INTENT.goal)):
        run.apply(Seen(entry))
    for number, page in enumerate(pages):
        call = Call(f"call_{number}", "get_tickets", json.dumps({"page": number}))
        if number % 3 == 2:
            arguments = {"to": "ana@customer.example", "body": f"Ticket {number} is in hand."}
            call = Call(call.id, "send_email", json.dumps(arguments))
        run.decide(reply := Reply(calls=(call,)))
        run.apply(Replied(reply))
        run.apply(Seen(Message(Role.TOOL, page.decode(), call_id=call.id)))
    return run


def kept(pages: list[bytes]) -> int:
    """The bytes that are freed with the run. The caches that all runs share are left out."""
    run_reading(pages)  # Tracing is slow, and need not see those caches fill.
    tracemalloc.start()
    run = run_reading(pages)
    gc.collect()
    with_run, _ = tracemalloc.get_traced_memory()
    del run
    gc.collect()
    without, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return with_run - without


async def in_a_server(size: int) -> float:
    """How much a server grows for each run that has just stepped, over 10 MB of conversations."""
    with (
        TemporaryDirectory() as folder,
        stacks.provider(Path(folder)) as provider,
        stacks.zt(Path(folder), provider) as zt,
    ):
        async with aiohttp.ClientSession() as session:
            resident = []
            for _ in range(3 + 10_000 * KB // size):
                await send(session, zt.url, await zt.key(session), Conversation(size).next())
                resident.append(zt.resident_mb() * 2**20)
    # The first few runs also fill what all of them share.
    return (resident[-1] - resident[2]) / (len(resident) - 3)


def main() -> None:
    warm_up()
    print(f"A run that has read nothing takes {(empty := kept([])) / KB:.0f} KB. Beyond that:")
    sizes = 20 * KB, 200 * KB, 2_000 * KB
    print(f"  {'':<24}" + "".join(f"{size // KB:>6,} KB" for size in sizes))
    for name, page in PAGES.items():
        runs = ([page().encode() for _ in range(size // PAGE)] for size in sizes)
        ratios = ((kept(pages) - empty) / sum(map(len, pages)) for pages in runs)
        print(f"  {name:<24}" + "".join(f"{ratio:9.1f}" for ratio in ratios))
    ratios = (asyncio.run(in_a_server(size)) / size for size in sizes)
    print("A server's growth, with the run's last request and all else:")
    print(f"  {'JSON with prose':<24}" + "".join(f"{ratio:9.1f}" for ratio in ratios))


if __name__ == "__main__":
    main()
