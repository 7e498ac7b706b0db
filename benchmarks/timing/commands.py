"""Each command that needs no stored runs, as a whole process."""

import json
import subprocess
from itertools import count

from support import replies
from support.provider import Turn

from timing.apis import CHAT
from timing.bench import GOAL, ZT, table, typical

_NUMBERS = count()


def _write_runs(bench, runs, steps):
    def line():
        rounds = []
        for _ in range(steps):
            turn = Turn(calls=[("read_file", {"path": bench.texts.path()})])
            rounds += CHAT.round(replies.whole("chat", turn, {}), bench.texts.file(2_000))
        return json.dumps({"intent": {"goal": GOAL}, **CHAT.request(bench.texts.tools(3), rounds)})

    (bench.folder / "runs.jsonl").write_text("\n".join(line() for _ in range(runs)))


def _replay(bench, runs, steps):
    _write_runs(bench, runs, steps)
    return typical(bench.command, "replay", "runs.jsonl")


def _scan(bench, size):
    (bench.folder / "text.txt").write_text(bench.texts.file(size), "utf-8")
    return typical(bench.command, "scan", "text.txt", statuses=(0, 3))


def _serve(bench):
    """Until it says that it listens."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "cwd": bench.folder}
    variables = bench.environment | {"ZT_HOME": str(bench.folder / "another-home")}
    began = bench.clock.now()
    with subprocess.Popen([*ZT, "serve", "--port", "0"], env=variables, **pipes) as server:
        with bench.clock.counting(server.pid):
            assert b"listening" in server.stdout.readline()
            took = bench.clock.now() - began
        server.terminate()
    return took


def _decide(bench, verb):
    """`halt` takes the run, and the others its hold."""
    sealed = bench.http.post("/api/intent", {"goal": GOAL, "held_actions": ["write_file"]})
    reply = replies.whole("chat", Turn(calls=[("write_file", {})]), {})["choices"][0]["message"]
    held = bench.http.post("/v1/check", {"messages": [reply]}, sealed["run_token"])
    return bench.command(verb, sealed["run_id"] if verb == "halt" else held["hold_id"])


def _rows(bench):
    def plain(words, **variables):
        return typical(lambda: bench.command(*words.format(next(_NUMBERS)).split(), **variables))

    bench.http.reopen()
    yield "`zt --help`", plain("--help")
    for verb in ("approve", "refuse", "reject", "halt"):
        yield f"`zt {verb}`", typical(_decide, bench, verb)
    yield "`zt console`", plain("console")
    yield "`zt init`", plain("init {}.yaml")
    bench.command("init", "written.yaml")
    yield "`zt config check`", plain("config check written.yaml")
    yield "`zt intent declare`", plain("intent declare --goal Summarize")
    yield "`zt token add`", plain("token add name{} --role auditor")
    yield "`zt token list`", plain("token list")
    yield "`zt hook install`", plain("hook install gemini --user")
    yield "`zt serve`, until it is ready", typical(_serve, bench)
    yield "`zt run -- true`", plain("run --goal Summarize -- true")
    yield "The same, with `ZT_URL`", plain("run --goal Summarize -- true", ZT_URL=bench.url)
    yield "`zt demo`", plain("demo")
    for label, size in (("2 KB", 2_000), ("1 MB", 1_000_000)):
        yield f"`zt scan`, {label}", _scan(bench, size)
    yield "`zt replay`, one step", _replay(bench, 1, 1)
    yield "`zt replay`, 100 runs of 10 steps", _replay(bench, 100, 10)
    yield "`zt replay`, one run of 1,000 steps", _replay(bench, 1, 1_000)


def commands(bench):
    table(["Command", "Time"], _rows(bench))
