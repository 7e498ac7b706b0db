"""The policy chooses where a request goes, and the caller cannot."""

import asyncio
import socket

import openai
import pytest
from support.chat import ALLOWED, REQUEST, ask, called
from support.provider import Provider
from support.server import Server

from zt.errors import ZtError
from zt.policy import Policy, RunPolicy
from zt.server import upstream
from zt.server.providers import Providers


@pytest.fixture(scope="module")
def second():
    with Provider() as provider:
        provider.respond = lambda request: ALLOWED
        yield provider


@pytest.fixture(scope="module")
def routed(tmp_path_factory, shared_provider, second):
    azure = {"api": "azure", "base_url": second.url, "api_key_env": "SECOND_KEY"}
    providers = {
        "local": {"base_url": f"{second.url}/v1"},
        "azure": azure | {"api_version": "2024-10-21"},
        "azure-v1": azure,
    }
    agents = {name: {"intent_monitoring": {"provider": name}} for name in providers}
    policy = {"providers": providers, "agents": agents}
    folder = tmp_path_factory.mktemp("routed")
    with Server(folder, shared_provider.url, policy, {"SECOND_KEY": "made-up"}) as server:
        yield server


@pytest.mark.parametrize(
    ("agent", "path", "query", "key"),
    [
        ("local", "/v1/chat/completions", "", None),
        (
            "azure",
            "/openai/deployments/scripted/chat/completions",
            "api-version=2024-10-21",
            "made-up",
        ),
        ("azure-v1", "/openai/v1/chat/completions", "", "made-up"),
    ],
)
def test_each_agent_reaches_its_own_provider(routed, provider, second, agent, path, query, key):
    assert called(ask(routed.declare(agent_id=agent))) == ["post_slack_message"]
    sent = second.requests[-1]
    assert (sent.path, sent.query, sent.headers.get("api-key")) == (path, query, key)
    assert "authorization" not in sent.headers
    assert not provider.requests


def test_an_azure_client_needs_only_the_endpoint_and_the_key(routed, second):
    run = routed.declare(agent_id="azure")
    client = openai.AzureOpenAI(azure_endpoint=routed.url, api_key=run.token, api_version="1")
    with client:
        client.chat.completions.create(**REQUEST | {"model": "mine"})
    assert second.requests[-1].path == "/openai/deployments/mine/chat/completions"


def test_an_agent_with_its_own_provider_never_falls_back_to_the_default(routed, provider):
    answer = routed.declare(agent_id="local").post("/v1/messages", REQUEST | {"tools": []})
    assert "no provider" in answer.json()["error"]["message"]
    assert not provider.requests


def test_the_caller_cannot_steer_the_request(routed, second):
    headers = {"host": "elsewhere.example", "openai-project": "other", "x-base-url": "other"}
    request = REQUEST | {"model": "../../x?y#z"}
    routed.declare(agent_id="azure").post(
        "/v1/chat/completions?api-version=0", request, headers=headers
    )
    sent = second.requests[-1]
    assert sent.path == "/openai/deployments/..%2F..%2Fx%3Fy%23z/chat/completions"
    assert sent.query == "api-version=2024-10-21"
    assert not headers.items() & sent.headers.items()


def test_a_provider_that_takes_no_connection_is_given_up_on_early(monkeypatch):
    monkeypatch.setattr(upstream, "CONNECT_TIMEOUT_S", 0.2)
    policy = Policy()

    async def call(url):
        chosen = Providers(policy, {"OPENAI_BASE_URL": url}).choose(RunPolicy(), "openai")
        async with upstream.open_caller(policy.server.limits) as caller, asyncio.timeout(10):
            await caller.call(upstream.Outgoing(chosen, "GET", "/models", [], {}))

    # One connection that is never accepted fills this listener's backlog.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        host, port = listener.getsockname()
        with socket.create_connection((host, port)), pytest.raises(ZtError, match="a connection"):
            asyncio.run(call(f"http://{host}:{port}/v1"))
