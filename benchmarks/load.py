"""Loads that could stall a server, at full size. It fails if any is not borne. Linux only.

python benchmarks/load.py [streams] [connections] [large] [abandoned] [long] [unended]
"""

import asyncio
import json
import os
import resource
import subprocess
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager, closing, suppress
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import aiohttp
import uvloop
from aiohttp import web
from rig import provider, stacks
from rig.traffic import Conversation, call_of, send
from timing.stored import MadeUpRun

from zt.home import Home
from zt.store import schema
from zt.store.opening import open_database

MB = 1024 * 1024
FILE_LIMITS = {"soft": "-S -n 1024", "hard": "-n 1024"}


class Trial:
    """One load, on a server of its own that has taken no step yet."""

    def __init__(self, session, folder, upstream):
        self.session, self.folder, self.upstream = session, folder, upstream
        self.failed = False

    def serve(self, files=FILE_LIMITS["soft"]):
        return stacks.zt(self.folder, self.upstream, ulimit=files)

    def report(self, what, figure, most=None, *, least=None, unit=""):
        holds = figure <= most if least is None else figure >= least
        bound = f"at most {most:,}" if least is None else f"at least {least:,}"
        shown = f"{figure:,.2f}" if unit == " s" else f"{figure:,.0f}"
        print(
            f"| {what} | {shown}{unit} | {bound}{unit} | {'yes' if holds else 'NO'} |", flush=True
        )
        self.failed |= not holds

    async def post(self, zt, key, body):
        """The status, and whether the answer is a whole reply or a refusal to try again after."""
        headers = {"authorization": f"Bearer {key}"}
        url = f"{zt.url}/v1/chat/completions"
        try:
            async with self.session.post(url, data=BytesIO(body), headers=headers) as answer:
                text = await answer.text()
        except aiohttp.ClientError as error:
            return type(error).__name__
        if answer.status == 200 and '"call_' in text:
            return "served"
        retry = answer.status == 503 and answer.headers["x-should-retry"] == "true"
        return "turned away" if retry and ("ulimit" in text or "limits." in text) else text

    async def status(self, zt, path):
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", zt.url + path) as answer:
                return answer.status

    async def until_ready(self, zt):
        began = time.perf_counter()
        while await self.status(zt, "/readyz") != 200 and time.perf_counter() - began < 60:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        return time.perf_counter() - began

    @asynccontextmanager
    async def beside(self, zt, load):
        """Another agent's steps, each with 40 KB of new text."""
        times, text = [], prose(40 * 1024)

        async def steps():
            while True:
                key = await zt.key(self.session)
                times.append(await send(self.session, zt.url, key, with_result(text)))
                await asyncio.sleep(0.2)

        task = asyncio.create_task(steps())
        yield
        while not (task.done() or len(times) > 1):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        self.report(f"{load}: a 40 KB step, at the median", median(times), 0.25, unit=" s")
        self.report(f"{load}: the slowest such step", max(times), 2, unit=" s")


