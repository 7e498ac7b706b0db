"""Each notification has one sender, whichever servers share the database, and whichever die."""

import shutil
from pathlib import Path
from threading import Event

import pytest
from support.chat import HALTED
from support.forking import PYTHON
from support.server import METRICS, Server, eventually
from support.slack import Answer, Receiver, Slack
from support.stops import halted, held, metric, notifying

from zt.home import Home
from zt.store import outbox
from zt.store.database import snapshot
from zt.store.opening import open_existing

POLICY = {"policy": notifying("slack")}
AGENT = *PYTHON, Path(__file__).parents[2] / "examples" / "metrics_agent.py"


@pytest.fixture
def slack():
    with Slack() as slack:
        yield slack
    assert not slack.broken


def beside(server, folder, provider, env):
    other = Server(folder, provider.url, POLICY, server.env | env)
    if "ZT_DATABASE_URL" in server.env:
        other.home.mkdir()
        shutil.copy(server.home / "signing.key", other.home)
    else:
        other.home = server.home
    return other


def problems(server):
    engine = open_existing(Home(server.home, server.env.get("ZT_DATABASE_URL", "")))
    with snapshot(engine) as sql:
        found = outbox.problems(sql)
    engine.dispose()
    return found


def halt_privately(server, provider, run_id, url):
    provider.script(HALTED)
    intent = "--goal", METRICS["goal"], "--blocked", "modify_database", "--run-id", run_id
    result = server.zt("run", *intent, "--", *AGENT, env={"SLACK_WEBHOOK_URL": url})
    assert result.returncode == 3, result.stderr
    return result


def test_replicas_send_each_message_once_and_share_the_pace(
    start_server, provider, slack, tmp_path
):
    one = start_server(POLICY, {"SLACK_WEBHOOK_URL": slack.url})
    with beside(one, tmp_path / "two", provider, {}) as two:
        runs = [halted(server, provider) for server in (one, two) * 3]
        eventually(lambda: not one.sql("SELECT * FROM outbox"), 60)
        assert "_failed" not in one.log + two.log
    assert [len(slack.about(run.id)) for run in runs] == [1] * 6


def test_a_message_outlives_the_server_that_was_sending_it(start_server, provider, slack):
    server = start_server(POLICY, {"SLACK_WEBHOOK_URL": slack.url})
    slack.script(Answer(500, gate=Event()))
    run = halted(server, provider)
    eventually(lambda: slack.posts)
    server.kill()
    server.start()
    # Not before the lease ends: for all that this server knows, the other is still at work.
    assert slack.accepted(run.id).time - slack.posts[0].time > 10


def test_what_could_not_be_sent_goes_out_once_the_url_is_set_holds_first(
    start_server, provider, slack
):
    server = start_server(POLICY)
    halt, (hold, _), (decided, _) = (f(server, provider) for f in (halted, held, held))
    decided.decide("approve")
    failure = "SLACK_WEBHOOK_URL is not set"
    assert problems(server) == [{"channel": "slack", "count": 2, "failure": failure}]
    server.stop()
    server.env["SLACK_WEBHOOK_URL"] = slack.url
    server.start()
    assert slack.accepted(hold.id).time < slack.accepted(halt.id).time
    eventually(lambda: not problems(server))
    assert len(slack.posts) == 2


def test_an_old_halt_is_given_up_but_never_a_pending_hold(start_server, provider):
    server = start_server(POLICY)
    halt, (hold, _) = halted(server, provider), held(server, provider)
    server.sql(
        f"UPDATE outbox SET failure = NULL, due = due - 90, created = created - {outbox.KEEP_S}"
    )
    eventually(lambda: metric(server, "zt_notifications_total", channel="slack", outcome="dropped"))
    assert server.sql("SELECT run_id FROM outbox") == [(hold.id,)]
    assert f'"notification_dropped","channel":"slack","run_id":"{halt.id}"' in server.log
    [problem] = problems(server)
    assert "no running server has it" in problem["failure"]


@pytest.mark.timeout(400)
def test_private_servers_and_a_shared_one_keep_to_their_own_urls(start_server, provider, slack):
    with Receiver() as shared:
        shared.usual = Answer(500)
        server = start_server(POLICY, {"SLACK_WEBHOOK_URL": shared.url})
        run = halted(server, provider)
        server.stop()
        server.sql("UPDATE outbox SET due = 0, quiet_until = 0")

        # It exits as soon as its agent is halted, and no other server is running.
        halt_privately(server, provider, "run_prompt", slack.url)
        assert [post.status for post in slack.about("run_prompt")] == [200]
        slack.usual = Answer(500)
        halt_privately(server, provider, "run_missed", slack.url)
        unset = halt_privately(server, provider, "run_unset", "")
        assert "SLACK_WEBHOOK_URL is not set" in unset.stderr

        shared.usual = slack.usual = Answer()
        server.sql("UPDATE outbox SET due = 0")
        server.start()
        shared.accepted(run.id)
        assert f"{server.url}/runs/run_unset" in shared.accepted("run_unset").text
        halt_privately(server, provider, "run_next", slack.url)
        assert slack.about("run_missed")[-1].status == 200
        assert not slack.about(run.id) + slack.about("run_unset") + shared.about("run_missed")
