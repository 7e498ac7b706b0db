"""Two servers on one database, with no sticky routing."""

import json
import random
from collections import Counter
from dataclasses import replace

import openai
import pytest
from support.chat import ALLOWED, HELD, REQUEST, ask, called, with_result
from support.plant import OBEY, PLANT, READ
from support.provider import Turn
from support.server import eventually, in_background


def test_an_approval_on_one_wakes_the_waiter_on_the_other(replicas, provider):
    run = replicas[0].declare()
    provider.script(HELD)
    waiting = in_background(ask, replace(run, server=replicas[1]))
    run.decide("approve")
    assert called(waiting.result(30)) == ["create_user"]


def test_what_one_read_the_other_remembers(replicas, provider):
    run = replicas[0].declare()
    there = replace(run, server=replicas[1])
    provider.script(READ, Turn("Reading the metrics."), OBEY)
    ask(run, with_result(ask(there), PLANT))
    with pytest.raises(openai.PermissionDeniedError):
        ask(there)
    assert len(run.events("injection_detected")) == 1


def test_racing_steps_approvals_and_halts_leave_one_true_chain(replicas, provider):
    run, chance = replicas[0].declare(), random.Random(0)
    provider.respond = lambda request: HELD if chance.random() < 0.2 else ALLOWED

    def work(number):
        released = []
        for step in range(1_000):
            via = replace(run, server=replicas[(number + step) % 2])
            answer = via.post("/v1/chat/completions", REQUEST | {"user": f"{number}.{step}"})
            if answer.status_code == 403:
                return released
            assert answer.status_code == 200, answer.text
            released.append(
                answer.json()["choices"][0]["message"]["tool_calls"][0]["function"]["name"]
            )
        raise AssertionError("the run was never halted")

    def approve(server):
        won = []
        while run.state != "halted":
            for hold in replace(run, server=server).holds():
                if server.api.post(f"/api/holds/{hold['hold_id']}/approve").status_code == 200:
                    won.append(hold["hold_id"])
        return won

    workers = [in_background(work, number) for number in range(6)]
    approvers = [in_background(approve, server) for server in replicas]
    eventually(lambda: len(run.events("operator_approve")) >= 10, 120)
    halts = [in_background(server.api.post, f"/api/runs/{run.id}/halt") for server in replicas]
    assert sorted(halt.result(60).status_code for halt in halts) == [200, 409]

    released = Counter(name for worker in workers for name in worker.result(60))
    won = [hold_id for approver in approvers for hold_id in approver.result(60)]
    assert sorted(won) == sorted({event["hold_id"] for event in run.events("operator_approve")})
    assert released["create_user"] == len(run.events("hold_delivered"))
    assert released["post_slack_message"] == sum(
        event["verdict"] == "allow" for event in run.events("drift_check")
    )
    held = False
    for event in run.events():
        assert not (held and event["type"] == "drift_check"), "a step was released during a hold"
        held = {"drift_hold": True, "operator_approve": False}.get(event["type"], held)
    assert run.events()[-1]["type"] == "execution_end"
    assert replicas[1].zt("verify").returncode == 0


def test_checkpoints_made_while_runs_open_and_close_all_hold(replicas, tmp_path):
    def churn(server):
        for _ in range(25):
            server.api.post(f"/api/runs/{server.declare().id}/end").raise_for_status()

    busy = [in_background(churn, server) for server in replicas * 2]
    made = []
    while not all(work.done() for work in busy):
        racing = [in_background(server.api.post, "/api/checkpoints") for server in replicas]
        made += [answer.result(60).raise_for_status().json() for answer in racing]
    for work in busy:
        work.result()
    assert len({checkpoint["number"] for checkpoint in made}) == len(made)
    (tmp_path / "kept.json").write_text(json.dumps(made[len(made) // 2]))
    assert replicas[0].zt("verify", "--checkpoint", tmp_path / "kept.json").returncode == 0
    assert len(replicas[0].api.post("/api/checkpoints").json()["open_runs"]) < 5
