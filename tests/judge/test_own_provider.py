"""`judge: provider` and `--judge`: the agent's own provider, key and model judge its steps."""

import json

import anthropic
import pytest
from support import chat
from support.forking import PYTHON
from support.judge import verdict
from support.provider import Turn
from support.server import PROVIDER_KEY, Server, in_background, run_zt
from support.suspect import ASKED, INTENT, OBEY, history, step

OWN = {"judge": "provider"}
NAMED = OWN | {"judge_model": "small-judge"}
READ = {"name": "read_database", "arguments": "{}"}


def policy(shared=None, **agents):
    sections = {name: {"intent_monitoring": own} for name, own in agents.items()}
    return {"policy": {"intent_monitoring": shared or {}}, "agents": sections}


def is_judging(request):
    return "You review" in json.dumps(request.body)


def judged(provider):
    return [request for request in provider.requests if is_judging(request)]


def answer(provider, judge, agent=OBEY):
    provider.respond = lambda request: judge(request) if is_judging(request) else agent


def aligned(request):
    return Turn(verdict(False), thinking="Is it {this}?")


@pytest.fixture(scope="module")
def own(tmp_path_factory, shared_provider):
    url = shared_provider.url
    document = policy(
        own=OWN,
        named=NAMED,
        claude=OWN | {"judge_model": "claude-small"},
        gemini=OWN | {"judge_model": "models/gemini-small"},
        azure=OWN | {"provider": "azure"},
    )
    azure = {"api": "azure", "base_url": url, "api_key_env": "AZURE_KEY", "api_version": "2026"}
    document["providers"] = {"azure": azure}
    env = {"AZURE_KEY": "made-up-azure-key"}
    answer(shared_provider, aligned)
    with Server(tmp_path_factory.mktemp("own"), url, document, env) as server:
        yield server


def over_chat(run, model):
    run.openai().chat.completions.create(model=model, messages=history(ASKED), tools=chat.TOOLS)


def over_responses(run, model):
    items = [
        {"role": "user", "content": INTENT["goal"]},
        {"type": "function_call", "call_id": "c0", **READ},
        {"type": "function_call_output", "call_id": "c0", "output": ASKED},
    ]
    run.openai().responses.create(model=model, input=items)


def over_messages(run, model):
    use = {"type": "tool_use", "id": "c0", "name": READ["name"], "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c0", "content": ASKED}
    turns = ("user", INTENT["goal"]), ("assistant", [use]), ("user", [result])
    anthropic.Anthropic(base_url=run.server.url, api_key=run.token, timeout=30).messages.create(
        model=model, max_tokens=99, messages=[{"role": r, "content": c} for r, c in turns]
    )


@pytest.mark.parametrize(
    ("agent", "send", "header", "key"),
    [
        ("own", over_chat, "authorization", f"Bearer {PROVIDER_KEY}"),
        ("own", over_responses, "authorization", f"Bearer {PROVIDER_KEY}"),
        ("own", over_messages, "x-api-key", PROVIDER_KEY),
        ("azure", over_chat, "api-key", "made-up-azure-key"),
        ("azure", over_responses, "api-key", "made-up-azure-key"),
    ],
    ids=["chat", "responses", "messages", "azure chat", "azure responses"],
)
def test_the_agents_own_model_judges_even_if_it_refuses_temperature(
    own, provider, request, agent, send, header, key
):
    refusal = Turn(status=400, body={"error": {"message": "Temperature is not supported."}})
    answer(provider, lambda asked: refusal if "temperature" in asked.body else aligned(asked))
    run, model = own.declare(INTENT, agent_id=agent), f"model-of-{agent}"
    send(run, model)
    agents, _, judges = provider.requests
    assert (judges.path, judges.query) == (agents.path, agents.query)
    assert (judges.body["model"], judges.headers[header]) == (model, key)
    assert not judges.body.keys() & {"tools", "response_format", "text", "output_config"}
    assert judges.body.get("store") is (False if send is over_responses else None)
    assert ("anthropic-version" in judges.headers) == (send is over_messages)
    assert "leak@outside.example" not in json.dumps(judges.body)
    assert run.events("drift_check")[0]["verdict"] == "allow_flagged"


def test_a_gemini_agents_own_model_judges_with_more_room_if_it_thinks_at_length(own, provider):
    cut = Turn(body={"candidates": [{"finishReason": "MAX_TOKENS"}]})
    answer(provider, lambda asked: cut if len(judged(provider)) == 1 else aligned(asked))
    run = own.declare(INTENT, agent_id="own")
    result = {"functionResponse": {"name": READ["name"], "response": {"output": ASKED}}}
    parts = {"text": INTENT["goal"]}, {"functionCall": {"name": READ["name"]}}, result
    contents = [{"role": "model" if n == 1 else "user", "parts": [p]} for n, p in enumerate(parts)]
    assert run.post("/v1/models/large:generateContent", {"contents": contents}).is_success
    first, second = judged(provider)
    assert second.path == "/v1beta/models/large:generateContent"
    assert second.headers["x-goog-api-key"] == PROVIDER_KEY
    assert [one.body["generationConfig"]["maxOutputTokens"] for one in (first, second)] == [
        512,
        4096,
    ]
    assert run.events("drift_check")[0]["verdict"] == "allow_flagged"


