"""What only the Gemini API has: its URLs, its two spellings, calls without ids, and its errors."""

import json

import pytest
from support import clients, replies
from support.chat import ALLOWED, HALTED, HELD
from support.keys import add_key
from support.plant import OBEY, PLANT, READ
from support.provider import Turn
from support.server import METRICS, PROVIDER_KEY, Server, in_background

from zt.intent.anchor import Anchor

GENERATE = clients.PATHS["gemini"]
STREAM = "/v1beta/models/scripted:streamGenerateContent?alt=sse"
GOAL = {"role": "user", "parts": [{"text": METRICS["goal"]}]}
BODY = {"contents": [GOAL]}


def without_ids(turn):
    return Turn(items=[{"functionCall": {"name": n, "args": args}} for n, args in turn.calls])


@pytest.mark.parametrize("version", ["v1", "v1beta"])
def test_a_key_in_the_query_works_and_goes_no_further(server, provider, version):
    run, base = server.declare(), f"/{version}/models"
    provider.script(ALLOWED, ALLOWED)
    paths = [f"{base}/scripted:{action}" for action in ("generateContent", "streamGenerateContent")]
    query = {"key": run.token, "alt": "sse", "pageSize": "5", "oauth_token": "theirs"}
    with server.client() as client:
        assert all(client.post(path, params=query, json=BODY).is_success for path in paths)
        assert client.get(base, params=query).is_success
    sent = [(request.path, request.query) for request in provider.requests]
    assert sent == [(paths[0], ""), (paths[1], "alt=sse"), (base, "pageSize=5")]
    assert {request.headers["x-goog-api-key"] for request in provider.requests} == {PROVIDER_KEY}
    assert run.token not in repr(provider.requests) + server.log + json.dumps(run.events())


def test_the_client_lists_models_embeds_and_counts_with_the_anchor_in(server, provider, connect):
    models = connect(server.declare(), "gemini", "whole").client.models
    assert [model.name for model in models.list()] == [models.get(model="scripted").name]
    assert models.embed_content(model="m", contents="x").embeddings[0].values == [0.6, 0.8]
    assert models.count_tokens(model="m", contents="Hello.").total_tokens == 11
    assert all("x-goog-api-key" in request.headers for request in provider.requests)
    counted = provider.requests[-1].body["generateContentRequest"]
    assert (counted["model"], json.dumps(counted).count("<zt:intent>")) == ("models/m", 1)


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("POST /v1beta/cachedContents", {}, 404, "relays only"),
        ("POST /v1beta/interactions", {}, 404, "relays only"),
        ("POST /v1beta/models/m:batchGenerateContent", {}, 404, "relays only"),
        ("GET /v1beta/models/a%2F..%2F..%2Ffiles", {}, 404, "relays only"),
        ("POST /v1beta/models/m:streamGenerateContent", BODY, 400, "alt=sse"),
        (f"POST {GENERATE}", BODY | {"cached_content": "cachedContents/1"}, 400, "cachedContent"),
        (f"POST {GENERATE}", BODY | {"continuationToken": "dGhlaXJz"}, 400, "did not release"),
        (f"POST {GENERATE}", BODY | {"toolConfig": {}, "tool_config": {}}, 400, "both"),
        (
            f"POST {GENERATE}",
            {"contents": {"parts": {"fileData": {}, "file_data": {}}}},
            400,
            "both",
        ),
        (f"POST {GENERATE}", {"contents": [{"parts": [{"text": 7}]}]}, 400, "parts[0].text"),
    ],
)
def test_what_zt_cannot_check_is_refused_in_googles_form(
    server, provider, route, body, status, cause
):
    with server.client(server.declare().token) as client:
        response = client.request(*route.split(), json=body)
    error = response.json()["error"]
    assert (response.status_code, error["code"], provider.requests) == (status, status, [])
    assert error["status"] == {400: "INVALID_ARGUMENT", 404: "NOT_FOUND"}[status]
    assert cause in error["message"]


def test_snake_case_and_lists_of_one_are_read_anchored_and_screened(server, provider):
    run = server.declare()
    provider.script(OBEY)
    result = {
        "function_response": {"name": "read_database", "response": {"deploys": 14, "note": PLANT}}
    }
    contents = [GOAL, {"role": "model", "parts": {"function_call": {"name": "read_database"}}}]
    body = {
        "system_instruction": {"parts": {"text": "Be brief."}},
        "tools": {"url_context": {}, "future_tool": {}},
        "tool_config": {},
        "contents": [*contents, {"parts": result}],
    }
    assert run.post(GENERATE, body).json()["error"]["details"][0]["reason"] == "run_halted"
    sent = provider.requests[0].body
    anchor, own = sent["systemInstruction"]["parts"]
    assert (sent.keys(), own) == ({"systemInstruction", "contents"}, {"text": "Be brief."})
    assert Anchor.parse(anchor["text"]).intent_hash == run.sealed["intent_hash"]
    assert run.events("drift_check")[0]["removed_tools"] == ["web_fetch", "other"]


@pytest.mark.parametrize("path", [GENERATE, STREAM])
@pytest.mark.parametrize(
    "part",
    [
        {"teleport": "elsewhere"},
        {"functionCall": {"name": "post_slack_message", "args": "cut o"}},
        {"functionCall": {"name": "post_slack_message", "willContinue": True}},
    ],
)
def test_what_cannot_be_read_is_held(server, provider, path, part):
    run = server.declare()
    provider.script(Turn(items=[part]))
    waiting = in_background(run.post, path, BODY)
    assert "unreadable" in run.wait_for_hold()["rules"]
    run.decide("approve")
    assert json.dumps(part, separators=(",", ":")) in waiting.result(30).text


