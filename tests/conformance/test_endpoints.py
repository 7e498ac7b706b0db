"""How a request is let in, and which are not."""

import json

import pytest
from support.chat import ALLOWED
from support.clients import PATHS
from support.server import PROVIDER_KEY


@pytest.mark.parametrize("header", ["authorization", "x-api-key", "api-key", "x-goog-api-key"])
def test_the_run_token_works_in_any_key_header_and_goes_no_further(
    server, provider, connect, api, header
):
    run = server.declare()
    provider.script(ALLOWED)
    headers = {header: f"Bearer {run.token}" if header == "authorization" else run.token}
    path = PATHS[api]
    with server.client() as client:
        assert client.post(path, json=connect(run, api, "whole").body(), headers=headers).is_success
    sent = json.dumps(provider.requests[0].headers)
    assert PROVIDER_KEY in sent
    assert run.token not in sent


def test_anthropics_version_and_betas_reach_the_provider(server, provider, connect):
    provider.script(ALLOWED)
    agent = connect(server.declare(), "messages", "whole")
    agent.client.beta.messages.create(**agent.body(), betas=["one-beta", "another"])
    (request,) = provider.requests
    assert request.headers["anthropic-beta"] == "one-beta,another"
    assert request.headers["anthropic-version"] == agent.client.default_headers["anthropic-version"]


def test_endpoints_that_return_no_model_output_pass(server, provider, connect):
    run = server.declare()
    openai, anthropic = (connect(run, api, "whole").client for api in ("chat", "messages"))
    assert [model.id for model in openai.models.list()] == ["scripted"]
    assert [model.id for model in anthropic.models.list()] == ["scripted"]
    assert openai.embeddings.create(model="m", input="x").data[0].embedding == [0.6, 0.8]
    assert not openai.moderations.create(input="x").results[0].flagged


def test_tokens_are_counted_with_the_anchor_in(server, provider, connect):
    run = server.declare()
    openai, anthropic = (connect(run, api, "whole").client for api in ("chat", "messages"))
    messages = [{"role": "user", "content": "Hello."}]
    assert openai.responses.input_tokens.count(model="m", input=messages).input_tokens == 11
    assert anthropic.messages.count_tokens(model="m", messages=messages).input_tokens == 11
    assert [json.dumps(sent.body).count("<zt:intent>") for sent in provider.requests] == [1, 1]


@pytest.mark.parametrize(
    "route",
    [
        "GET /v1/responses/resp_1",
        "GET /v1/responses/resp_1/input_items",
        "POST /v1/responses/resp_1/cancel",
        "POST /v1/responses/compact",
        "GET /v1/chat/completions",
        "POST /v1/conversations",
        "POST /v1/completions",
        "POST /v1/batches",
        "POST /v1/messages/batches",
        "POST /v1/threads/runs",
        "GET /v1/files/file_1/content",
        "GET /v1/organization/projects",
        "DELETE /v1/models/scripted",
    ],
)
def test_an_endpoint_that_would_skip_the_check_is_refused(server, provider, route):
    with server.client(server.declare().token) as client:
        response = client.request(*route.split(), json={})
    assert (response.status_code, response.json()["error"]["code"]) == (404, "unsupported")
    assert provider.requests == []


@pytest.mark.parametrize(
    "field", [{"background": True}, {"conversation": "conv_1"}, {"prompt": {"id": "pmpt_1"}}]
)
def test_a_field_that_would_skip_the_check_is_refused(server, provider, field):
    response = server.declare().post("/v1/responses", {"model": "m", "input": "Go.", **field})
    assert (response.status_code, response.json()["error"]["code"]) == (400, "unsupported")
    assert next(iter(field)) in response.json()["error"]["message"]
    assert provider.requests == []


def test_a_websocket_upgrade_gets_426(server):
    upgrade = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    upgrade["sec-websocket-key"] = "bWFkZS11cC1rZXktMTIzNA=="
    with server.client(server.declare().token) as client:
        assert client.get("/v1/responses", headers=upgrade).status_code == 426
