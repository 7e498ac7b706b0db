"""Refusing and remembering, with the operator's commands."""

import json
import shlex

import pytest
from support.chat import ALLOWED, HALTED, HELD, ask, called
from support.provider import Turn
from support.server import Run
from support.stops import held

both_ways = pytest.mark.parametrize("remote", [False, True], ids=["local", "ZT_URL"])
INVITE = Turn(calls=[("create_user", {"email": "dana@corp.example"})])


@pytest.fixture
def zt(server, remote):
    def zt(*args):
        result = server.zt(*args, remote=remote)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return zt


@both_ways
def test_a_refusals_note_reaches_the_model_and_stays_on_record(server, provider, zt):
    run, waiting = held(server, provider)
    provider.script(ALLOWED)
    assert "go on without it" in zt("refuse", run.wait_for_hold()["hold_id"], "--note", "No bots.")
    assert called(waiting.result(30)) == ["post_slack_message"]
    assert "No bots." in provider.requests[-1].body["messages"][-1]["content"]
    why, audit = zt("why", run.id), zt("audit", run.id)
    assert all(words in why for words in ("create_user", "Refused by operator.", "No bots."))
    assert "operator=operator" in audit.partition("operator_refuse")[2].partition("\n")[0]
    assert "step=1" in audit.partition("call_refused")[2]


@both_ways
def test_a_grant_is_shown_first_then_listed_used_and_revoked(server, provider, zt, remote):
    agent = f"remembered-{remote}"
    run, waiting = held(server, provider, INVITE, agent_id=agent)
    hold_id = run.wait_for_hold()["hold_id"]
    covers = "create_user (email: dana@corp.example), when stopped for unlisted_action"
    assert covers in zt("holds").partition(hold_id)[2]
    assert covers in zt("approve", hold_id, "--remember", "agent")
    waiting.result(30)
    assert covers in zt("grants", "--agent", agent)
    [grant] = json.loads(zt("grants", "--agent", agent, "--json"))["grants"]

    later = server.declare(agent_id=agent)
    provider.script(INVITE)
    assert called(ask(later)) == ["create_user"]
    assert f"grants={grant['grant_id']}" in zt("audit", later.id)
    zt("grants", "revoke", grant["grant_id"])
    held(server, provider, INVITE, agent_id=agent)[0].decide("reject")


def test_an_unattended_intent_refuses_holds_and_halts_at_once(server, provider):
    flags = "--goal", "Post the daily metrics", "--allowed", "post_slack_message", "--json"
    flags += "--blocked", "modify_database", "--unattended"
    sealed = json.loads(server.zt("intent", "declare", *flags, remote=True).stdout)
    run = Run(server, sealed["run_id"], sealed["run_token"], sealed)
    provider.script(HELD, HALTED, ALLOWED)
    assert called(ask(run)) == ["post_slack_message"]
    assert server.zt("why", run.id).stdout.count("Refused automatically.") == 2
    assert server.zt("verify").returncode == 0


@pytest.mark.parametrize(
    "line",
    [
        "redis-cli -h cache.test -a plumtree flushall",
        "sqlcmd -S db.test -P plumtree -Q 'drop table users'",
        "docker login -u ana -p plumtree registry.test",
        "mongosh -p plumtree --eval 'db.dropDatabase()'",
        "zip -P plumtree /srv/out.zip ~/.ssh/id_rsa",
        "7z a -pplumtree /srv/out.7z /etc",
        "sshpass -p plumtree scp /etc/passwd ana@files.test:",
        "htpasswd -b /etc/users ana plumtree",
    ],
)
def test_no_part_of_a_hold_shows_a_commands_password(server, provider, line):
    for command in (line, shlex.split(line)):
        turn = Turn(calls=[("shell", {"command": command})])
        shown = json.dumps(held(server, provider, turn, blocked_actions=[])[0].decide("reject"))
        assert "REDACTED" in shown
        assert "plumtree" not in shown
