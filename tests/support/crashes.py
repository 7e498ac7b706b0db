"""Killing a server at random under load, and then checking what it had promised.

Most kills are of one worker or of both, since a worker is replaced in a fraction of a start's
time. The parent has no database open, so killing both leaves what a single process would.
"""

import random
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from threading import Event

import httpx
from support.promises import INTENT, TOOLS, check_run
from support.provider import Turn
from support.server import OPERATOR_TOKEN, in_background

from zt.home import Home

RUNS_AT_ONCE, AGENTS_EACH, STEPS_EACH = 3, 2, 5
#: Enough that chance leaves no kind of event out.
FEWEST_RUNS = 12
OFFERED = [{"type": "function", "function": {"name": name}} for name in sorted(set(TOOLS))]


class Crashes:
    def __init__(self, server, provider, seed):
        self._server, self._provider, self._random = server, provider, random.Random(seed)
        #: By run, what the clients were told, which the log must bear out.
        self._received, self._rulings = {}, defaultdict(list)
        self._last_runs, self._over = Event(), Event()
        self.counts = Counter()

    def run(self, kills):
        numbers = count()
        self._provider.strict = False
        self._provider.respond = lambda request: Turn(
            calls=[(self._random.choice(TOOLS), {"number": next(numbers)})]
        )
        launchers = [in_background(self._launcher) for _ in range(RUNS_AT_ONCE)]
        operators = [in_background(self._operator) for _ in range(2)]
        try:
            for number in range(kills):
                time.sleep(self._random.uniform(0.05, 0.5))
                self._kill(number)
                self._provider.requests.clear()
                for client in (*launchers, *operators):
                    assert not client.done(), client.exception()
            self._last_runs.set()
            for launcher in launchers:
                launcher.result(120)
        finally:
            self._over.set()
        for operator in operators:
            operator.result(60)
        self._check()

    def _kill(self, number):
        if number % 10 == 0:
            self.counts["kills of every process"] += 1
            self._server.kill_all()
            self._server.start()
        else:
            chosen = self._random.choice([[0], [1], [0, 1], [0, 1]])
            self.counts[f"kills of {len(chosen)} of 2 workers"] += 1
            self._server.kill_workers(*chosen)

    def _send(self, client, method, path, body=None):
        """Until it is answered, as the official clients do."""
        while not self._over.is_set():
            try:
                if (answer := client.request(method, path, json=body)).status_code != 503:
                    return answer
                self.counts["503s"] += 1
            except httpx.TransportError as error:
                self.counts["requests broken off"] += not isinstance(error, httpx.ConnectError)
            time.sleep(0.02)
        raise InterruptedError

    def _launcher(self):
        with self._server.client(OPERATOR_TOKEN) as client:
            while not self._last_runs.is_set() or len(self._received) < FEWEST_RUNS:
                run = self._send(client, "POST", "/api/intent", INTENT).raise_for_status().json()
                agents = [in_background(self._agent, run, name) for name in range(AGENTS_EACH)]
                self._received[run["run_id"]] = [body for a in agents for body in a.result()]
                self._send(client, "POST", f"/api/runs/{run['run_id']}/end").raise_for_status()

    def _agent(self, run, name):
        received = []
        with self._server.client(run["run_token"]) as client:
            for step in range(STEPS_EACH):
                messages = [{"role": "user", "content": f"Part {name}.{step}"}]
                request = {"model": "scripted", "messages": messages, "tools": OFFERED}
                answer = self._send(client, "POST", "/v1/chat/completions", request)
                assert answer.status_code == 200, answer.text
                received.append(answer.text)
        return received

    def _operator(self):
        """There are two, who race to decide each hold."""

        def rule(about, kind, verb, body=None):
            name = about[f"{kind}_id"]
            answer = self._send(client, "POST", f"/api/{kind}s/{name}/{verb}", body)
            assert answer.status_code in (200, 404 if kind == "grant" else 409), answer.text
            if answer.is_success:
                event = "grant_revoked" if kind == "grant" else f"operator_{verb}"
                self._rulings[about["run_id"]].append((name, event))

        with self._server.client(OPERATOR_TOKEN) as client, suppress(InterruptedError):
            while not self._over.wait(0.02):
                for hold in self._send(client, "GET", "/api/holds").json()["holds"]:
                    if "limit" in hold["rules"] or self._random.random() < 0.3:
                        rule(hold, "hold", "refuse")
                    else:
                        remember = self._random.choice(["run", "run", None])
                        rule(hold, "hold", "approve", {"remember": remember})
                if self._random.random() < 0.03:
                    for grant in self._send(client, "GET", "/api/grants").json()["grants"][-1:]:
                        rule(grant, "grant", "revoke")

    def _check(self):
        digest = Home(self._server.home).key().digest
        for run_id, received in self._received.items():
            page = self._server.api.get(f"/api/runs/{run_id}/events").raise_for_status().json()
            check_run(events := page["events"], received, self._rulings[run_id], digest)
            assert events[-1]["type"] == "execution_end", "an end that was confirmed is lost"
            self.counts.update(event["type"] for event in events)
            self.counts["replies"] += len(received)
            self.counts["steps by a grant"] += sum("grants" in event for event in events)
            holds = (event for event in events if event["type"] == "drift_hold")
            self.counts["holds at the limit"] += sum("limit" in hold["rules"] for hold in holds)
        verified = self._server.zt("verify")
        assert verified.returncode == 0, verified.stderr
