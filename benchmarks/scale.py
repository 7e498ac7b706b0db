"""A step's cost with a million events stored, and with 1,000 holds waiting.

python benchmarks/scale.py
"""

import asyncio
import resource
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import uvloop
from gateway import latencies
from rig import stacks
from rig.traffic import GOAL, Conversation, send

from zt.audit.events import EventType
from zt.home import Home, new_token
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.states import Move
from zt.store import proofs, runs
from zt.store.journal import locked
from zt.store.opening import open_database

RUNS, EVENTS_EACH, HOLDS = 10_000, 100, 1_000
FIGURES = {"verdict": "allow", "score": 0, "action": 0, "scope": 0, "injection": 0, "rules": []}


def one_closed_run(tx, events):
    run = runs.SealedRun(Intent(goal=GOAL), RunPolicy())
    runs.seal(tx, run, new_token("run"), "benchmark", "benchmark")
    with locked(tx, run.intent.run_id) as journal:
        for step in range(events - 2):
            journal.log(EventType.DRIFT_CHECK, step=step, reply_digest="0" * 64, **FIGURES)
        journal.close(Move.END, "ok")


async def fill(home, count):
    """Gives the seconds that a checkpoint takes once the closed runs are in the ledger."""
    with closing(open_database(home)) as database:
        work = partial(one_closed_run, events=EVENTS_EACH)
        await asyncio.gather(*(database.write(work) for _ in range(count)))
        times = []
        for _ in range(10):
            began = time.perf_counter()
            await database.write(proofs.checkpoint)
            times.append(time.perf_counter() - began)
    return median(times)


async def hold_many(session, stack):
    body = Conversation(2_048).next()
    waiting = []
    for _ in range(HOLDS):
        key = await stack.key(session, allowed_actions=[])
        waiting.append(asyncio.create_task(send(session, stack.url, key, body)))
    for _ in range(240):
        if len((await stack.api(session, "GET", f"holds?limit={HOLDS}"))["holds"]) == HOLDS:
            return waiting
        await asyncio.sleep(0.5)
    raise SystemExit("not every request was held")


async def measure(servers):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        waiting = await hold_many(session, servers[f"{HOLDS:,} holds waiting"])
        times = {name: [] for name in servers}
        for _ in range(10):
            for name, stack in servers.items():
                key = await stack.key(session)
                times[name] += await latencies(session, stack, key, Conversation(2_048), 100)
        if any(request.done() for request in waiting):
            raise SystemExit("a held request did not wait")
        for request in waiting:
            request.cancel()
    for name, taken in times.items():
        ratio = median(taken) / median(times["empty"])
        print(f"{name}: {1000 * median(taken):.2f} ms a step at the median ({ratio:.2f}×)")


def main():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8_192), most))
    with TemporaryDirectory(dir="/var/tmp") as temporary, ExitStack() as started:
        names = "empty", f"{RUNS * EVENTS_EACH:,} events stored", f"{HOLDS:,} holds waiting"
        folders = {name: Path(temporary, str(number)) for number, name in enumerate(names)}
        for name, count in zip(names, (0, RUNS), strict=False):
            seconds = uvloop.run(fill(Home(folders[name] / "home"), count))
            print(f"a checkpoint of {count:,} closed runs: {1000 * seconds:.2f} ms")
        direct = started.enter_context(stacks.provider(Path(temporary)))
        servers = {n: started.enter_context(stacks.zt(f, direct)) for n, f in folders.items()}
        uvloop.run(measure(servers))


if __name__ == "__main__":
    main()
