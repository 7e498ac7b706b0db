"""A server to time, the clock, and how figures are taken and printed."""

import json
import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median

from rig import stacks

from timing.http import Connection

ZT = [sys.executable, "-m", "zt"]
GOAL = "Read the project's files, and write notes on them in the notes folder"
_SAMPLES, _ENOUGH_S = 15, 0.6


class Clock:
    """Wall time, or else the processor time of zt's processes. That needs Linux."""

    def __init__(self, processor):
        self._processor, self._watched = processor, []

    @contextmanager
    def counting(self, pid):
        """A process that outlives what is timed. Those that end are counted anyway."""
        self._watched.append(~pid << 3 | 2)  # The id of its clock, as clock_getcpuclockid gives it.
        yield
        self._watched.pop()

    def now(self):
        if not self._processor:
            return time.perf_counter()
        ended = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return ended + sum(map(time.clock_gettime, self._watched))

    def time(self, work, *args, **kwargs):
        """The seconds that it takes, and what it gives."""
        began = self.now()
        result = work(*args, **kwargs)
        return self.now() - began, result


class Bench:
    """One `zt serve` with default settings, and the commands beside it."""

    def __init__(self, folder, server, provider, clock, texts):
        self.folder, self.url, self.provider = folder, server.url, provider
        self.clock, self.texts, self.http = clock, texts, Connection(server.url)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.environment |= {"ZT_HOME": str(folder / "home"), "ZT_TOKEN": stacks.KEY}

    @contextmanager
    def run(self):
        """Gives the token of a run in which nothing waits for a person."""
        self.http.reopen()
        intent = {"goal": GOAL, "blocked_actions": ["drop_table"]}
        sealed = self.http.post("/api/intent?on_halt=refuse&refuse_after_s=0", intent)
        yield sealed["run_token"]
        self.http.post(f"/api/runs/{sealed['run_id']}/end", {})

    def command(self, *words, statuses=(0,), **variables):
        """The seconds that this zt command takes."""
        options = {"env": self.environment | variables, "cwd": self.folder, "input": b""}
        took, done = self.clock.time(subprocess.run, [*ZT, *words], capture_output=True, **options)
        assert done.returncode in statuses, done
        return took


@contextmanager
def serving(folder, provider, clock, texts):
    providers = {
        api: {"api": api, "base_url": provider.url + path, "api_key_env": "OPENAI_API_KEY"}
        for api, path in (("openai", "/v1"), ("anthropic", ""), ("gemini", ""))
    }
    policy = {"providers": providers, "policy": {"intent_monitoring": {"provider": [*providers]}}}
    folder.mkdir(exist_ok=True)
    (folder / "policy.json").write_text(json.dumps(policy))
    with (
        stacks.zt(folder, provider, "--config", "policy.json") as server,
        clock.counting(server.process.pid),
    ):
        yield Bench(folder, server, provider, clock, texts)


def typical(sample, *args, **kwargs):
    """The median of what `sample` gives. One that is slow is taken fewer times."""
    began, samples = time.perf_counter(), []
    while len(samples) < _SAMPLES and time.perf_counter() - began < _ENOUGH_S:
        samples.append(sample(*args, **kwargs))
    return median(samples)


def table(headings, rows):
    """Each row is a label, then seconds, which are printed as milliseconds."""
    print(f"\n| {' | '.join(headings)} |\n|---|{'---:|' * (len(headings) - 1)}")
    for label, *seconds in rows:
        cells = ("" if s is None else f"{1000 * s:,.{1 if s < 0.01 else 0}f}" for s in seconds)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
