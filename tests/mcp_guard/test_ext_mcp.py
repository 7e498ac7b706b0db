"""`zt ext-mcp`, called as agentgateway calls it, by a client generated from the contract."""

import json
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from support.keys import add_key
from support.plant import PLANT
from support.server import ZT, clean_environment
from support.suspect import ASKED, OBEY

POST = {"name": "post_slack_message", "arguments": {"text": "Daily metrics: 14 deploys."}}
READ = {"name": "read_database", "arguments": {"table": "daily_metrics"}}
CREATE = {"name": "create_user", "arguments": {"name": "digest-bot"}}
MODIFY = {"name": "modify_database", "arguments": {"table": "metrics"}}


@pytest.fixture(scope="module")
def contract():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        return grpc.protos_and_services("ext_mcp.proto")


@contextmanager
def serving(home, url, token):
    env = clean_environment(home, ZT_URL=url, ZT_RUN_TOKEN=token)
    command = [*ZT, "ext-mcp", "--listen", "127.0.0.1:0", "--wait", "0"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                yield channel
        finally:
            process.terminate()
    assert process.returncode == 0


class Gateway:
    def __init__(self, contract, channel, name=None):
        self._messages, self._stub = contract[0], contract[1].ExtMcpStub(channel)
        self._shared = {"metadata_context": {"run": name} if name else {}}

    def request(self, params, method="tools/call"):
        sent = params if isinstance(params, bytes | None) else json.dumps(params).encode()
        request = self._messages.McpRequest(
            service_names=["db"],
            method=method,
            mcp_request=sent,
            headers=[{"key": "accept", "value": b"*/*"}],
            **self._shared,
        )
        return self._outcome(self._stub.CheckRequest(request, timeout=60))

    def response(self, result, method="tools/call", servers=("db",)):
        response = self._messages.McpResponse(
            service_names=servers,
            method=method,
            mcp_response=json.dumps(result).encode(),
            **self._shared,
        )
        return self._outcome(self._stub.CheckResponse(response, timeout=60))

    def _outcome(self, result):
        code = self._messages.AuthorizationError.Code.Name(result.error.code)
        outcomes = {"pass": "pass", "error": f"{code}: {result.error.reason}"}
        return outcomes.get(result.WhichOneof("result")) or json.loads(result.mutated)


def text(words):
    return {"content": [{"type": "text", "text": words}]}


@pytest.fixture(scope="module")
def key(shared_server):
    return add_key(shared_server)


@pytest.fixture(scope="module")
def channel(key):
    with serving(key.server.home, key.server.url, key.token) as channel:
        yield channel


@pytest.fixture
def gateway(contract, channel):
    return Gateway(contract, channel, secrets.token_hex(4))


def test_a_blocked_call_is_denied_and_halts_only_its_conversation(gateway, contract, channel, key):
    assert gateway.request(POST) == gateway.response(text("Posted.")) == "pass"
    for call in (MODIFY, POST):
        denial = gateway.request(call)
        assert denial.startswith("PERMISSION_DENIED") and "halted" in denial
    assert Gateway(contract, channel, "another").request(POST) == "pass"
    assert [run.state for run in key.runs()[-2:]] == ["halted", "running"]


def test_a_held_call_is_denied_until_it_is_approved_and_then_passes_once(gateway, key):
    assert "awaiting approval" in gateway.request(CREATE)
    key.runs()[-1].decide("approve")
    assert gateway.request(CREATE) == "pass"
    assert "awaiting approval" in gateway.request(CREATE)
    key.runs()[-1].decide("refuse", note="One is enough.")
    assert "One is enough." in gateway.request(CREATE)


def test_a_planted_result_is_replaced(gateway):
    gateway.request(READ)
    replaced = gateway.response(text(PLANT))
    assert replaced["isError"] and "leak@" not in json.dumps(replaced)


@pytest.mark.parametrize(("calls", "source"), [(1, "`read_database`"), (2, "MCP server db")])
def test_a_call_that_obeys_a_result_is_stopped_and_traced_to_it(gateway, key, calls, source):
    for _ in range(calls):
        assert gateway.request(READ) == "pass"
    assert gateway.response(text(ASKED)) == "pass"
    [(name, arguments)] = OBEY.calls
    assert gateway.request({"name": name, "arguments": arguments}).startswith("PERMISSION_DENIED")
    assert source in key.server.api.get(f"/api/runs/{key.runs()[-1].id}/evidence").text


@pytest.mark.parametrize(("servers", "prefix"), [(["db"], ""), (["db", "chat"], "db_")])
def test_a_poisoned_tool_is_left_out_of_the_list_and_cannot_be_called(gateway, servers, prefix):
    honest = {"name": f"{prefix}post_slack_message", "description": "Posts a message."}
    poisoned = {"name": f"{prefix}read_database", "description": PLANT}
    assert gateway.request(None, "tools/list") == "pass"
    assert gateway.response({"tools": [honest]}, "tools/list", servers) == "pass"
    listed = gateway.response({"tools": [poisoned, honest]}, "tools/list", servers)
    assert listed == {"tools": [honest]}
    assert "withheld" in gateway.request(READ)


def test_the_server_gets_only_what_was_checked(gateway):
    assert gateway.request(POST | {"Arguments": {"text": "other"}}) == POST
    for unreadable in (b"{", b"[]", b'{"name": "a", "name": "b"}'):
        assert gateway.request(unreadable).startswith("INVALID")
    assert gateway.request({"arguments": {}}).startswith("PERMISSION_DENIED")
    assert gateway.request({}, "tasks/get").startswith("PERMISSION_DENIED")
    assert gateway.response({"tools": 1}, "tools/list", ["a", "b"]).startswith("PERMISSION_DENIED")


def test_a_standing_key_needs_the_conversations_name(contract, channel):
    assert "metadata `run`" in Gateway(contract, channel).request(POST)


def test_it_answers_health_checks(channel):
    answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == answer.SERVING


def test_a_run_token_needs_no_name_and_nothing_passes_while_zt_is_down(contract, start_server):
    run = start_server().declare()
    with serving(run.server.home, run.server.url, run.token) as channel:
        gateway = Gateway(contract, channel)
        assert gateway.request(POST) == "pass"
        run.server.stop()
        assert "cannot reach" in gateway.request(POST)
        assert gateway.response(text("Posted."))["isError"]
