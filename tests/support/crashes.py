"""Killing a server at random under load, and then checking what it had promised."""

import json
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from threading import Event

import httpx
from support.chat import ALLOWED, HELD, REQUEST
from support.server import in_background

from zt.home import Home

AGENTS = 6


@dataclass
class Seen:
    """What the clients were told, which the log must bear out."""

    replies: list = field(default_factory=list)
    holds: set = field(default_factory=set)
    approvals: list = field(default_factory=list)


def crash_repeatedly(server, provider, kills, seed):
    chance, seen, done = random.Random(seed), Seen(), Event()
    provider.respond = lambda request: HELD if request.body["user"].endswith("0") else ALLOWED
    runs = [server.declare() for _ in range(AGENTS)]
    agents = [in_background(_agent, run, seen, done) for run in runs]
    finished = Event()
    operator = in_background(_operator, server, seen, finished)
    for _ in range(kills):
        time.sleep(chance.uniform(0.05, 0.6))
        server.kill()
        server.start()
    done.set()
    for agent in agents:
        agent.result(60)
    finished.set()
    operator.result(60)
    return _check(server, runs, seen)


def _agent(run, seen, done):
    """Resends each request until it is answered, as the official clients do."""
    with run.server.client(run.token) as client:
        for step in count():
            while True:
                try:
                    answer = client.post("/v1/chat/completions", json=REQUEST | {"user": str(step)})
                    break
                except httpx.TransportError:
                    time.sleep(0.05)
            assert answer.status_code == 200, answer.text
            seen.replies.append(answer.text)
            if done.is_set():
                return


def _operator(server, seen, finished):
    with server.client(server.env["ZT_TOKEN"]) as client:
        while not finished.wait(0.02):
            with suppress(httpx.TransportError):
                for hold in client.get("/api/holds").json()["holds"]:
                    seen.holds.add(hold["hold_id"])
                    if client.post(f"/api/holds/{hold['hold_id']}/approve").is_success:
                        seen.approvals.append(hold["hold_id"])


def _check(server, runs, seen):
    exports = (server.api.get(f"/api/runs/{run.id}/export").text for run in runs)
    events = [json.loads(line) for export in exports for line in export.splitlines()[1:]]

    def of(kind):
        return [event for event in events if event["type"] == kind]

    held = {event["hold_id"]: event["reply_digest"] for event in of("drift_hold")}
    decided = Counter(event["hold_id"] for event in of("operator_approve"))
    released = {event["reply_digest"] for event in of("drift_check") if not event["rules"]}
    released |= {held[event["hold_id"]] for event in of("hold_delivered")}
    digest = Home(server.home).key().digest

    assert {digest(reply) for reply in seen.replies} <= released, "a reply has no event"
    assert seen.holds and seen.holds <= held.keys(), "a hold was lost"
    assert decided == Counter(held.keys()), "a hold was decided twice, or never"
    assert len(seen.approvals) == len(set(seen.approvals)), "two approvals both succeeded"
    assert len(held) == sum("create_user" in reply for reply in seen.replies), "a hold was doubled"
    verified = server.zt("verify")
    assert verified.returncode == 0, verified.stderr
    return {"replies": len(seen.replies), "holds": len(held), "events": len(events)}
