import asyncio

import pytest
from support.guarded import ERAS, said
from support.server import METRICS, OPERATOR_TOKEN, Run, run_zt

from zt.client import Client

pytestmark = pytest.mark.anyio

READ = "read_database", {"table": "daily_metrics"}
HELD = "create_user", {"name": "digest-bot"}
BLOCKED = "modify_database", {"table": "daily_metrics"}


def refuse(run, note):
    hold_id = run.wait_for_hold()["hold_id"]
    assert run.server.api.post(f"/api/holds/{hold_id}/refuse", json={"note": note}).is_success
    return hold_id


def unattended(server):
    with Client(server.url, OPERATOR_TOKEN) as zt:
        run = zt.declare(**METRICS, refuse_after_s=0, on_halt="refuse")
    return Run(server, run.id, run.token, run.seal)


@pytest.mark.parametrize("era", ERAS)
async def test_a_refused_call_gets_the_note_and_is_a_new_step_when_made_again(server, http, era):
    run = server.declare()
    async with http.client(run, era) as client:
        await client.call_tool(*HELD)
        first = refuse(run, "Ask Dana first.")
        refused = await client.call_tool(*HELD)
        assert refused.is_error and "Ask Dana first." in said(refused)
        assert not (await client.call_tool(*READ)).is_error
        assert http.ran == ["read_database"]
        assert "awaiting approval" in said(await client.call_tool(*HELD))
        assert run.decide("approve")["hold_id"] != first
        assert said(await client.call_tool(*HELD)) == "Created digest-bot."


async def test_one_refusal_answers_all_the_identical_calls_that_wait(server, http):
    run = server.declare()
    async with http.client(run, wait=120) as client:
        calls = asyncio.gather(*(client.call_tool(*HELD) for _ in range(4)))
        await asyncio.to_thread(run.wait_for_hold)
        await client.list_tools()  # Once this is answered, the guard has all four.
        await asyncio.to_thread(refuse, run, "No new users.")
        assert all("No new users." in said(result) for result in await calls)
    assert (http.ran, run.holds(), len(run.events("call_refused"))) == ([], [], 1)


@pytest.mark.parametrize(("between", "bound"), [([], 3), ([READ], 20)], ids=["in a row", "in all"])
async def test_refusing_at_once_is_bounded(server, http, between, bound):
    run = unattended(server)
    async with http.client(run) as client:
        for _ in range(bound + 2):
            for call in between:
                await client.call_tool(*call)
            assert (await client.call_tool(*BLOCKED)).is_error
    assert len(run.events("call_refused")) == bound
    assert "modify_database" not in http.ran and run.state != "running"


async def test_with_an_intent_of_its_own_and_no_one_to_ask_it_refuses(stdio, tmp_path):
    flags = ["--goal", METRICS["goal"], "--held", "create_*"]
    async with stdio.declaring(flags, {"ZT_HOME": str(tmp_path / "home")}) as client:
        refused = await client.call_tool(*HELD)
        assert refused.is_error and "awaiting approval" not in said(refused)
        assert not (await client.call_tool(*READ)).is_error
    assert stdio.ran == ["read_database"]
    assert "ended" in run_zt("runs", home=tmp_path / "home").stdout


async def test_a_preset_and_unattended_apply_at_a_server(server, http):
    flags = ["--goal", "Fix the build", "--preset", "coding", "--unattended", "--run-id", "own-mcp"]
    run = Run(server, "own-mcp", "", {})
    async with http.declaring(flags, {"ZT_URL": server.url, "ZT_TOKEN": OPERATOR_TOKEN}) as client:
        refused = await client.call_tool("bash", {"command": "cat ~/.ssh/id_rsa"})
        assert refused.is_error and run.state == "running"
    assert [event["automatic"] for event in run.events("call_refused")] == [True]
    assert (http.ran, run.state) == ([], "ended")


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--goal", "Tidy up"], "already sealed"), (["--unattended"], "sealed")]
)
def test_flags_that_a_sealed_run_would_ignore_are_refused(server, flags, cause):
    done = server.zt("mcp", *flags, "--", "true", env={"ZT_RUN_TOKEN": server.declare().token})
    assert done.returncode == 2 and cause in done.stderr
