"""The operator's commands, on the local database and through ZT_URL."""

import json
import shlex
import socket

import pytest
from support.chat import HELD, ask, called
from support.provider import Turn
from support.server import OPERATOR_TOKEN, in_background, run_zt

DECLARE = """intent declare
  --goal "Summarize daily metrics and post to Slack"
  --allowed read_database,format_report,post_slack_message
  --blocked modify_database,send_external_email
  --escalate "schema modification" "external HTTP request"
"""

both_ways = pytest.mark.parametrize("remote", [False, True], ids=["local", "ZT_URL"])


def test_the_local_command_line_finds_the_server_and_its_token(start_server):
    server = start_server(env={"ZT_TOKEN": ""})
    assert "OPENAI_API_KEY=zt_run_" in server.zt(*shlex.split(DECLARE)).stdout
    intent = json.loads(server.zt(*shlex.split(DECLARE), "--json").stdout)["intent"]
    assert intent["blocked_actions"] == ["modify_database", "send_external_email"]
    assert intent["escalation_triggers"] == ["schema modification", "external HTTP request"]
    assert not any(
        path.stat().st_mode & 0o077 for path in (server.home, server.home / "signing.key")
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("intent.json", '\ufeff{"goal": "日報をまとめる",\r\n"blocked_actions": ["a"]}\r\n\r\n'),
        ("intent.yaml", "\ufeff\r\ngoal: 日報をまとめる\r\nblocked_actions:\r\n  - a\r\n"),
    ],
)
def test_an_intent_file_works_as_people_save_it(server, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    result = server.zt("intent", "declare", "--file", tmp_path / name, "--blocked", "b", "--json")
    intent = json.loads(result.stdout)["intent"]
    assert (intent["goal"], intent["blocked_actions"]) == ("日報をまとめる", ["a", "b"])
    assert intent["allowed_actions"] == ["*"]


@both_ways
def test_an_operator_sees_a_hold_approves_it_and_reads_the_log(server, provider, tmp_path, remote):
    def zt(*args):
        result = server.zt(*args, remote=remote)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run = server.declare()
    provider.script(HELD)
    waiting = in_background(ask, run)
    hold_id = run.wait_for_hold()["hold_id"]
    assert all(word in zt("holds").split(hold_id)[1] for word in ("digest-bot", "unlisted_action"))
    assert run.id in zt("runs", "--state", "held")
    zt("approve", hold_id, "--note", "Expected.")
    assert called(waiting.result(30)) == ["create_user"]
    assert "already approved by operator" in server.zt("reject", hold_id, remote=remote).stderr

    short = run.id.removeprefix("run_")
    zt("halt", short)
    assert run.sealed["intent_hash"] in zt("intent", "show", short)
    assert "operator=operator" in zt("audit", short)
    zt("audit", short, "--export", tmp_path / "run.jsonl")
    assert zt("verify", tmp_path / "run.jsonl").startswith("Verified 8 events")


def test_a_very_long_id_does_not_hide_the_goals(start_server):
    server = start_server()
    server.declare(run_id="r" * 128, agent_id="a" * 128, goal="Water the plants")
    assert "Water the plants" in server.zt("runs").stdout


def test_an_agents_text_cannot_drive_the_terminal(server, provider):
    hostile = "\x1b[2J\x9b1m\u202e\u200b[bold]x[/bold]"
    run = server.declare(goal=f"Digest {hostile}")
    provider.script(Turn(hostile, calls=[(f"tool{hostile}", {"name": hostile})]))
    in_background(ask, run)
    run.wait_for_hold()
    for command in (["holds"], ["runs"], ["why", run.id], ["intent", "show", run.id]):
        shown = server.zt(*command).stdout
        assert not set(shown) & set("\x1b\x9b\u202e\u200b")
        assert "⟨U+202E⟩" in shown
        assert "[bold]" in shown
    run.decide("reject")


@both_ways
def test_a_named_token_is_recorded_with_its_decisions_until_revoked(server, provider, remote):
    name = f"on-call-{remote}"
    added = server.zt("token", "add", name, "--role", "operator", "--json", remote=remote)
    run = server.declare()
    provider.script(HELD)
    in_background(ask, run)
    with server.client(json.loads(added.stdout)["token"]) as named:
        named.post(f"/api/holds/{run.wait_for_hold()['hold_id']}/approve")
        assert run.events("operator_approve")[0]["operator"] == name
        assert name in server.zt("token", "list", remote=remote).stdout
        server.zt("token", "revoke", name, remote=remote)
        assert named.get("/api/holds").status_code == 401


def test_lists_are_paged_without_gaps(server):
    sealed = [server.declare(agent_id="paged").id for _ in range(5)]
    found, query = [], {"agent_id": "paged", "limit": 2}
    for _ in range(3):
        page = server.api.get("/api/runs", params=query).json()
        found += [run["run_id"] for run in page["runs"]]
        query["after"] = page["next"]
    assert (found, query["after"]) == (sealed[::-1], None)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("runs", "zt serve"),
        ("checkpoint", "zt serve"),
        ("approve hold_1", "zt serve"),
        ("intent declare", "--goal"),
        ("intent declare --file gone.yaml", "cannot read gone.yaml"),
        ("verify", "--key"),
    ],
)
def test_a_command_that_cannot_work_says_what_to_do(tmp_path, command, advice):
    result = run_zt(*command.split(), home=tmp_path / "home")
    assert result.returncode
    assert advice in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    "framing",
    [
        b"content-length: 99\r\n\r\n{}\n",
        b"transfer-encoding: chunked\r\n\r\n200000\r\n" + b" " * 2**21,
    ],
    ids=["sized", "chunked"],
)
def test_an_export_that_breaks_off_fails_and_leaves_the_earlier_one(tmp_path, framing):
    def break_off():
        with listener.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\n" + framing)

    (export := tmp_path / "run.jsonl").write_text("An earlier export")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        in_background(break_off)
        env = {
            "ZT_URL": f"http://127.0.0.1:{listener.getsockname()[1]}",
            "ZT_TOKEN": OPERATOR_TOKEN,
        }
        done = run_zt("audit", "run_1", "--export", export, home=tmp_path / "home", env=env)
    assert (done.returncode != 0, "IncompleteRead" in done.stderr) == (True, True)
    assert export.read_text() == "An earlier export"
