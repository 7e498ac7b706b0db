"""What zt adds to a model call, beside LiteLLM's proxy, interleaved in one run.

python benchmarks/gateway.py --litellm PATH/TO/bin/litellm
"""

import argparse
import asyncio
import subprocess
import sys
import time
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from itertools import starmap
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import aiohttp
import uvloop
from rig import stacks
from rig.provider import FORBIDDEN
from rig.traffic import Conversation, send

CONNECTIONS = 32


async def check_guard(session, stack):
    """A guard that is not switched on would look fast."""
    body = Conversation(2_000).next().replace(b"short digests", FORBIDDEN)
    try:
        await send(session, stack.url, await stack.key(session), body)
    except RuntimeError as refusal:
        if " answered 4" in str(refusal):
            return
    raise SystemExit(f"{stack.name} did not refuse a forbidden call")


async def latencies(session, stack, key, conversation, count):
    times = [await send(session, stack.url, key, conversation.next()) for _ in range(count + 3)]
    return times[3:]


async def in_turns(session, everything, new_conversation, times):
    """One run on each stack. Turns are short, so that all meet the machine's slow spells alike."""
    runs = [(stack, await stack.key(session), new_conversation()) for stack in everything]
    for _ in range(7):
        for stack, key, conversation in runs:
            times[stack.name] += await latencies(session, stack, key, conversation, 12)


async def throughput(session, stack, new_conversation, seconds):

    async def agent(key, conversation, own):
        done = 0
        while time.perf_counter() - began < seconds:
            await send(own, stack.url, key, conversation.next())
            done += 1
        return done

    async with AsyncExitStack() as connections:
        runs = []
        for _ in range(CONNECTIONS):
            own = await connections.enter_async_context(aiohttp.ClientSession())
            runs.append((key := await stack.key(session), talk := new_conversation(), own))
            await send(own, stack.url, key, talk.next())
        began = time.perf_counter()
        rate = sum(await asyncio.gather(*starmap(agent, runs))) / (time.perf_counter() - began)
    memory = stack.resident_mb()
    if stack.name.startswith("zt"):
        for run in (await stack.api(session, "GET", "runs?state=running"))["runs"]:
            await stack.api(session, "POST", f"runs/{run['run_id']}/end")
    return rate, memory


async def measure(everything, args):
    print("| Conversation | Stack | Added p50 | Added p99 | Requests/s | Memory |")
    print("|---|---|---|---|---|---|")
    # LiteLLM closes a connection that has been idle for five seconds.
    connector = aiohttp.TCPConnector(keepalive_timeout=2)
    async with aiohttp.ClientSession(connector=connector) as session:
        for stack in everything:
            if stack.name in ("zt", "LiteLLM"):
                await check_guard(session, stack)
        for kb in args.sizes:
            for stream in (False, True):
                new = partial(Conversation, kb * 1024, stream)
                times, rates = ({stack.name: [] for stack in everything} for _ in range(2))
                memory = dict.fromkeys(times, 0)
                for _ in range(args.rounds):
                    for stack in everything[1:]:
                        rate, resident = await throughput(session, stack, new, 3)
                        rates[stack.name].append(rate)
                        memory[stack.name] = max(memory[stack.name], resident)
                    # Second, since a sync costs more while a new database's files still grow.
                    await in_turns(session, everything, new, times)
                floor = median(times["direct"])
                for name in list(times)[1:]:
                    p50, p99 = median(times[name]), quantiles(times[name], n=100)[98]
                    print(
                        f"| {kb} KB{', streamed' * stream} | {name} "
                        f"| {1000 * (p50 - floor):.2f} ms | {1000 * (p99 - floor):.1f} ms "
                        f"| {median(rates[name]):.0f} | {memory[name]:.0f} MB |",
                        flush=True,
                    )


def help_seconds():
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "zt", "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", type=Path, help="its command, in an environment of its own")
    parser.add_argument("--sizes", type=int, nargs="+", default=[2, 60, 600], help="in KB")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", help="for both zt and LiteLLM")
    parser.add_argument("--parts", action="store_true", help="add stacks that do less than zt")
    args = parser.parse_args()
    # Not /tmp, which may be memory, where a sync costs nothing.
    with TemporaryDirectory(dir="/var/tmp") as name, ExitStack() as started:
        folder = Path(name)
        direct = started.enter_context(stacks.provider(folder))
        flags = ("--workers", args.workers) if args.workers else ()
        proxies = [stacks.zt(folder, direct, *flags)]
        if args.parts:
            proxies[:0] = stacks.relay(folder, direct), stacks.zt_unscored(folder, direct)
        if args.litellm:
            flags = ("--num_workers", args.workers) if args.workers else ()
            proxies.append(stacks.litellm(folder, direct, args.litellm.absolute(), *flags))
        everything = [direct, *map(started.enter_context, proxies)]
        for stack in everything[1:]:
            print(f"{stack.name} was ready in {stack.ready_s:.2f} s, at {stack.url}")
        print(f"zt --help took {median(help_seconds() for _ in range(5)):.2f} s\n")
        uvloop.run(measure(everything, args))


if __name__ == "__main__":
    main()
