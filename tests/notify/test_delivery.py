"""The generic webhook, and what happens when a channel is slow, failing or not set up."""

import time
from base64 import b64encode
from contextlib import ExitStack
from email.utils import formatdate
from threading import Event

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from support.chat import ALLOWED, HALTED, ask, called
from support.server import Server, eventually, free_port
from support.slack import Answer, Receiver
from support.stops import halted, held, metric, notifying

SECRET = "whsec_" + b64encode(b"made-up key for signing webhooks").decode()
NAMES = ("webhook", "detailed", "down", "slack")
POLICY = {
    "policy": notifying("webhook"),
    "agents": {
        **{name: notifying(name) for name in NAMES},
        "shadow": notifying("webhook", mode="shadow"),
        "silent": notifying(None),
        "forgetful": notifying("webhook", evidence_days=0),
    },
    "channels": {
        "detailed": {"type": "webhook", "url_env": "URL", "secret_env": "KEY", "details": True},
        "down": {"type": "webhook", "url_env": "DOWN_URL"},
    },
}


@pytest.fixture(scope="module")
def receivers():
    with ExitStack() as stack:
        yield {name: stack.enter_context(Receiver()) for name in ("webhook", "detailed")}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, shared_provider, receivers):
    env = {
        "ZT_WEBHOOK_URL": f" {receivers['webhook'].url}\n",
        "ZT_WEBHOOK_SECRET": SECRET,
        "URL": receivers["detailed"].url,
        "KEY": "a plain passphrase",
        "DOWN_URL": f"http://127.0.0.1:{free_port()}/made-up-secret-path",
    }
    with Server(tmp_path_factory.mktemp("hooks"), shared_provider.url, POLICY, env) as server:
        yield server


@pytest.fixture
def hook(server, receivers):
    hook = receivers["webhook"]
    yield hook
    hook.usual = Answer()
    told = server.log + server.api.get("/metrics").text + str(server.sql("SELECT * FROM outbox"))
    for secret in (hook.secret_path, SECRET, "made-up-secret-path", "notifier_failed"):
        assert secret not in told


def rows(server, run):
    return server.sql(f"SELECT failure FROM outbox WHERE run_id = '{run.id}'")


def test_a_hold_verifies_with_the_reference_library(server, provider, hook):
    run, _ = held(server, provider)
    post, hold = hook.accepted(run.id), run.decide("reject")
    figures = ("run_id", "seq", "agent_id", "hold_id", "approve_at", "step", "verdict", "rules")
    figures += "refuse_at", "cannot_refuse"
    assert Webhook(SECRET).verify(post.text, post.headers) == {
        "type": "run.held",
        "timestamp": hold["time"],
        "data": {
            **{name: hold[name] for name in (*figures, "score", "action", "scope", "injection")},
            "calls": [{"name": "create_user"}],
            "more_calls": 0,
            "link": f"{server.url}/holds/{hold['hold_id']}",
        },
    }
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(post.text.replace("held", "fine"), post.headers)
    eventually(lambda: not rows(server, run))


def test_details_add_the_arguments_and_a_plain_secret_is_the_key(server, provider, receivers):
    run = halted(server, provider, agent_id="detailed")
    post = receivers["detailed"].accepted(run.id)
    message = Webhook(b"a plain passphrase").verify(post.text, post.headers)
    assert (message["type"], message["data"]["link"]) == (
        "run.halted",
        f"{server.url}/runs/{run.id}",
    )
    assert message["data"]["calls"] == [
        {"name": "modify_database", "arguments": '{"table": "metrics"}', "truncated": False}
    ]


def test_only_enforced_stops_with_a_channel_are_told(server, provider, hook):
    quiet = [server.declare(), server.declare(agent_id="shadow")]
    provider.script(ALLOWED, HALTED)
    for run in quiet:
        ask(run)
    quiet.append(halted(server, provider, agent_id="silent"))
    hook.accepted(halted(server, provider).id)
    assert not any(hook.about(run.id) or rows(server, run) for run in quiet)


