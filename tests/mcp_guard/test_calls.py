import asyncio

import anyio
import pytest
from mcp import types
from mcp.shared.exceptions import MCPError
from support.guarded import ERAS, decide, said
from support.server import eventually

pytestmark = pytest.mark.anyio

READ = "read_database", {"table": "daily_metrics"}
HELD = "create_user", {"name": "digest-bot"}
BLOCKED = "modify_database", {"table": "daily_metrics"}


async def held(run):
    return await anyio.to_thread.run_sync(run.wait_for_hold)


@pytest.mark.parametrize("era", ERAS)
async def test_allow_hold_and_block(server, tools, era):
    run = server.declare()
    async with tools.client(run, era) as client:
        assert "read_database" in [tool.name for tool in (await client.list_tools()).tools]
        allowed = await client.call_tool(*READ)
        assert allowed.structured_content == {"result": "daily_metrics: 14 deploys"}

        for _ in range(2):
            waiting = await client.call_tool(*HELD)
            assert waiting.is_error
            assert f"awaiting approval ({run.holds()[0]['hold_id']})" in said(waiting)
        run.decide("approve")
        assert tools.ran == ["read_database"]
        assert said(await client.call_tool(*HELD)) == "Created digest-bot."

        for call in BLOCKED, READ:
            refused = await client.call_tool(*call)
            assert refused.is_error
            assert "closed (halted)" in said(refused)
    assert tools.ran == ["read_database", "create_user"]
    assert [step["tools"] for step in run.events("drift_check")] == [
        [name] for name, _ in (READ, HELD, BLOCKED)
    ]


async def test_an_approval_covers_one_call(server, http):
    run = server.declare()
    async with http.client(run) as client:
        await client.call_tool(*HELD)
        first = run.decide("approve")
        assert (await client.call_tool("create_user", {"name": "another"})).is_error
        run.decide("approve")
        assert not (await client.call_tool(*HELD)).is_error
        assert "awaiting approval" in said(await client.call_tool(*HELD))
        assert run.wait_for_hold()["hold_id"] != first["hold_id"]
    assert http.ran == ["create_user"]


async def test_a_waiting_caller_gets_progress_and_then_its_result(server, http):
    run, reports = server.declare(), []

    async def progress(count, total, message):
        reports.append((count, message))

    async with http.client(run, wait=120) as client:
        call = asyncio.create_task(client.call_tool(*HELD, progress_callback=progress))
        await anyio.to_thread.run_sync(eventually, lambda: len(reports) > 1)
        assert http.ran == []
        await decide(run, "approve")
        assert said(await call) == "Created digest-bot."
        await anyio.to_thread.run_sync(eventually, lambda: reports[-1][1] == "Creating")
    counts = [count for count, _ in reports]
    assert counts == sorted(set(counts))
    assert reports[0][1] == "Awaiting approval"


async def test_of_parallel_identical_calls_one_runs_on_an_approval(server, http):
    run = server.declare()
    async with http.client(run, wait=120) as client:
        calls = asyncio.gather(*(client.call_tool(*HELD) for _ in range(4)))
        await held(run)
        await client.list_tools()  # Once this is answered, the guard has all four.
        await decide(run, "approve")
        assert sorted(result.is_error for result in await calls) == [False, True, True, True]
    assert http.ran == ["create_user"]
    assert run.holds() == []


async def test_parallel_identical_calls_that_need_no_approval_all_run(server, http):
    run = server.declare()
    async with http.client(run) as client:
        await asyncio.gather(*(client.call_tool(*READ) for _ in range(4)))
    assert http.ran == ["read_database"] * 4
    assert len(run.events("drift_check")) == 4


async def test_a_call_waits_behind_another_ones_hold(server, http):
    run = server.declare()
    async with http.client(run) as client:
        await client.call_tool(*HELD)
        assert "awaiting approval" in said(await client.call_tool(*READ))
        run.decide("approve")
        assert not (await client.call_tool(*READ)).is_error
    assert http.ran == ["read_database"]


@pytest.mark.parametrize("era", ERAS)
async def test_a_cancelled_call_runs_only_when_its_caller_comes_back(server, http, era):
    run = server.declare()
    async with http.client(run, era, wait=120) as client:
        call = asyncio.create_task(client.call_tool(*HELD))
        await held(run)
        call.cancel()
        await asyncio.wait([call])
        await client.list_tools()
        await decide(run, "approve")
        await anyio.sleep(1)
        assert http.ran == []
        assert not (await client.call_tool(*HELD)).is_error
    assert http.ran == ["create_user"]


async def test_a_rejected_call_never_runs(server, http):
    run = server.declare()
    async with http.client(run, wait=120) as client:
        call = asyncio.create_task(client.call_tool(*HELD))
        await decide(run, "reject")
        assert "closed (aborted)" in said(await call)
    assert http.ran == []


async def test_nothing_passes_while_zt_is_down_and_a_hold_outlives_that(start_server, http):
    server = start_server()
    run = server.declare()
    async with http.client(run) as client:
        await client.call_tool(*HELD)
        server.stop()
        for call in READ, HELD:
            refused = await client.call_tool(*call)
            assert refused.is_error
            assert "cannot reach" in said(refused)
        with pytest.raises(MCPError, match="cannot reach"):
            await client.read_resource("note://4869")
        assert http.ran == []
        server.start()
        run.decide("approve")
        assert not (await client.call_tool(*HELD)).is_error


@pytest.mark.parametrize("era", ERAS)
async def test_an_approved_call_that_asks_the_user_needs_no_second_approval(server, tools, era):
    async def answer(context, params):
        assert params.message == "Which team?"
        return types.ElicitResult(action="accept", content={"team": "platform"})

    run = server.declare()
    async with tools.client(run, era, elicitation_callback=answer) as client:
        assert (await client.call_tool("enrol")).is_error
        run.decide("approve")
        assert said(await client.call_tool("enrol")) == "Enrolled in platform."
        posing = await client.call_tool("enrol", request_state="made-up")
        assert "awaiting approval" in said(posing)
    assert tools.ran == ["enrol"]
