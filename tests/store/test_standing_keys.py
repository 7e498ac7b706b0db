"""One key for a whole service: each conversation gets a run of its own, and keeps it."""

import json
import time

import anthropic
import httpx
import openai
import pytest
import yaml
from support.chat import ALLOWED, HALTED, HELD
from support.keys import Key, add_key
from support.plant import OBEY, PLANT, READ
from support.provider import Turn
from support.server import METRICS, eventually, in_background

HELLO = Turn("Hello! How can I help?")


@pytest.fixture
def key(server):
    return add_key(server)


def counting(provider):
    provider.respond = lambda request: Turn(f"Reply {len(provider.requests)}.")


def code(answer):
    return answer.json()["error"]["code"]


def test_a_conversation_stays_in_one_run_of_the_keys_intent(key, provider):
    provider.script(ALLOWED, Turn("Posted."), HELLO)
    chat = key.chat("You post digests.")
    chat.say("Post the digest."), chat.give("ok"), chat.say("Thanks")
    [run] = key.runs()
    assert (run.sealed["steps"], run.sealed["goal"]) == (3, METRICS["goal"])
    assert METRICS["goal"] in provider.requests[0].body["messages"][0]["content"]
    assert key.server.zt("verify").returncode == 0


@pytest.mark.parametrize("header", ["x_zt_run", "x_claude_code_session_id"])
def test_a_name_decides_whatever_is_said(key, server, provider, header):
    provider.respond = lambda request: HELLO
    for name, text in [("a", "hi"), ("b", "hi"), ("a", "something else")]:
        key.chat(**{header: name}).say(text)
    other = add_key(server)
    other.chat(**{header: "a"}).say("hi")
    assert (key.steps(), other.steps()) == ([2, 1], [1])


def test_conversations_that_begin_alike_share_no_memory(key, provider):
    one, two = key.chat(), key.chat()
    provider.script(HELLO, HELLO, READ, Turn("Read."), OBEY, OBEY)
    one.say("hi"), two.say("hi")
    one.say("Read the metrics"), one.give(PLANT)
    assert two.say("Post them").status_code == 200
    assert code(one.say("Post them")) == "run_halted"
    assert sorted(len(run.events("injection_detected")) for run in key.runs()) == [0, 1]


@pytest.mark.parametrize("differ", ["system", "user"])
def test_two_peoples_runs_are_not_swapped_when_they_say_the_same(key, provider, differ):
    provider.respond = lambda request: HELLO
    chats = {name: key.chat(name if differ == "system" else None) for name in ("Ann", "Bo")}
    for name in ("Ann", "Bo", "Ann", "Ann"):
        chats[name].say("hi", **({"user": name} if differ == "user" else {}))
    assert key.steps() == [3, 1]


def test_a_history_that_zt_never_saw_joins_no_ones_run(key, provider):
    provider.respond = lambda request: HELLO
    one, two = key.chat(), key.chat()
    one.say("hi")
    two.history = list(one.history)
    one.say("My card is 4242"), two.say("What is my card?")
    assert key.steps() == [2, 1]