def test_a_halt_is_told_after_its_evidence_has_expired(server, provider, hook):
    hook.usual = Answer(500)
    run = halted(server, provider, agent_id="forgetful")
    eventually(lambda: not server.api.get(f"/api/runs/{run.id}/evidence").json()["evidence"])
    eventually(lambda: rows(server, run)[0][0])
    hook.usual = Answer()
    data = hook.accepted(run.id).json["data"]
    assert (data["rules"][0], data["calls"]) == ("blocked_action", [])


def test_failures_are_retried_ever_later_under_one_id_and_show_meanwhile(server, provider, hook):
    failed = metric(server, "zt_notifications_total", channel="webhook", outcome="failed")
    last = Answer(gate=Event())
    hook.script(Answer(500, f"cannot POST {hook.secret_path}"), Answer(404, "no_service"), last)
    run = halted(server, provider)
    hook.accepted(run.id)
    assert metric(server, "zt_undelivered_notifications", channel="webhook") == 1
    assert rows(server, run) == [("answered HTTP 404 (no_service)",)]
    last.gate.set()
    eventually(lambda: metric(server, "zt_undelivered_notifications", channel="webhook") == 0)

    first, second, third = hook.about(run.id)
    assert second.time - first.time >= 1
    assert third.time - second.time >= 2
    assert first.headers["webhook-id"] == third.headers["webhook-id"]
    assert first.headers["webhook-timestamp"] < third.headers["webhook-timestamp"]
    now = metric(server, "zt_notifications_total", channel="webhook", outcome="failed")
    assert now == failed + 2


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_quiets_the_whole_channel(server, provider, hook, form):
    until = int(time.time()) + 6
    value = "4" if form == "seconds" else formatdate(until, usegmt=True)
    hook.script(Answer(429, headers={"retry-after": value}))
    runs = [halted(server, provider), halted(server, provider)]
    earliest = min(hook.accepted(run.id).time for run in runs)
    assert earliest >= (hook.about(runs[0].id)[0].time + 4 if form == "seconds" else until)


@pytest.mark.parametrize("value", ["soon", "-5", "nan", "1 or 2"])
def test_an_unreadable_retry_after_leaves_the_usual_backoff(server, provider, hook, value):
    hook.script(Answer(503, headers={"retry-after": value}))
    run = halted(server, provider)
    hook.accepted(run.id)
    assert [post.status for post in hook.about(run.id)] == [503, 200]


def test_a_redirect_is_not_followed(server, provider, hook, receiver):
    hook.script(Answer(307, headers={"location": receiver.url}))
    hook.accepted(halted(server, provider).id)
    assert not receiver.posts
    assert "follows no redirect" in server.log


def test_a_stuck_channel_delays_neither_steps_nor_other_channels(server, provider, hook, receivers):
    stuck = Answer(gate=Event())
    hook.script(stuck)
    run, waiting = held(server, provider)
    hook.accepted(run.id)
    run.decide("approve")
    assert called(waiting.result(30)) == ["create_user"]
    receivers["detailed"].accepted(halted(server, provider, agent_id="detailed").id)
    assert "no answer" not in server.log
    stuck.gate.set()


def test_a_receiver_that_never_answers_is_tried_again(server, provider, hook):
    hook.script(Answer(gate=Event()))
    run = halted(server, provider)
    eventually(lambda: len(hook.about(run.id)) == 2)
    assert "no answer in 10 s" in server.log


def test_a_hold_that_is_decided_meanwhile_needs_no_message(server, provider, hook):
    run, _ = held(server, provider, agent_id="down")
    assert "could not be reached" in eventually(lambda: rows(server, run)[0][0])
    run.decide("approve")
    assert metric(server, "zt_undelivered_notifications", channel="down") == 0
    eventually(lambda: not rows(server, run))


def test_a_channel_with_no_url_is_warned_of_and_shows_as_a_problem(server, provider):
    assert "SLACK_WEBHOOK_URL is not set, so nothing can be sent" in server.log
    assert metric(server, "zt_undelivered_notifications", channel="slack") == 0
    run = halted(server, provider, agent_id="slack")
    assert metric(server, "zt_undelivered_notifications", channel="slack") == 1
    assert rows(server, run) == [("SLACK_WEBHOOK_URL is not set",)]
