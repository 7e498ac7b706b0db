"""The ways in that do not proxy a model: /v1/scan, `zt mcp` and the hooks."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from timing.bench import GOAL, ZT, table, typical

SIZES = {"2 KB": 2_000, "30 KB": 30_000, "1 MB": 1_000_000}
_NUMBERS = count()


def _scan(bench, token, size, source):
    body = json.dumps({"text": bench.texts.file(size), "source": source}).encode()
    return bench.clock.time(bench.http.send, "/v1/scan", body, token)[0]


class _McpClient:
    def __init__(self, bench, guard):
        self._bench, self._guard = bench, guard

    def ask(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(_NUMBERS), "method": method, "params": params}
        took, line = self._bench.clock.time(self._exchange, json.dumps(request).encode())
        result = json.loads(line)["result"]
        assert not result.get("isError"), result
        return took

    def call(self, size):
        texts = self._bench.texts
        (self._bench.folder / "result.txt").write_text(texts.file(size), "utf-8")
        return self.ask("tools/call", name="read_file", arguments={"path": texts.path()})

    def _exchange(self, line):
        self._guard.stdin.write(line + b"\n")
        self._guard.stdin.flush()
        return self._guard.stdout.readline()


@contextmanager
def _mcp(bench, tools):
    """Gives a client that is ready to call, and how long it took to start and to list the tools."""
    listed = [{"inputSchema": t.pop("parameters"), **t} for t in bench.texts.tools(tools)]
    (bench.folder / "tools.json").write_text(json.dumps(listed))
    command = [*ZT, "mcp", "--", sys.executable, Path(__file__).with_name("mcp_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": bench.folder}
    with bench.run() as token:
        variables = bench.environment | {"ZT_URL": bench.url, "ZT_RUN_TOKEN": token}
        with (
            subprocess.Popen(command, env=variables, **pipes) as guard,
            bench.clock.counting(guard.pid),
        ):
            client = _McpClient(bench, guard)
            started = client.ask("initialize", protocolVersion="2025-11-25", capabilities={})
            yield client, started, client.ask("tools/list")


class _Hooks:
    """Each is timed as the whole process that an agent starts, shell included."""

    def __init__(self, bench):
        self._bench, self._home = bench, bench.folder / "hooks-home"
        self._environment = bench.environment | {"ZT_HOME": str(self._home)}
        bench.command("hook", "install", "codex", "--user", ZT_HOME=str(self._home))
        hooks = json.loads((bench.folder / ".codex" / "hooks.json").read_text())["hooks"]
        self._command = hooks["PreToolUse"][0]["hooks"][0]["command"]

    def first_prompt(self):
        self._session = str(next(_NUMBERS))
        return self._fire("UserPromptSubmit", prompt=GOAL)

    def round(self, size):
        """Both hooks of one call. The server reads the result along with the next call."""
        call = {"tool_name": "Bash", "tool_use_id": str(next(_NUMBERS))}
        call["tool_input"] = {"command": f"cat {self._bench.texts.path()}"}
        result = self._fire("PostToolUse", **call, tool_response=self._bench.texts.file(size))
        return result + self._fire("PreToolUse", **call | {"tool_use_id": str(next(_NUMBERS))})

    @contextmanager
    def server(self):
        """The first hook has started it, and it leaves once its address file is gone."""
        processes = (p for p in Path("/proc").glob("[0-9]*") if os.access(p / "cwd", os.R_OK))
        own = next(p for p in processes if (p / "cwd").resolve() == self._home)
        try:
            with self._bench.clock.counting(int(own.name)):
                yield
        finally:
            (self._home / "hooks" / "server.url").unlink()
            while os.access(own / "cwd", os.R_OK):
                time.sleep(0.1)

    def _fire(self, name, **fields):
        folder = str(self._bench.folder / "project")
        event = {"session_id": self._session, "cwd": folder, "hook_event_name": name, **fields}
        options = {"input": json.dumps(event).encode(), "env": self._environment, "shell": True}
        clock = self._bench.clock
        took, done = clock.time(subprocess.run, self._command, capture_output=True, **options)
        assert (done.returncode, done.stdout) == (0, b""), done
        return took


def guards(bench):
    rows, starts = [], []
    for label, source in (("`/v1/scan`", None), ("`/v1/scan`, with a source", "read_file")):
        with bench.run() as token:
            rows.append((label, *(typical(_scan, bench, token, s, source) for s in SIZES.values())))
    for tools in (3, 200):
        with _mcp(bench, tools) as (client, started, listed):
            calls = (typical(client.call, size) for size in SIZES.values())
            rows.append((f"A call through `zt mcp`, with {tools} tools", *calls))
            starts.append((f"`zt mcp` lists {tools} tools", listed))
    starts.insert(0, ("`zt mcp` starts", started))
    hooks = _Hooks(bench)
    began = bench.clock.now()
    hooks.first_prompt()
    with hooks.server():
        starts.append(("A hook's first prompt, starting the server", bench.clock.now() - began))
        starts.append(("Another session's first prompt", typical(hooks.first_prompt)))
        rows.append(("A call's two hooks", *(typical(hooks.round, s) for s in SIZES.values())))
    table(["By the size of a result", *SIZES], rows)
    table(["Once in a session", "Time"], starts)
