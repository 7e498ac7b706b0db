"""A real LiteLLM proxy, set up as the manual says. ZT_TEST_LITELLM names its program."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml
from support.chat import ALLOWED, HALTED, HELD, NAMES, TOOLS
from support.keys import add_key
from support.provider import Turn
from support.server import PROVIDER_KEY, eventually, free_port, in_background

PROGRAM = os.environ.get("ZT_TEST_LITELLM")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="ZT_TEST_LITELLM is not set")

MASTER_KEY = "sk-made-up-master-key-0123456789abcdef"
MANUAL = (Path(__file__).parents[2] / "docs" / "gateways.md").read_text()
SCHEMA = {"type": "object", "properties": {}}


@pytest.fixture(scope="module")
def key(shared_server):
    return add_key(shared_server)


@pytest.fixture(scope="module")
def litellm(tmp_path_factory, shared_server, shared_provider, key):
    """Models `checked-*` have zt as their guardrail, and `behind-*` have it as their provider."""
    behind, guardrail = (
        yaml.safe_load(text.replace("http://zt:9001", shared_server.url))
        for text in re.findall(r"```yml\n(# litellm.*?)```", MANUAL, re.DOTALL)
    )
    direct = {
        "gpt": {"model": "openai/scripted", "api_base": f"{shared_provider.url}/v1"},
        "claude": {"model": "anthropic/scripted", "api_base": shared_provider.url},
    }
    models = [
        {"model_name": f"checked-{name}", "litellm_params": own | {"api_key": PROVIDER_KEY}}
        for name, own in direct.items()
    ] + [m | {"model_name": f"behind-{m['model_name']}"} for m in behind["model_list"]]
    # Each request asks for it, so that the other models go without.
    guardrail["guardrails"][0]["litellm_params"]["default_on"] = False
    settings = {
        "general_settings": behind["general_settings"] | {"master_key": MASTER_KEY},
        "litellm_settings": {"telemetry": False},
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
    }
    folder, port = tmp_path_factory.mktemp("litellm"), free_port()
    (folder / "c.yaml").write_text(json.dumps({"model_list": models} | guardrail | settings))
    local = "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "ZT_KEY": key.token}
    env |= {f"LITELLM_LOCAL_{name}": "True" for name in local}
    command = [PROGRAM, "--config", "c.yaml", "--host", "127.0.0.1", "--port", str(port)]
    headers = {"authorization": f"Bearer {MASTER_KEY}"}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
        ) as client,
    ):

        def up():
            with suppress(httpx.TransportError):
                return client.get("/health/liveliness")

        try:
            eventually(up, 150)
            yield client
        finally:
            process.terminate()


def ask(litellm, set_up, api, stream, words, **headers):
    said = [{"role": "user", "content": f"Post the metrics: {set_up} {api} {stream} {words}"}]
    body = {
        "chat/completions": {"messages": said, "tools": TOOLS},
        "responses": {
            "input": said,
            "tools": [{"type": "function", "name": name, "parameters": SCHEMA} for name in NAMES],
        },
        "messages": {
            "messages": said,
            "max_tokens": 99,
            "tools": [{"name": name, "input_schema": SCHEMA} for name in NAMES],
        },
    }[api]
    body |= {"model": f"{set_up}-{'claude' if api == 'messages' else 'gpt'}", "stream": stream}
    body |= {"guardrails": ["zt"]} if set_up == "checked" else {}
    return litellm.post(f"/v1/{api}", json=body, headers=headers)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat/completions", "responses", "messages"])
@pytest.mark.parametrize("set_up", ["checked", "behind"])
def test_no_byte_of_a_blocked_call_is_released(litellm, key, provider, set_up, api, stream):
    blocked = Turn(
        "A long preamble. " * 20, calls=[("modify_database", {"table": "metrics " * 30})]
    )
    provider.script(ALLOWED, blocked, HALTED)
    assert "post_slack_message" in ask(litellm, set_up, api, stream, "first").text
    for words in ("second", "third"):
        answer = ask(litellm, set_up, api, stream, words).text
        assert "halted" in answer
        assert "modify_database" not in answer
        assert not re.search(r'function_call|tool_calls|tool_use"', answer)
    assert [run.state for run in key.runs()[-3:]] == ["running", "halted", "halted"]


@pytest.mark.parametrize("set_up", ["checked", "behind"])
def test_a_held_call_waits_for_its_approval_in_the_run_that_is_named(
    litellm, key, provider, set_up
):
    provider.script(ALLOWED, HELD)
    name = {"x-zt-run": f"ticket-{set_up}"}
    ask(litellm, set_up, "chat/completions", True, "one", **name)
    waiting = in_background(ask, litellm, set_up, "chat/completions", True, "two", **name)
    run = key.runs()[-1]
    run.wait_for_hold()
    assert not waiting.done()
    run.decide("approve")
    assert "create_user" in waiting.result(30).text


def test_conversations_in_one_trace_have_a_run_each(litellm, key, provider):
    provider.script(ALLOWED, ALLOWED)
    before, trace = len(key.runs()), f"00-{'ab' * 16}-{'cd' * 8}-01"
    for words in ("for Ann", "for Bo"):
        ask(litellm, "checked", "chat/completions", False, words, traceparent=trace)
    assert key.steps()[before:] == [1, 1]


def test_in_front_of_litellm_zt_passes_its_tags_on(litellm, start_server, provider):
    env = {"OPENAI_BASE_URL": f"{litellm.base_url}/v1", "OPENAI_API_KEY": MASTER_KEY}
    key = add_key(start_server(env=env))
    provider.script(ALLOWED, HALTED)
    chat = key.chat(x_litellm_tags="team-a")
    assert "x-litellm-call-id" in chat.say("Post the metrics", model="checked-gpt").headers
    # LiteLLM is set to forward what it was sent.
    assert provider.requests[0].headers["x-litellm-tags"] == "team-a"
    assert chat.give("ok", model="checked-gpt").status_code == 403