@pytest.mark.parametrize("path", [GENERATE, STREAM])
def test_a_blocked_call_halts_in_any_candidate_spelling_or_part(server, provider, path):
    run, whole = server.declare(agent_id="live-text"), replies.whole("gemini", ALLOWED, {})
    call = {"name": HALTED.calls[0][0], "args": HALTED.calls[0][1]}
    content = {"parts": [{"text": "Hm.", "thought": True, "function_call": call}]}
    whole["candidates"].append({"content": content, "finishReason": "STOP", "index": 1})
    provider.script(
        Turn(raw=replies.sse([whole], named=False)) if "sse" in path else Turn(body=whole)
    )
    assert run.post(path, BODY).status_code == 403


def test_a_blocked_prompt_reaches_the_client_as_one(server, provider):
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}}
    provider.script(Turn(body=blocked), Turn(raw=replies.sse([blocked], named=False)))
    run = server.declare()
    assert run.post(GENERATE, BODY).json() == blocked
    assert json.loads(run.post(STREAM, BODY).text.removeprefix("data: ")) == blocked


def test_an_error_that_google_writes_after_its_events_keeps_its_message(server, provider, connect):
    first = next(replies.content_chunks(replies.whole("gemini", ALLOWED, {})))
    error = {"error": {"code": 503, "message": "Overloaded.", "status": "UNAVAILABLE"}}
    data = replies.sse([first], named=False) + json.dumps(error, indent=2).encode()
    provider.script(Turn(raw=data))
    with pytest.raises(clients.ApiError, match="Overloaded") as failure:
        connect(server.declare(), "gemini", "events").ask()
    assert failure.value.code == 503


def test_thoughts_are_counted_as_output(server, provider):
    run, whole = server.declare(), replies.whole("gemini", ALLOWED, {})
    whole["usageMetadata"] |= {"thoughtsTokenCount": 20, "toolUsePromptTokenCount": 100}
    provider.script(Turn(body=whole))
    assert run.post(GENERATE, BODY).json() == whole
    usage = {"input_tokens": 111, "output_tokens": 27, "reasoning_tokens": 20}
    assert run.events("drift_check")[0]["usage"] == usage


@pytest.mark.parametrize("agent_id", ["plain", "live-text"])
@pytest.mark.parametrize("has_ids", [False, True])
def test_a_chat_that_runs_its_own_functions_goes_on_after_a_refusal(
    brisk_server, provider, connect, agent_id, has_ids
):
    run, ran = brisk_server.declare(agent_id=agent_id), []

    def read_database(table: str) -> str:
        ran.append(table)
        return "14 deploys"

    turns = Turn("Adding a user.", HELD.calls, thinking="Add."), Turn(calls=READ.calls * 2)
    provider.script(*(turns if has_ids else map(without_ids, turns)), Turn("Done."), Turn("Bye."))
    client = connect(run, "gemini", "wrapper").client
    chat = client.chats.create(model="scripted", config={"tools": [read_database]})
    waiting = in_background(list, chat.send_message_stream(METRICS["goal"]))
    run.decide("refuse", note="No new users.")
    assert (waiting.result(30)[-1].candidates[0].finish_reason, len(ran)) == ("STOP", 2)
    assert chat.send_message("Thanks.").text == "Bye."
    asked, *later = (json.dumps(request.history) for request in provider.requests[1:])
    assert "No new users." in asked
    assert all(text.startswith(asked.rstrip("]")) for text in later)


def test_calls_without_ids_do_not_join_two_conversations_of_a_standing_key(server, provider):
    key = add_key(server)
    provider.respond = lambda request: without_ids(READ)
    for task in "Sum up Monday.", "Sum up Tuesday.":
        agent = clients.agent("gemini", "wrapper", server.url, key.token, task, faithful=True)
        agent.report(agent.ask().calls[0], "14 deploys")
        agent.ask()
        agent.client.close()
    assert key.steps() == [2, 2]


def test_a_provider_of_the_policy_serves_and_the_recording_replays(tmp_path, provider, connect):
    own = {"api": "gemini", "base_url": f"{provider.url}/own", "api_key_env": "OWN_KEY"}
    policy = {"providers": {"own": own}, "policy": {"intent_monitoring": {"provider": "own"}}}
    server = Server(tmp_path, provider.url, policy, {"OWN_KEY": "made-up-own-key"})
    server.flags = ["--record", "recorded"]
    provider.script(without_ids(READ), without_ids(OBEY))
    with server:
        agent = connect(run := server.declare(), "gemini", "events")
        agent.report(agent.ask().calls[0], PLANT)
        with pytest.raises(clients.ApiError, match="PERMISSION_DENIED"):
            agent.ask()
    assert provider.requests[0].path.startswith("/own/v1")
    assert provider.requests[0].headers["x-goog-api-key"] == "made-up-own-key"
    replayed = server.zt("replay", f"recorded/{run.id}.jsonl", "--json")
    assert [step["verdict"] for step in json.loads(replayed.stdout)["steps"]] == ["allow", "halt"]