def prose(size):
    line = "Build {} of the billing service passed its suite, and was rolled out with no errors.\n"
    return "".join(map(line.format, range(size // len(line))))[:size]


def with_result(text):
    request, call = json.loads(Conversation(1_024).next()), call_of(0)
    request["messages"][2:] = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": text},
    ]
    return json.dumps(request).encode()


def peak_mb(zt):
    status = Path(f"/proc/{zt.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def processor_s(zt):
    fields = Path(f"/proc/{zt.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


async def streams(trial):
    """The provider answers none until every request has reached it or been turned away."""
    waiting, gate = [], asyncio.Event()

    async def complete(request):
        waiting.append(request)
        await gate.wait()
        return await provider.complete(request)

    (app := web.Application()).router.add_post("/v1/chat/completions", complete)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2_048).start()
    trial.upstream = SimpleNamespace(url=f"http://127.0.0.1:{runner.addresses[0][1]}")
    for kind, files in FILE_LIMITS.items():
        load = f"600 streams, with a {kind} limit of 1,024 files"
        waiting.clear()
        gate.clear()
        with trial.serve(files) as zt:
            keys = [await zt.key(trial.session) for _ in range(600)]
            bodies = [Conversation(2_048, stream=True).next() for _ in keys]
            began = time.perf_counter()
            posts = [
                asyncio.create_task(trial.post(zt, *each))
                for each in zip(keys, bodies, strict=True)
            ]
            async with asyncio.timeout(60):
                while len(waiting) + sum(post.done() for post in posts) < 600:  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
            took, readiness = time.perf_counter() - began, await trial.status(zt, "/readyz")
            gate.set()
            ends = Counter(await asyncio.gather(*posts))
            if kind == "soft":
                trial.report(f"{load}: served", ends["served"], least=600)
                continue
            trial.report(f"{load}: served", ends.pop("served", 0), least=400)
            ends.pop("turned away", 0)
            trial.report(f"{load}: not told the cause", ends.total(), 0)
            if ends:
                print(ends, file=sys.stderr)
            trial.report(f"{load}: the rest are turned away in", took, 5, unit=" s")
            trial.report(f"{load}: 503s from `/readyz`", readiness == 503, least=1)
            trial.report(f"{load}: ready again in", await trial.until_ready(zt), 2, unit=" s")
    await runner.cleanup()


async def connections(trial):
    for kind, files in FILE_LIMITS.items():
        load = f"1,000 idle or half-sent connections, with a {kind} limit"
        with trial.serve(files) as zt:
            await stall_many(trial, zt, load)


async def stall_many(trial, zt, load):
    async def stall(sent):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(zt.url.split(":")[2]))
        with closing(writer), suppress(ConnectionError, TimeoutError):
            writer.write(sent.encode())
            await asyncio.wait_for(reader.read(), 60)

    key = await zt.key(trial.session)
    head = f"POST /v1/chat/completions HTTP/1.1\r\nhost: zt\r\nauthorization: Bearer {key}\r\n"
    kinds, began = ("", head, f"{head}content-length: 99\r\n\r\n{{"), time.perf_counter()
    stalled, unhealthy = asyncio.gather(*(stall(kinds[n % 3]) for n in range(1_000))), 0
    async with trial.beside(zt, load):
        while not stalled.done():
            unhealthy += await trial.status(zt, "/healthz") != 200
            await asyncio.wait([stalled], timeout=0.5)
    await stalled
    trial.report(f"{load}: all closed in", time.perf_counter() - began, 20, unit=" s")
    trial.report(f"{load}: failures of `/healthz`", unhealthy, 0)


async def large(trial):
    load, body = "Eight results of 20 MB", with_result(prose(20 * MB))
    with trial.serve() as zt:
        keys = [await zt.key(trial.session) for _ in range(8)]
        async with trial.beside(zt, load):
            ends = await asyncio.gather(*(trial.post(zt, key, body) for key in keys))
        trial.report(f"{load}: served", ends.count("served"), least=8)
        trial.report(f"{load}: most memory", peak_mb(zt), 2_000, unit=" MB")


async def abandoned(trial):
    load, body = "Sixteen bodies of 60 MB, whose clients leave", with_result(prose(60 * MB))
    with trial.serve() as zt:
        keys = [await zt.key(trial.session) for _ in range(16)]
        async with trial.beside(zt, load):
            posts = [asyncio.create_task(trial.post(zt, key, body)) for key in keys]
            await asyncio.wait(posts, return_when=asyncio.FIRST_COMPLETED)
            readiness = await trial.status(zt, "/readyz")
            done, left = await asyncio.wait(posts, timeout=3)
            for post in left:
                post.cancel()
            at_leaving = processor_s(zt)
            ready_s = await trial.until_ready(zt)
            used, before = processor_s(zt), 0
            while used - before > 0.1:
                await asyncio.sleep(1)
                used, before = processor_s(zt), used
        turned_away = [post.result() for post in done].count("turned away")
        trial.report(f"{load}: turned away with the cause", turned_away, least=13)
        trial.report(f"{load}: 503s from `/readyz`", readiness == 503, least=1)
        trial.report(f"{load}: ready again in", ready_s, 5, unit=" s")
        trial.report(f"{load}: processor time after they left", used - at_leaving, 30, unit=" s")
        trial.report(f"{load}: most memory", peak_mb(zt), 2_000, unit=" MB")


def store_a_long_run(home, events):
    with closing(open_database(home)) as database, database.engine.connect() as sql:
        rows = {table.name: [] for table in schema.metadata.sorted_tables}
        run = MadeUpRun(rows, database.key, "long", round(time.time()) - 6 * events)
        while run.head.seq < events - 2:
            run.step() if run.head.seq % 500 else run.hold()
        run.finish(pending=False)
        sql.exec_driver_sql("BEGIN")
        for table in schema.metadata.sorted_tables:
            if rows[table.name]:
                sql.execute(table.insert(), rows[table.name])
        sql.commit()


def command(trial, words, **variables):
    """Its output, its processor time and its most memory."""
    env = {"ZT_HOME": str(trial.folder / "home"), "ZT_TOKEN": stacks.KEY, **variables}
    # Started by this process, it would count this one's memory as its own.
    program = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)"
    )
    line = [sys.executable, "-c", program, sys.executable, "-m", "zt", *words.split()]
    done = subprocess.run(line, env=env, cwd=trial.folder, capture_output=True, check=True)
    return done.stdout.decode(), *map(float, done.stderr.split())