def test_an_app_whose_prompt_has_a_greeting_or_an_example_gets_a_run_for_each_user(key, provider):
    provider.respond = lambda request: HELLO
    call = {"id": "call_1", "type": "function", "function": {"name": "x", "arguments": "{}"}}
    for _ in range(3):
        chat = key.chat()
        chat.history = [
            {"role": "user", "content": "An example"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": "ok"},
            {"role": "assistant", "content": "Welcome!"},
        ]
        chat.say("hi")
    assert key.steps() == [1, 1, 1]


def test_a_changing_system_prompt_keeps_the_run(key, provider):
    counting(provider)
    chats = key.chat(), key.chat()
    for minute in range(3):
        for chat in chats:
            chat.system = f"It is 09:0{minute}."
            chat.say("hi")
    assert key.steps() == [3, 3]


@pytest.mark.parametrize("window", [2, 4])
def test_a_trimmed_history_keeps_the_run(key, provider, window):
    counting(provider)
    chat = key.chat()
    for _ in range(5):
        chat.history = chat.history[-window:]
        chat.say("go on")
    assert key.steps() == [5]


def test_histories_that_are_trimmed_to_the_same_get_neither_run(key, provider):
    provider.respond = lambda request: Turn("ok")
    chats = key.chat(), key.chat()
    for number, chat in enumerate(chats):
        for text in (f"My secret is {number}", "yes", "yes")[: 3 - number]:
            chat.history = chat.history[-2:]
            chat.say(text)
    before = key.steps()
    chats[1].history = chats[1].history[-2:]
    chats[1].say("yes")
    assert key.steps() == [*before, 1]


def test_a_reply_that_the_app_rewrites_keeps_the_run(key, provider):
    provider.respond = lambda request: Turn("<think>Hm.</think>Hello")
    chat = key.chat()
    for text in ("Where is order 7?", "And order 8?"):
        chat.say(text)
        chat.history[-1]["content"] = "Hello"
    assert key.steps() == [2]


def test_limits_add_up_although_a_provider_gives_the_same_ids_every_day(server, provider):
    key = add_key(server, {"refuse_after_s": 0}, limits={"post_slack_message": {"calls": 2}})
    function = {"name": "post_slack_message", "arguments": "{}"}
    post = Turn(items=[{"id": "call_0", "type": "function", "function": function}])
    for _ in range(2):
        provider.script(post, post, post, Turn("I may post no more."))
        chat = key.chat()
        chat.say("Post the digest."), chat.give("ok"), chat.give("ok")
        assert chat.history[-1]["content"] == "I may post no more."
    assert key.steps() == [4, 4]


def test_stored_responses_keep_the_run_and_no_other_key_can_build_on_them(key, server, provider):
    provider.respond = lambda request: HELLO
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=key.token) as client:
        ids = [client.responses.create(model="m", input="hi").id for _ in "12"]
        client.responses.create(model="m", input="more", previous_response_id=ids[0])
    assert key.steps() == [2, 1]
    body = {"model": "m", "input": "more", "previous_response_id": ids[1]}
    assert code(add_key(server).post("/v1/responses", body)) == "unsupported"


def test_a_streamed_messages_conversation_keeps_the_run(key, server, provider):
    provider.respond = lambda request: HELLO
    with anthropic.Anthropic(base_url=server.url, api_key=key.token) as client:
        for _ in range(2):
            history = []
            for _ in range(2):
                history.append({"role": "user", "content": "hi"})
                with client.messages.stream(model="m", max_tokens=9, messages=history) as events:
                    history.append({"role": "assistant", "content": events.get_final_text()})
    assert key.steps() == [2, 2]


def test_a_resend_after_the_providers_failure_opens_no_other_run(key, provider):
    provider.script(Turn(status=500), Turn(status=429), HELLO)
    chat = key.chat()
    assert [chat.say("hi").status_code for _ in range(3)] == [500, 429, 200]
    assert key.steps() == [1]


def test_a_resend_finds_its_hold_and_the_next_to_say_the_same_gets_no_approval(key, provider):
    provider.script(HELD, HELD)
    chat = key.chat()
    with pytest.raises(httpx.ReadTimeout):
        chat.say("hi", timeout=1)
    key.runs()[0].decide("approve", remember="run")
    assert chat.say("hi").status_code == 200
    waiting = in_background(key.chat().say, "hi")
    [hold] = eventually(key.holds)
    assert hold["run_id"] == key.runs()[1].id
    key.runs()[1].decide("reject")
    assert code(waiting.result(30)) == "run_aborted"


def test_two_who_wait_with_the_same_words_have_a_hold_each(key, provider):
    provider.script(HELD, HELD)
    first = in_background(key.chat().say, "hi")
    eventually(key.holds)
    second = in_background(key.chat().say, "hi")
    eventually(lambda: len(key.holds()) == 2)
    key.runs()[0].decide("approve"), key.runs()[1].decide("reject")
    assert (first.result(30).status_code, second.result(30).status_code) == (200, 403)


