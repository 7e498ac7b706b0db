"""A standing key, and the conversations of a service that has one."""

import json
import secrets
from dataclasses import dataclass, field, replace

from support.chat import REQUEST
from support.server import METRICS, RUNS_MET, Run, Server


@dataclass
class Key:
    server: Server
    name: str
    token: str
    agent_id: str

    def runs(self):
        """Oldest first."""
        found = self.server.api.get("/api/runs", params={"agent_id": self.agent_id}).json()["runs"]
        runs = [Run(self.server, run["run_id"], "", run) for run in reversed(found)]
        seals = [(run, run.events()[0]) for run in runs]
        RUNS_MET.update(seal["intent_hash"] for _, seal in seals)
        return [run for run, seal in seals if seal["operator"] == self.name]

    def steps(self):
        return [run.sealed["steps"] for run in self.runs()]

    def holds(self):
        holds = self.server.api.get("/api/holds").json()["holds"]
        return [hold for hold in holds if hold["agent_id"] == self.agent_id]

    def post(self, path, body, **options):
        with self.server.client(self.token) as client:
            return client.post(path, content=json.dumps(body), **options)

    def chat(self, system=None, **headers):
        return Chat(self, system, {name.replace("_", "-"): v for name, v in headers.items()})


def add_key(server, query=None, **fields):
    name = f"service-{secrets.token_hex(4)}"
    intent = METRICS | {"agent_id": name} | fields
    body = {"name": name, "role": "agent", "intent": intent}
    made = server.api.post("/api/tokens", json=body, params=query)
    assert made.status_code == 201, made.text
    return Key(server, name, made.json()["token"], intent["agent_id"])


@dataclass
class Chat:
    """Keeps its history as a client does: only what was answered goes into it."""

    key: Key
    system: str | None
    headers: dict
    history: list = field(default_factory=list)

    def say(self, text, **options):
        return self.send({"role": "user", "content": text}, **options)

    def give(self, result, **options):
        call_id = self.history[-1]["tool_calls"][0]["id"]
        return self.send({"role": "tool", "tool_call_id": call_id, "content": result}, **options)

    def send(self, message, *, via=None, timeout=60, **fields):
        system = [{"role": "system", "content": self.system}] if self.system else []
        body = REQUEST | {"messages": [*system, *self.history, message]} | fields
        key = replace(self.key, server=via or self.key.server)
        answer = key.post("/v1/chat/completions", body, headers=self.headers, timeout=timeout)
        if answer.status_code == 200:
            self.history += [message, answer.json()["choices"][0]["message"]]
        return answer
