"""Checkpoints are made by the clock, on demand and at shutdown, and leave the database."""

import json

from support.server import eventually
from support.slack import Answer
from support.stops import halted, metric


def policy(**settings):
    return {"server": {"checkpoints": {"interval_s": 0, "webhook_url_env": "VAULT"} | settings}}


def numbers(receiver):
    return [post.json["number"] for post in receiver.posts]


def test_those_on_demand_and_at_shutdown_are_copied_and_expose_a_rollback(
    start_server, provider, receiver, tmp_path
):
    folder = tmp_path / "kept" / "zt"
    server = start_server(policy(folder=str(folder)), {"VAULT": receiver.url})
    asked = server.api.post("/api/checkpoints").json()
    server.sql(f"VACUUM INTO '{tmp_path}/earlier.db'")
    halted(server, provider)
    server.stop()
    files = sorted(folder.iterdir())
    assert [json.loads(file.read_text()) for file in files] == [asked, receiver.posts[1].json]
    assert receiver.posts[0].json == asked
    assert server.zt("verify", "--checkpoint", files[1]).returncode == 0

    for file in server.home.glob("zt.db*"):
        file.unlink()
    (tmp_path / "earlier.db").rename(server.home / "zt.db")
    server.start().stop()
    assert numbers(receiver) == [1, 2, 2]
    assert len(list(folder.iterdir())) == 3
    assert server.zt("verify", "--checkpoint", files[1]).returncode == 1


def test_the_clock_makes_them_and_goes_on_after_a_failure(start_server, receiver):
    receiver.script(Answer(500))
    server = start_server(policy(interval_s=0.2), {"VAULT": receiver.url})
    eventually(lambda: numbers(receiver)[:3] == [1, 2, 3])
    assert metric(server, "zt_checkpoints_total") >= 3
    assert metric(server, "zt_checkpoint_failures_total", target="webhook") == 1
    assert '"checkpoint_failed","target":"webhook","message":"answered HTTP 500"' in server.log
    assert receiver.secret_path not in server.log


def test_copies_that_fail_are_counted_and_lose_no_checkpoint(start_server, tmp_path):
    (tmp_path / "taken").touch()
    server = start_server(policy(folder=str(tmp_path / "taken")))
    assert "VAULT is not set" in server.log
    assert server.api.post("/api/checkpoints").json()["number"] == 1
    for target, count in {"folder": 1, "webhook": 1, "database": 0}.items():
        assert metric(server, "zt_checkpoint_failures_total", target=target) == count
    assert "cannot write to" in server.log


def test_an_altered_checkpoint_is_not_built_upon(start_server, receiver):
    server = start_server(policy(), {"VAULT": receiver.url})
    server.api.post("/api/checkpoints")
    server.sql("UPDATE log SET last_checkpoint = replace(last_checkpoint, 'runs\":0', 'runs\":9')")
    assert server.api.post("/api/checkpoints").is_error
    assert metric(server, "zt_checkpoint_failures_total", target="database") == 1
    server.stop()
    assert (server.process.returncode, numbers(receiver)) == (0, [1])
