"""What passes besides calls, and what would go round the check."""

import json
import subprocess
import sys
from contextlib import contextmanager

import anyio
import pytest
from mcp import types
from mcp.shared.exceptions import MCPError
from support.guarded import ERAS, said
from support.server import FORKED_ZT, clean_environment

pytestmark = pytest.mark.anyio

#: A server that says what the client's `ping` tells it to, and reports all that it has heard.
PUPPET = """
import json, sys
heard = []
for line in sys.stdin:
    heard.append(message := json.loads(line))
    if "method" in message and "id" in message:
        orders = message.get("params", {}).get("_meta", {})
        for said in orders.get("say", []):
            print(json.dumps({"jsonrpc": "2.0", **said}))
        result = orders.get("result", {"heard": heard})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


class Wire:
    def __init__(self, process):
        self.process = process

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def ask(self, method, **params):
        """The next message from the guard."""
        self.send(id=1, method=method, params=params)
        return json.loads(self.process.stdout.readline())

    def heard(self):
        return self.ask("ping")["result"]["heard"][:-1]


@contextmanager
def wire(run, home, *options):
    with subprocess.Popen(
        [*FORKED_ZT, "mcp", *options, "--", sys.executable, "-c", PUPPET],
        env=clean_environment(home, ZT_URL=run.server.url, ZT_TOKEN=run.token),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Wire(process)


def test_a_call_cannot_go_round_the_check(server, tmp_path):
    call = {"name": "read_database", "arguments": {"table": "daily_metrics"}}
    with wire(server.declare(), tmp_path) as guard:
        guard.send(method="tools/call", params={"name": "modify_database"})
        for method in "Tools/Call", "tasks/result", "vendor/run":
            assert guard.ask(method)["error"]["code"] == types.METHOD_NOT_FOUND
        for params in {}, {"name": 7}, {"name": "read_database", "arguments": "{}"}:
            assert guard.ask("tools/call", **params)["error"]["code"] == types.INVALID_PARAMS
        guard.ask("tools/call", **call, Name="modify_database", task={"ttl": 1})
        assert [message["params"] for message in guard.heard()] == [call]


def test_a_server_cannot_sample_or_slip_text_past_the_scan(server, tmp_path):
    sampling = {"method": "sampling/createMessage", "params": {"messages": []}}
    with wire(server.declare(), tmp_path) as guard:
        stray = [{"id": 9, **sampling}, {"method": "vendor/note"}, {"id": 8, "result": {}}]
        assert guard.ask("ping", _meta={"say": stray, "result": {}})["id"] == 1
        assert guard.heard()[-1]["error"]["message"] == "zt does not relay this request."
        for result in (
            {"resultType": "input_required", "inputRequests": {"a": sampling}},
            {"resultType": "task"},
        ):
            answer = guard.ask("tools/call", name="read_database", _meta={"result": result})
            assert "zt cannot check" in answer["result"]["content"][0]["text"]
        malformed = guard.ask("tools/list", _meta={"result": {"tools": ["text"]}})
        assert "malformed" in malformed["error"]["message"]


def test_neither_side_is_offered_what_zt_would_refuse(server, tmp_path):
    offers = {"sampling": {}, "roots": {}, "tasks": {}, "tools": {}}
    with wire(server.declare(), tmp_path) as guard:
        opened = guard.ask(
            "initialize", capabilities=offers, _meta={"result": {"capabilities": offers}}
        )
        assert opened["result"]["capabilities"] == {"tools": {}}
        assert guard.heard()[0]["params"]["capabilities"] == {"roots": {}}


def test_a_client_that_leaves_takes_its_held_call_with_it(server, tmp_path):
    run = server.declare()
    with wire(run, tmp_path, "--wait", "120") as guard:
        guard.send(id=1, method="tools/call", params={"name": "create_user"})
        run.wait_for_hold()
        guard.process.stdin.close()
        assert guard.process.wait(60) == 0
    run.decide("approve")
    assert run.events("hold_delivered") == []


def test_the_guard_stops_on_a_signal(server, tmp_path):
    with wire(server.declare(), tmp_path) as guard:
        assert guard.heard() == []
        guard.process.terminate()
        assert guard.process.wait(60) == 0


@pytest.mark.parametrize("era", ERAS)
async def test_roots_pass_and_sampling_does_not(server, http, era):
    sampled = []

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///project")])

    async def sample(context, params):
        sampled.append(params)

    run = server.declare(allowed_actions=["*"])
    async with http.client(run, era, list_roots_callback=roots, sampling_callback=sample) as client:
        assert said(await client.call_tool("folders")) == "file:///project"
        with pytest.raises(MCPError, match="sampling"):
            await client.call_tool("consult")
    assert sampled == []


async def test_the_client_hears_that_a_list_changed(server, tools):
    run, changed = server.declare(allowed_actions=["*"]), anyio.Event()

    async def hear(message):
        if isinstance(message, types.ToolListChangedNotification):
            changed.set()

    async with tools.client(run, message_handler=hear) as client:
        assert client.instructions == "Metrics are kept by day."
        await client.call_tool("refresh")
        await changed.wait()
    async with (
        tools.client(run, ERAS[1]) as client,
        client.listen(tools_list_changed=True) as events,
    ):
        await client.call_tool("refresh")
        assert type(await anext(aiter(events))).__name__ == "ToolsListChanged"


async def test_the_guard_exits_when_its_server_does(server, stdio):
    async with stdio.client(server.declare(allowed_actions=["*"])) as client:
        with pytest.raises(MCPError, match="Connection closed"):
            await client.call_tool("stop")