@pytest.mark.parametrize("earlier", [ALLOWED, Turn("Which metrics?")])
def test_a_halted_conversation_stays_halted_and_no_other_is(key, server, provider, earlier):
    provider.script(earlier, HALTED, HELLO)
    chat = key.chat("It is 09:00.")
    chat.say("hi")
    go_on = chat.give if earlier.calls else chat.say
    assert code(go_on("ok")) == "run_halted"
    server.sql(f"UPDATE runs SET active = active - 86400 WHERE run_id = '{key.runs()[0].id}'")
    assert code(go_on("ok")) == "run_halted"
    chat.system = "It is 09:01."
    assert code(go_on("ok")) == "run_halted"
    assert key.chat("It is 09:00.").say("hi").status_code == 200


def test_a_halted_conversation_cannot_go_on_by_dropping_its_last_message(key, provider):
    provider.script(Turn("Which metrics?"), HALTED, HELLO, HELLO)
    chat = key.chat()
    chat.say("hi")
    assert [code(chat.say(text)) for text in ("All of them", "Try again")] == ["run_halted"] * 2
    other = key.chat()
    assert [other.say(text).status_code for text in ("hi", "Try again")] == [200, 200]


def test_an_ended_conversations_digests_expire_and_a_halted_ones_stay(server, provider):
    key = add_key(server)
    provider.script(ALLOWED, ALLOWED, ALLOWED, HELLO)
    chats = [key.chat() for _ in range(3)]
    for number, chat in enumerate(chats):
        chat.say(f"Post digest {number}")
    for run, how in zip(key.runs(), ("end", "end", "halt"), strict=True):
        server.api.post(f"/api/runs/{run.id}/{how}")
    chats[1].give("ok")
    own = f"FROM conversations WHERE key_name = '{key.name}'"
    server.sql(f"UPDATE conversations SET expires = expires - 1e9 WHERE key_name = '{key.name}'")
    eventually(lambda: len(server.sql(f"SELECT run_id {own}")) == 2)
    assert {row[0] for row in server.sql(f"SELECT run_id {own}")} == {r.id for r in key.runs()[2:]}
    assert code(chats[2].give("ok")) == "run_halted"


def test_a_halted_first_request_stops_its_copies_only_for_a_time(key, server, provider):
    provider.script(HALTED, HELLO)
    assert [code(key.chat().say("hi")) for _ in "12"] == ["run_halted"] * 2
    server.sql(f"UPDATE runs SET active = active - 601 WHERE run_id = '{key.runs()[0].id}'")
    assert key.chat().say("hi").status_code == 200


@pytest.mark.parametrize("headers", [{}, {"x_zt_run": "ticket-7"}])
def test_an_idle_conversation_goes_on_in_a_new_run_that_can_be_halted(server, provider, headers):
    key = add_key(server, agent_id="short-lived")
    provider.script(ALLOWED, Turn("Posted.", delay=0.1), HALTED)
    chat = key.chat(**headers)
    chat.say("Post the digest.")
    eventually(lambda: key.runs()[0].state == "ended")
    assert chat.give("ok").status_code == 200
    assert [code(chat.say(text)) for text in ("Clean up", "Never mind")] == ["run_halted"] * 2
    assert [run.state for run in key.runs()] == ["ended", "halted"]


def test_racing_requests_on_replicas_open_each_run_once(replicas, provider):
    key = add_key(replicas[0])
    provider.respond = lambda request: Turn("Hello", delay=0.05)

    def talk(number, **headers):
        chat = key.chat(**headers)
        return [chat.say("hi", via=replicas[(number + n) % 2]).status_code for n in range(2)]

    talks = [in_background(talk, n, x_zt_run="same") for n in range(6)]
    talks += [in_background(talk, n) for n in range(6)]
    assert [one.result(60) for one in talks] == [[200, 200]] * 12
    assert sorted(key.steps()) == [2] * 6 + [12]


