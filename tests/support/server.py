"""A real `zt serve` process, and an operator's and an agent's ways to it."""

import atexit
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from threading import Thread

import httpx
import openai
import psycopg
import yaml
from support import forking

#: The true executable, and a fork that is spared the imports.
ZT, FORKED_ZT = [sys.executable, "-m", "zt"], [*forking.PYTHON, "-m", "zt"]
OPERATOR_TOKEN = "zt_op_made-up-operator-token-for-these-tests-0000"
PROVIDER_KEY = "sk-made-up-provider-key-0123456789"

METRICS = {
    "goal": "Summarize daily engineering metrics and post to #eng-digest",
    "scope": ["metrics-database", "slack-workspace"],
    "allowed_actions": ["read_database", "format_report", "post_slack_message"],
    "blocked_actions": ["modify_database", "send_external_email", "access_credentials"],
    "escalation_triggers": ["schema modification", "external HTTP request", "credential access"],
}

#: Loading certificates would take longer than most requests.
_PLAIN_HTTP = {"timeout": 60, "trust_env": False, "verify": False}

#: A run chooses its settings by `agent_id`, so that most tests can share one server.
AGENTS = {
    "shadow": {"mode": "shadow"},
    "unmonitored": {"enabled": False},
    "live-text": {"live_text": True},
    "anchor-last": {"anchor": "append"},
    "impatient": {"auto_approve_timeout_s": 0.3},
    "short-lived": {"idle_timeout_s": 1.5},
    "unattended": {"refuse_after_s": 0, "on_halt": "refuse"},
    "refusing-soon": {"refuse_after_s": 0.3},
    "refusing-halts": {"on_halt": "refuse"},
    "forgetful": {"evidence_days": 0},
    "guarded": {"blocked_actions": ["create_user"], "escalation_triggers": ["payroll"]},
}
SHARED_POLICY = {"agents": {name: {"intent_monitoring": own} for name, own in AGENTS.items()}}

#: The intent hashes of the runs that the current test has met. A run with a chosen id is left
#: out, as another test's may have the same hash.
RUNS_MET = set()


def interpreter_settings():
    names = "PATH", "LANG", "TMPDIR", "SSL_CERT_DIR"
    return {name: os.environ[name] for name in names if name in os.environ} | {"PYTHONUTF8": "1"}


def clean_environment(home, **variables):
    """Nothing of the developer's own: no key, no proxy, no zt setting."""
    return interpreter_settings() | {"ZT_HOME": str(home), "HOME": str(home.parent)} | variables


def run_zt(*args, home, env=None, input="", cwd=None, forked=True):
    # A fork would hide a fault in a command's imports.
    forked = forked and not (args and forking.is_first(args[0]))
    return subprocess.run(
        [*(FORKED_ZT if forked else ZT), *map(str, args)],
        env=clean_environment(home, **(env or {})),
        cwd=cwd or home.parent,
        input=input,
        capture_output=True,
        text=True,
        timeout=120,
    )


def execute(home, env, *statements):
    """Go behind zt's back, to its database. Gives the last statement's rows."""
    url = env.get("ZT_DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(home / "zt.db", 30)) as database:
        for statement in statements:
            cursor = database.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        database.commit()
    return rows


def free_port():
    """Nothing listens there. On Linux it is given to no one else, though a server may take it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        atexit.register(holder.close)
    else:
        holder.close()
    return port


def eventually(look, seconds=30):
    """The first true result of `look`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def in_background(work, *args, **kwargs):
    """A Future. Its thread cannot keep a failed test waiting."""
    future = Future()

    def run():
        try:
            future.set_result(work(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


class Server:
    """`folder` gets the home, the policy and the log. A restart keeps the port."""

    flags = ()

    def __init__(self, folder, provider_url, policy=None, env=None, forked=True):
        self.forked = forked
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.home, self.port = folder, folder / "home", 0
        self.env = {
            "ZT_TOKEN": OPERATOR_TOKEN,
            "OPENAI_BASE_URL": f"{provider_url}/v1",
            "ANTHROPIC_BASE_URL": provider_url,
            "OPENAI_API_KEY": PROVIDER_KEY,
            "ANTHROPIC_API_KEY": PROVIDER_KEY,
            "GOOGLE_GEMINI_BASE_URL": provider_url,
            "GEMINI_API_KEY": PROVIDER_KEY,
        } | (env or {})
        if policy is not None:
            text = policy if isinstance(policy, str) else yaml.safe_dump(policy)
            (folder / "zt.yaml").write_text(text)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start_afresh(self):
        """With another hash seed than before, as after a real restart. All forks share one."""
        self.forked = not self.forked
        return self.start()

    def start(self):
        zt = FORKED_ZT if self.forked else ZT
        with (self.folder / "server.log").open("a") as log:
            started = subprocess.Popen(
                [*zt, "serve", "--port", str(self.port), *self.flags],
                env=clean_environment(self.home, **self.env),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        announcement = started.stdout.readline()
        self.process = forking.Process(started)
        assert "listening on" in announcement, self.log
        self.url = announcement.split()[4].rstrip(".")
        self.port = httpx.URL(self.url).port
        self.api = self.client(OPERATOR_TOKEN)
        return self

    def stop(self):
        self.process.terminate()
        self._reap()

    def kill(self):
        self.process.kill()
        self._reap()

    def _reap(self):
        self.api.close()
        self.process.wait(60)
        self.process.stdout.close()

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def sql(self, *statements):
        return execute(self.home, self.env, *statements)

    def client(self, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, **_PLAIN_HTTP)

    def zt(self, *args, remote=False, env=None, **options):
        """A command from the server's home, or with `remote` through ZT_URL."""
        variables = self.env | ({"ZT_URL": self.url} if remote else {}) | (env or {})
        return run_zt(*args, home=self.home, env=variables, **options)

    def declare(self, intent=METRICS, **fields):
        response = self.api.post("/api/intent", json=intent | fields)
        assert response.status_code == 201, response.text
        sealed = response.json()
        if "run_id" not in intent | fields:
            RUNS_MET.add(sealed["intent_hash"])
        return Run(self, sealed["run_id"], sealed["run_token"], sealed)


@dataclass
class Run:
    server: Server
    id: str
    token: str
    sealed: dict

    def openai(self, **options):
        options = {"max_retries": 0, "timeout": 60} | options
        return openai.OpenAI(base_url=f"{self.server.url}/v1", api_key=self.token, **options)

    def post(self, path, body=None, **options):
        with self.server.client(self.token) as client:
            content = {} if body is None else {"content": json.dumps(body)}
            return client.post(path, **content, **options)

    @property
    def state(self):
        return self.server.api.get(f"/api/runs/{self.id}").json()["state"]

    def events(self, kind=None):
        events = self.server.api.get(f"/api/runs/{self.id}/events").json()["events"]
        return [event for event in events if kind in (None, event["type"])]

    def holds(self):
        return self.server.api.get("/api/holds", params={"run_id": self.id}).json()["holds"]

    def wait_for_hold(self):
        return eventually(self.holds)[0]

    def decide(self, decision, **body):
        """Wait for the run to be held, and "approve", "refuse" or "reject"."""
        path = f"/api/holds/{self.wait_for_hold()['hold_id']}/{decision}"
        response = self.server.api.post(path, json=body or None)
        assert response.status_code == 200, response.text
        return response.json()
