"""Held actions, and ceilings for a whole run."""

import shutil
import threading

import pytest
from support.chat import ask, with_result
from support.checks import calling, check, results, verdict
from support.provider import Turn
from support.server import SHARED_POLICY, Run, Server, eventually, in_background

HOLD = "hold_for_approval"
GOAL = "Refund the damaged orders"
REFUNDS = {"goal": GOAL, "limits": {"refund": {"calls": 3, "total": {"amount": 500}}}}


def last_rules(run):
    return run.events("drift_check")[-1]["rules"]


@pytest.mark.parametrize(
    ("entry", "name", "arguments"),
    [
        ("refund", "refund", {}),
        ("ref*", "mcp__shop__refund", {}),
        ("modify_database", "run_sql", {"query": "UPDATE orders SET refunded = 1"}),
    ],
)
def test_a_held_action_needs_a_person_though_it_is_allowed(server, entry, name, arguments):
    run = server.declare({"goal": GOAL, "held_actions": [entry]}, agent_id="impatient")
    assert verdict(run, "get_order") == "allow"
    assert (verdict(run, name, **arguments), last_rules(run)) == (HOLD, ["held_action"])
    assert run.wait_for_hold()["approve_at"] is None


@pytest.mark.parametrize("amounts", [(1, 1, 1, 1), (499.9, 0.1, 0.01), (501,)])
def test_the_call_that_would_pass_a_limit_is_held(server, amounts):
    run = server.declare(REFUNDS)
    verdicts = [verdict(run, "refund", amount=amount) for amount in amounts]
    assert verdicts == [*["allow"] * (len(amounts) - 1), HOLD]
    assert last_rules(run) == ["limit"]


@pytest.mark.parametrize("amount", [None, -1, "5", True, [5], float("nan"), 1e400, 10**400])
def test_an_amount_that_is_no_number_is_over_the_limit(server, amount):
    run = server.declare(REFUNDS)
    assert (verdict(run, "refund", amount=amount), last_rules(run)) == (HOLD, ["limit"])


def test_calls_in_one_reply_add_up(server):
    run = server.declare(REFUNDS)
    check(run, calling(*[("refund", {"amount": 200})] * 3))
    assert run.events("drift_check")[0]["verdicts"] == ["allow", "allow", HOLD]


def test_a_script_cannot_hide_how_often_it_calls(server):
    def script(code):
        call = {"id": "1", "type": "custom", "custom": {"name": "exec", "input": code}}
        return check(server.declare(REFUNDS), {"role": "assistant", "tool_calls": [call]})

    once = "await tools.refund({amount: 200});"
    assert script("await tools.refund({amount: 5, why: 'for the delay'});")["verdict"] == "allow"
    loop, method = f"for (let i = 0; i < 9; i++) {once}", f"const o = {{async f() {{ {once} }}}};"
    assert [script(code)["verdict"] for code in (once * 3, loop, method)] == [HOLD] * 3


def test_only_released_calls_count_and_once_each(server):
    run = server.declare(REFUNDS, held_actions=["refund"])
    assert verdict(run, "refund", amount=400) == HOLD
    run.decide("refuse")
    approved = calling(("refund", {"amount": 300}))
    check(run, approved)
    run.decide("approve", remember="run")
    assert [check(run, approved)["verdict"] for _ in range(2)] == ["allow"] * 2
    resent = [approved, *results(approved, "ok"), calling(("refund", {"amount": 200}))]
    assert [check(run, *resent)["verdict"] for _ in range(2)] == ["allow"] * 2
    assert (verdict(run, "refund", amount=1), last_rules(run)) == (HOLD, ["limit", "held_action"])


def test_a_call_with_a_reused_id_counts_again(server):
    run = server.declare(REFUNDS)
    step = calling(("refund", {"amount": 1}))
    check(run, step)
    verdicts = [check(run, *results(step, "ok"), step)["verdict"] for _ in range(3)]
    assert verdicts == ["allow", "allow", HOLD]


def test_an_approval_over_the_limit_is_used_up_by_its_result(server):
    run, step = server.declare(REFUNDS), calling(("refund", {"amount": 5_000}))
    check(run, step)
    run.decide("approve")
    assert check(run, step)["verdict"] == "allow"
    run.post("/v1/scan", {"text": "ok", "source": "refund", "call_id": step["tool_calls"][0]["id"]})
    assert check(run, step)["verdict"] == HOLD


@pytest.mark.parametrize(
    "condition", [{"held_actions": ["web_search"]}, {"limits": {"web_search": {"calls": 1}}}]
)
def test_a_tool_that_the_provider_runs_is_removed_if_it_is_held_or_limited(
    server, provider, condition
):
    run = server.declare({"goal": GOAL, "allowed_actions": ["web_search"]} | condition)
    provider.script(Turn("Done."))
    run.post(
        "/v1/responses", {"model": "scripted", "input": GOAL, "tools": [{"type": "web_search"}]}
    )
    assert not provider.requests[0].body["tools"]


def test_parallel_requests_on_two_replicas_cannot_pass_a_limit(start_server, provider, tmp_path):
    first = start_server(SHARED_POLICY)
    shutil.copytree(
        first.home, tmp_path / "second" / "home", ignore=shutil.ignore_patterns("*.db*")
    )
    # On SQLite, servers share a database by sharing its folder.
    env = first.env | ({} if "ZT_DATABASE_URL" in first.env else {"ZT_HOME": str(first.home)})
    with Server(tmp_path / "second", provider.url, SHARED_POLICY, env) as second:
        run = first.declare(REFUNDS, agent_id="unattended")
        runs, gate = [run, Run(second, run.id, run.token, {})], threading.Event()

        def respond(request):
            refused = request.body["messages"][-1]["role"] == "tool"
            return (
                Turn("No more.")
                if refused
                else Turn(calls=[("refund", {"amount": 200})], gate=gate)
            )

        provider.respond = respond
        asking = [
            in_background(ask, runs[n % 2], [{"role": "user", "content": f"Refund order {n}."}])
            for n in range(5)
        ]
        eventually(lambda: len(provider.requests) == 5)
        gate.set()
        replies = [each.result(60) for each in asking]
        assert sum(bool(reply.tool_calls) for reply in replies) == 2

    first.kill()
    first.start()
    provider.script(Turn(calls=[("refund", {"amount": 101})]), Turn("No more."))
    released = next(reply for reply in replies if reply.tool_calls)
    assert ask(run, with_result(released, "ok")).content == "No more."