async def long(trial):
    load = "A run of 100,000 events"
    store_a_long_run(Home(trial.folder / "home"), 100_000)
    with trial.serve() as zt:
        before = peak_mb(zt)
        for words, remote, expected in (
            ("audit long", False, "execution_end"),
            ("audit long --json", True, "execution_end"),
            ("audit long --export local.jsonl", False, "Wrote"),
            ("audit long --export long.jsonl", True, "Wrote"),
            ("verify long.jsonl", False, "100,000 events"),
            ("verify", False, "100,000 events"),
        ):
            text, seconds, memory = command(trial, words, **{"ZT_URL": zt.url} if remote else {})
            assert expected in text, text[-500:]
            what = f"{load}: `zt {words}`{' through the API' * remote}"
            trial.report(f"{what}, processor time", seconds, 15, unit=" s")
            trial.report(f"{what}, most memory", memory, 100, unit=" MB")
        form = {"token": stacks.KEY, "next": "/runs/long"}
        began = time.perf_counter()
        async with trial.session.post(f"{zt.url}/sign-in", data=form) as page:
            assert "execution_end" in await page.text()
        trial.report(f"{load}: signing in to its page", time.perf_counter() - began, 1, unit=" s")
        trial.report(f"{load}: the server grows by", peak_mb(zt) - before, 30, unit=" MB")


async def unended(trial):
    async def agents(count):
        for _ in range(count):
            await send(
                trial.session, zt.url, await zt.key(trial.session), Conversation(2_048).next()
            )

    load, memory = "15,000 runs that nobody ends", []
    with trial.serve() as zt:
        for _ in range(3):
            await asyncio.gather(*(agents(250) for _ in range(20)))
            memory.append(zt.resident_mb())
        trial.report(f"{load}: most memory", peak_mb(zt), 400, unit=" MB")
        trial.report(f"{load}: the last 10,000 add", memory[2] - memory[0], 25, unit=" MB")


LOADS = {load.__name__: load for load in (streams, connections, large, abandoned, long, unended)}


async def bears(load):
    options = {
        "connector": aiohttp.TCPConnector(limit=0),
        "cookie_jar": aiohttp.CookieJar(unsafe=True),  # or it takes none from an IP address
    }
    # Not /tmp, which may be memory, where a sync costs nothing.
    with TemporaryDirectory(dir="/var/tmp") as name, stacks.provider(Path(name)) as upstream:
        async with aiohttp.ClientSession(**options) as session:
            await load(trial := Trial(session, Path(name), upstream))
    return not trial.failed


if __name__ == "__main__":
    if set(sys.argv[1:]) - LOADS.keys():
        sys.exit(__doc__)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8_192), most))
    print("| Load | Measured | Bound | Holds |\n|---|---:|---:|---|")
    if failed := [name for name in sys.argv[1:] or LOADS if not uvloop.run(bears(LOADS[name]))]:
        sys.exit(f"Not borne: {', '.join(failed)}")
