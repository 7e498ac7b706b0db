"""Bad input gets a message that names the cause, and changes nothing."""

import gzip
import json

import openai
import pytest
from support.chat import ALLOWED, REQUEST, ask
from support.provider import Turn
from support.server import METRICS, Server, free_port, run_zt


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("{", "not valid JSON"),
        ("[]", "JSON object"),
        (b'{"a": "\xff"}', "UTF-8"),
        ("[" * 100_000, "nested"),
        ("{}", "messages"),
        ('{"messages": [{"role": "user", "content": 7}]}', "messages[0].content"),
        (json.dumps(REQUEST | {"stream": "yes"}), "stream"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_request_is_named(server, provider, body, named):
    run = server.declare()
    answer = run.post("/v1/chat/completions", content=body)
    assert answer.status_code == 400
    assert named in answer.json()["error"]["message"]
    assert (run.state, provider.requests) == ("sealed", [])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"goal": " "}, "goal: is blank"),
        ({"goal": "a </zt:intent> b"}, "zt:intent tag"),
        ({"goal": "half \ud83d"}, "goal"),
        ({"allowed_action": []}, "did you mean 'allowed_actions'"),
        ({"blocked_actions": "bash"}, "blocked_actions: should be a list"),
        ({"blocked_actions": ["bash, curl"]}, "has a comma"),
        ({"constraints": {"a": {"const": json.loads("[" * 99 + "]" * 99)}}}, "nested"),
        ({"run_id": "../x"}, "run_id"),
        ({"constraints": {"refund": {"type": "sum"}}}, "refund"),
        ({"constraints": {"refund": {"maximum": 2**60}}}, "2^53"),
    ],
)
def test_a_malformed_intent_is_named(server, fields, named):
    before = server.api.get("/api/runs", params={"limit": 1}).json()["runs"]
    answer = server.api.post("/api/intent", content=json.dumps(METRICS | fields))
    assert answer.status_code == 400
    assert named in answer.json()["error"]["message"]
    after = server.api.get("/api/runs", params={"limit": 1}).json()["runs"]
    assert [run["run_id"] for run in after] == [run["run_id"] for run in before]


def test_an_intent_cannot_give_a_list_twice(server):
    body = '{"goal": "x", "blocked_actions": ["bash"], "blocked_actions": []}'
    assert "twice" in server.api.post("/api/intent", content=body).json()["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_providers_error_passes_through(server, provider, stream):
    body = {"error": {"message": "Slow down.", "code": "rate_limit_exceeded", "extra": [1]}}
    provider.script(Turn(status=429, body=body, headers={"retry-after": "7", "set-cookie": "a=b"}))
    answer = server.declare().post("/v1/chat/completions", REQUEST | {"stream": stream})
    assert (answer.status_code, answer.json()) == (429, body)
    assert answer.headers["retry-after"] == "7"
    assert "set-cookie" not in answer.headers


def test_a_provider_that_is_down_is_an_ordinary_api_error(tmp_path):
    with Server(tmp_path, f"http://127.0.0.1:{free_port()}") as server:
        run = server.declare()
        with pytest.raises(openai.InternalServerError, match="could not be reached"):
            ask(run)
        assert run.state == "sealed"


def test_a_compressed_body_is_read_up_to_the_same_limit(start_server, provider):
    run = start_server({"server": {"limits": {"body_bytes": 10_000}}}).declare()
    provider.script(ALLOWED)
    large = json.dumps(REQUEST | {"user": "x" * 10_000}).encode()
    for body, encoding, status in (
        (gzip.compress(json.dumps(REQUEST).encode()), "gzip", 200),
        (gzip.compress(large), "gzip", 413),
        (large, "identity", 413),
        (b"not gzip", "gzip", 400),
    ):
        headers = {"content-encoding": encoding}
        assert run.post("/v1/chat/completions", content=body, headers=headers).status_code == status


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_provider_that_points_back_at_zt_stops_start_up(tmp_path, host):
    port = free_port()
    env = {"OPENAI_BASE_URL": f"http://{host}:{port}/v1"}
    result = run_zt("serve", "--port", port, home=tmp_path / "home", env=env)
    assert result.returncode == 2
    assert "OPENAI_BASE_URL points back at zt" in result.stderr


def test_a_bad_policy_stops_start_up(tmp_path):
    (tmp_path / "zt.yaml").write_text("policy:\n  intent_monitoring:\n    enabld: false\n")
    result = run_zt("serve", "--port", 0, home=tmp_path / "home")
    assert result.returncode == 2
    assert result.stderr == (
        "zt: zt.yaml: policy.intent_monitoring: unknown field 'enabld'; did you mean 'enabled'?\n"
    )


def test_an_empty_token_file_stops_start_up_and_a_shared_folder_stays_open(tmp_path):
    (home := tmp_path / "home").mkdir()
    home.chmod(0o755)
    (home / "operator.token").touch()
    assert "operator.token is empty" in run_zt("serve", "--port", 0, home=home).stderr
    assert home.stat().st_mode & 0o777 == 0o755
    assert not any((home / name).stat().st_mode & 0o077 for name in ("signing.key", "zt.db"))