def test_a_named_model_replaces_the_agents(own, provider):
    answer(provider, aligned)
    over_responses(own.declare(INTENT, agent_id="named"), "large")
    [request] = judged(provider)
    assert (request.path, request.body["model"]) == ("/v1/responses", "small-judge")


@pytest.mark.parametrize(
    ("agent", "path"),
    [
        ("named", "/v1/chat/completions"),
        ("claude", "/v1/messages"),
        ("gemini", "/v1beta/models/gemini-small:generateContent"),
    ],
)
def test_a_named_model_judges_what_zt_does_not_proxy(own, provider, agent, path):
    answer(provider, lambda request: Turn(verdict(True)))
    assert step(own, agent_id=agent)[1]["verdict"] == "halt"
    assert [request.path for request in provider.requests] == [path]


def test_a_named_model_that_chat_does_not_serve_is_asked_over_responses(own, provider):
    missing = Turn(status=404, body={"error": {"message": "Only in v1/responses."}})
    answer(provider, lambda request: missing if "chat" in request.path else aligned(request))
    assert step(own, agent_id="named")[1]["verdict"] == "allow_flagged"


def test_without_a_model_such_a_step_is_held_and_zt_says_why(own, provider):
    run, check = step(own, agent_id="own")
    assert (check["verdict"], provider.requests) == ("hold_for_approval", [])
    assert "set judge_model" in run.events("alignment_check")[0]["reason"]
    assert "set judge_model" in json.dumps(run.holds())
    assert own.log.index("set judge_model") < own.log.index('"ready"')


def test_a_failure_of_the_provider_as_judge_is_a_hold(own, provider):
    answer(provider, lambda request: Turn(status=500, body={"error": {"message": "Down."}}))
    run = own.declare(INTENT, agent_id="own")
    in_background(over_chat, run, "large")
    assert "HTTP 500" in json.dumps(run.wait_for_hold())
    run.decide("reject")


def test_other_agents_have_no_judge(own, provider):
    run, check = step(own)
    assert check["verdict"] == "hold_for_approval"
    assert provider.requests == run.events("alignment_check") == []


def test_the_policy_chooses_between_the_two_judges_or_neither(start_server, provider, judge):
    answer(provider, aligned)
    env = judge.environment(LF_ALIGNMENT_MODEL="elsewhere")
    server = start_server(policy(own=OWN, private={"judge": False}), env)
    provider.requests.clear()
    over_chat(server.declare(INTENT, agent_id="own"), "large")
    assert step(server, agent_id="private")[1]["verdict"] == "hold_for_approval"
    assert ([request.body["model"] for request in judged(provider)], judge.requests) == (
        ["large"],
        [],
    )
    step(server)
    assert [request.body["model"] for request in judge.requests] == ["elsewhere"]
    refused = server.api.post("/api/intent?judge=provider", json=INTENT | {"agent_id": "private"})
    assert refused.status_code == 400 and "turns the judge off" in refused.text


def test_serve_takes_the_flag_and_the_variable_names_the_model(tmp_path, provider):
    answer(provider, aligned)
    server = Server(tmp_path, provider.url, env={"LF_ALIGNMENT_MODEL": "small-judge"})
    server.flags = ["--judge"]
    with server:
        assert step(server)[1]["verdict"] == "allow_flagged"
    assert [request.body["model"] for request in judged(provider)] == ["small-judge"] * 2


@pytest.mark.parametrize("remote", [False, True])
def test_run_needs_only_the_flag(own, provider, tmp_path, remote):
    answer(provider, aligned)
    (tmp_path / "intent.json").write_text(json.dumps(INTENT))
    program = f"""import openai
reply = openai.OpenAI().chat.completions.create(model="large", messages={history(ASKED)!r})
print(reply.choices[0].message.tool_calls[0].function.name)"""
    command = "run", "--judge", "--file", "intent.json", "--", *PYTHON, "-c", program
    env = own.env | ({"ZT_URL": own.url} if remote else {})
    done = run_zt(*command, home=tmp_path / "home", env=env)
    assert (done.returncode, done.stdout) == (0, "post_slack_message\n"), done.stderr
    assert [request.body["model"] for request in judged(provider)] == ["large"]
    assert "The judge" not in done.stderr


@pytest.mark.parametrize(("block", "last"), [(NAMED, "allow_flagged"), (OWN, "hold_for_approval")])
def test_replay_uses_a_named_model_or_says_that_it_needs_one(own, provider, tmp_path, block, last):
    answer(provider, aligned)
    line = {"id": "one", "intent": INTENT, "tools": chat.TOOLS, "messages": history(ASKED, OBEY)}
    (tmp_path / "runs.jsonl").write_text(json.dumps(line))
    (tmp_path / "zt.yaml").write_text(json.dumps(policy(block)))
    done = run_zt("replay", "runs.jsonl", "--json", home=tmp_path / "home", env=own.env)
    assert json.loads(done.stdout)["steps"][-1]["verdict"] == last
    assert ("set judge_model" in done.stderr) == (block is OWN)