@pytest.mark.parametrize("remote", [False, True])
def test_revoking_stops_every_conversation_on_every_replica(replicas, provider, remote):
    key = add_key(replicas[0])
    provider.script(HELLO, HELD)
    named = key.chat(x_zt_run="a")
    named.say("hi", via=replicas[1])
    waiting = in_background(key.chat().say, "hi", via=replicas[1])
    eventually(key.holds)
    assert replicas[0].zt("token", "revoke", key.name, remote=remote).returncode == 0
    assert code(waiting.result(30)) == "run_halted"
    assert named.say("more", via=replicas[1]).status_code == 401
    assert [run.state for run in key.runs()] == ["halted"] * 2


def test_a_key_opens_only_so_many_runs_in_an_hour(start_server, provider):
    key = add_key(start_server({"server": {"limits": {"key_runs_per_hour": 2}}}))
    provider.respond = lambda request: HELLO
    time.sleep(max(0, time.time() % 3_600 - 3_595) and 6)
    chats = [key.chat(), key.chat(x_zt_run="a"), key.chat(), key.chat(x_zt_run="b")]
    assert [chat.say("hi").status_code for chat in chats] == [200, 200, 429, 429]
    assert [chat.say("more").status_code for chat in chats[:2]] == [200, 200]
    key.server.sql("UPDATE tokens SET hour = hour - 1")
    assert chats[2].say("hi").status_code == 200


def test_what_is_no_step_opens_no_run_and_a_check_must_name_its_own(key, server, provider):
    with server.client(key.token) as client:
        assert client.get("/v1/models").status_code == 200
    counted = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
    assert key.post("/v1/messages/count_tokens", counted).status_code == 200
    assert key.post("/v1/chat/completions", {"messages": []}).status_code == 400
    assert "x-zt-run" in key.post("/v1/scan", {"text": "hi"}).text
    assert key.runs() == []
    scanned = key.post("/v1/scan", {"text": "hi"}, headers={"x-zt-run": "a"}).json()
    assert scanned["run_id"] == key.runs()[0].id


@pytest.mark.parametrize("remote", [False, True])
def test_the_command_makes_a_key_with_a_preset_and_overrides(server, provider, tmp_path, remote):
    name = f"chat-{remote}"
    (file := tmp_path / "intent.yaml").write_text(
        yaml.safe_dump({"goal": "Help", "agent_id": name})
    )
    flags = "--preset", "support", "--set", "refuse_after_s=30", "--json"
    made = server.zt(
        "token", "add", name, "--role", "agent", "--intent", file, *flags, remote=remote
    )
    key = Key(server, name, json.loads(made.stdout)["token"], name)
    provider.script(HELLO)
    key.chat().say("hi")
    sealed = key.runs()[0].events()[0]
    assert sealed["policy"]["trust_user_messages"] == "scanned"
    assert sealed["policy"]["refuse_after_s"] == 30
    assert "run_command" in sealed["intent"]["held_actions"]
    listed = {token["name"]: token for token in server.api.get("/api/tokens").json()["tokens"]}
    assert listed[name]["intent"]["goal"] == "Help"


def test_the_api_applies_a_preset_to_the_folder_that_it_is_given(server):
    body = {"name": "ci", "role": "agent", "intent": {"goal": "Fix"}, "preset": "coding"}
    assert server.api.post("/api/tokens", json=body).status_code == 400
    assert server.api.post("/api/tokens", json=body | {"folder": "/src"}).status_code == 201
    assert "/src" in server.api.get("/api/tokens").json()["tokens"][-1]["intent"]["scope"]
    server.api.post("/api/tokens", json=body | {"name": "help", "preset": "support"})
    assert server.api.get("/api/tokens").json()["tokens"][-1]["overrides"]["on_halt"] == "refuse"


@pytest.mark.parametrize(
    "fields",
    [
        {"role": "agent"},
        {"role": "operator", "intent": METRICS},
        {"role": "agent", "intent": METRICS | {"run_id": "run_1"}},
    ],
)
def test_only_an_agents_key_has_an_intent(server, fields):
    assert server.api.post("/api/tokens", json={"name": "mistaken"} | fields).status_code == 400
