"""The processes under test, each on loopback with made-up keys and nothing inherited."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rig.traffic import INTENT

KEY = "sk-made-up-for-this-benchmark-0123456789"


@dataclass
class Stack:
    name: str
    url: str
    process: subprocess.Popen
    ready_s: float

    async def key(self, session, **fields):
        """A credential for one agent: under zt, a new run."""
        if not self.name.startswith("zt"):
            return KEY
        return (await self.api(session, "POST", "intent", INTENT | fields))["run_token"]

    async def api(self, session, method, path, body=None):
        options = {"json": body, "headers": {"authorization": f"Bearer {KEY}"}}
        async with session.request(method, f"{self.url}/api/{path}", **options) as response:
            response.raise_for_status()
            return await response.json()

    def resident_mb(self):
        """Of all its processes. Pages that several of them share are counted once."""
        pid = self.process.pid
        workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        field = "\nPss:" if workers else "\nRss:"
        totals = [Path(f"/proc/{each}/smaps_rollup").read_text() for each in (pid, *workers)]
        return sum(int(text.split(field)[1].split()[0]) for text in totals) / 1024


@contextmanager
def _started(name, command, folder, **variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder.mkdir(parents=True, exist_ok=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    log, began = folder / f"{name}.log", time.perf_counter()
    with log.open("w") as out:
        process = subprocess.Popen(
            [*command, str(port)], env=env, cwd=folder, stdout=out, stderr=out
        )
    try:
        while not _answers(port):
            if process.poll() is not None:
                raise RuntimeError(f"{name} did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield Stack(name, f"http://127.0.0.1:{port}", process, time.perf_counter() - began)
    finally:
        process.terminate()
        process.wait()


def _answers(port):
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
            return connection.recv(4) == b"HTTP"
    except OSError:
        return False


def provider(folder):
    command = [sys.executable, "-m", "rig.provider"]
    return _started("direct", command, folder, PYTHONPATH=str(Path(__file__).parents[1]))


def relay(folder, upstream):
    command = [sys.executable, Path(__file__).with_name("relay.py")]
    return _started("bare relay", command, folder, PROVIDER_URL=upstream.url)


def zt(folder, upstream, *flags, ulimit=""):
    """With default settings."""
    limited = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh"] if ulimit else []
    return _started(
        "zt",
        [*limited, sys.executable, "-m", "zt", "serve", *flags, "--port"],
        folder,
        ZT_HOME=str(folder / "home"),
        ZT_TOKEN=KEY,
        OPENAI_BASE_URL=f"{upstream.url}/v1",
        OPENAI_API_KEY=KEY,
    )


@contextmanager
def zt_unscored(folder, upstream):
    """With monitoring off, zt still reads each request and reply, and logs the step."""
    (own := folder / "unscored").mkdir()
    (own / "zt.yaml").write_text(json.dumps({"policy": {"intent_monitoring": {"enabled": False}}}))
    with zt(own, upstream) as stack:
        yield replace(stack, name="zt, scoring off")


def litellm(folder, upstream, program, *flags):
    model = {"model": "openai/bench", "api_base": f"{upstream.url}/v1", "api_key": KEY}
    guardrail = {
        "guardrail": "tool_permission",
        "mode": "post_call",
        "default_on": True,
        "rules": [
            {"id": n, "tool_name": n, "decision": "allow"} for n in INTENT["allowed_actions"]
        ],
        "default_action": "deny",
        "on_disallowed_action": "block",
    }
    config = {
        "model_list": [{"model_name": "bench", "litellm_params": model}],
        "guardrails": [{"guardrail_name": "tools", "litellm_params": guardrail}],
        "general_settings": {"master_key": KEY},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    command = [program, "--config", "litellm.yaml", "--host", "127.0.0.1", *flags, "--port"]
    return _started("LiteLLM", command, folder, LITELLM_LOCAL_MODEL_COST_MAP="True")
