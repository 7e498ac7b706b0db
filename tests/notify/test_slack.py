"""Slack's messages and buttons, against a Slack that enforces its limits."""

import json
import sqlite3
from contextlib import ExitStack
from urllib.parse import urlencode

import openai
import pytest
from support.chat import ALLOWED, HALTED, UNREFUSABLE, called
from support.provider import Turn
from support.server import Server, eventually
from support.slack import (
    APPROVER,
    SIGNING_SECRET,
    Slack,
    buttons,
    post_signed,
    signed_headers,
    texts,
)
from support.stops import halted, held, metric, notifying

OTHER_SECRET = "made-up-secret-of-another-slack-app"
MARKUP = "<!channel> <https://phish.example|Open in zt> *bold* &lt; \u202eevil"
KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def with_buttons(name, secret_env, *approvers, **more):
    channel = {"type": "slack", "url_env": f"{name}_URL", "secret_env": secret_env}
    return channel | {"approvers": list(approvers), **more}


POLICY = {
    "policy": notifying("ops"),
    "agents": {
        **{name: notifying(name) for name in ("slack", "detailed", "finance")},
        "timed": notifying("ops", auto_approve_timeout_s=600),
        "refusing": notifying("ops", refuse_after_s=600),
    },
    "channels": {
        "ops": with_buttons("OPS", "SIGNING", APPROVER),
        "detailed": with_buttons("DETAILED", "SIGNING", "U0DETAILED", details=True),
        "finance": with_buttons("FINANCE", "OTHER_SIGNING", APPROVER),
    },
    "server": {"public_url": "https://zt.corp.example/guard/"},
}


@pytest.fixture(scope="module")
def slacks():
    with ExitStack() as stack:
        yield {name: stack.enter_context(Slack()) for name in ("slack", *POLICY["channels"])}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, shared_provider, slacks):
    env = {f"{name.upper()}_URL": slack.url for name, slack in slacks.items()}
    env |= {"SLACK_WEBHOOK_URL": slacks["slack"].url}
    env |= {"SIGNING": SIGNING_SECRET, "OTHER_SIGNING": OTHER_SECRET}
    with Server(tmp_path_factory.mktemp("slack"), shared_provider.url, POLICY, env) as server:
        yield server


@pytest.fixture(autouse=True)
def limits_and_secrets_are_kept(server, slacks):
    yield
    told = server.log + server.api.get("/metrics").text
    for slack in slacks.values():
        assert not slack.broken
        assert slack.origin not in told
    assert SIGNING_SECRET not in told
    assert "notifier_failed" not in told


@pytest.fixture
def ops(slacks):
    return slacks["ops"]


@pytest.fixture
def hold(server, provider, ops):
    """A held run, its agent's reply to come, and its message."""
    run, waiting = held(server, provider)
    yield run, waiting, ops.accepted(run.id)
    server.api.post(f"/api/runs/{run.id}/end")


def plain(message):
    return "\n".join(texts(message, "plain_text"))


def test_a_hold_is_told_with_its_rule_tool_and_link_but_no_arguments(server, provider, slacks):
    run, _ = held(server, provider, agent_id="slack")
    post, hold = slacks["slack"].accepted(run.id), run.decide("approve")
    for words in ("held", "unlisted_action", "create_user", f"Score {hold['score']}"):
        assert words in plain(post.json)
    link = f"<https://zt.corp.example/guard/holds/{hold['hold_id']}|Open in zt>"
    assert texts(post.json, "mrkdwn") == [link]
    assert "digest-bot" not in post.text
    assert post.json["unfurl_links"] is post.json["unfurl_media"] is False
    assert not buttons(post.json)


def test_a_halt_links_to_its_run_and_has_no_buttons(server, provider, ops):
    message = ops.accepted(halted(server, provider, run_id="nightly:7@eu").id).json
    assert "blocked_action" in plain(message)
    assert "/guard/runs/nightly%3A7%40eu|" in texts(message, "mrkdwn")[0]
    assert not buttons(message)


@pytest.mark.parametrize(("agent", "outcome"), [("timed", "approve"), ("refusing", "refuse")])
def test_a_hold_that_a_timeout_will_decide_says_how_and_when(server, provider, ops, agent, outcome):
    run, _ = held(server, provider, agent_id=agent)
    when = run.wait_for_hold()[f"{outcome}_at"][:19].replace("T", " ")
    assert f"{outcome}d at {when} UTC" in plain(ops.accepted(run.id).json)
    run.decide("reject")


def test_agent_text_stays_text_and_is_masked(server, provider, slacks):
    arguments = {"note": MARKUP, "token": KEY, "to": "dana@partner.example"}
    turn = Turn("Said aloud.", calls=[(f"x\n{MARKUP}", arguments), *HALTED.calls])
    post = slacks["detailed"].accepted(halted(server, provider, turn, agent_id="detailed").id)
    shown = plain(post.json)
    assert shown.count("&lt;!channel&gt; &lt;https://phish.example|Open in zt&gt; *bold*") == 2
    assert shown.count("&amp;lt; ⟨U+202E⟩evil") == 2
    assert "Call: x &lt;!channel" in shown
    assert "phish" not in post.json["text"] + "".join(texts(post.json, "mrkdwn"))
    for private in (KEY, "dana@", "Said aloud"):
        assert private not in post.text


@pytest.mark.parametrize("filler", ["&", "😀", "\u200b", "\ud800", "word "], ids=ascii)
def test_a_huge_step_fits_and_shows_the_call_that_was_stopped(server, provider, slacks, filler):
    padding = [("post_slack_message", {"text": filler * 2_500})] * 60
    turn = Turn(calls=[*padding, ("modify_database", {"table": filler * 2_500})])
    run = halted(server, provider, turn, agent_id="detailed")
    shown = plain(slacks["detailed"].accepted(run.id).json)
    assert "Call: modify_database" in shown
    assert shown.count("cut short") == 10
    assert "And 51 more." in shown
    assert len(shown) < 10_000


def test_a_burst_goes_out_at_one_message_a_second(server, provider, ops):
    runs = [halted(server, provider) for _ in range(4)]
    times = [ops.accepted(run.id).time for run in runs]
    assert times == sorted(times)
    assert [len(ops.about(run.id)) for run in runs] == [1] * 4


def test_an_approver_releases_the_reply_and_is_recorded(server, ops, hold):
    run, waiting, message = hold
    click = ops.click(message, "Approve")
    assert click.send(server).status_code == 200
    assert called(waiting.result(30)) == ["create_user"]
    assert run.events("operator_approve")[0]["operator"] == f"slack:{APPROVER}"
    [update] = click.responses()
    assert update["replace_original"]
    assert f"Approved by <@{APPROVER}>." in texts(update, "mrkdwn")
    assert "create_user" in plain(update)
    assert not buttons(update)


def test_a_refusal_lets_the_run_go_on(server, provider, ops, hold):
    run, waiting, message = hold
    provider.script(ALLOWED)
    click = ops.click(message, "Refuse and continue")
    click.send(server)
    assert called(waiting.result(30)) == ["post_slack_message"]
    assert run.events("operator_refuse")[0]["operator"] == f"slack:{APPROVER}"
    assert f"Refused by <@{APPROVER}>." in texts(click.responses(), "mrkdwn")
    assert "did not run" in plain(click.responses())


def test_a_hold_that_cannot_be_refused_says_why_and_has_no_such_button(server, provider, ops):
    run, _ = held(server, provider, UNREFUSABLE)
    message = ops.accepted(run.id).json
    assert [button["text"]["text"] for button in buttons(message)] == ["Approve", "Stop the run"]
    assert run.decide("reject")["cannot_refuse"] in plain(message)


def test_a_rejection_aborts_the_run(server, ops, hold):
    run, waiting, message = hold
    click = ops.click(message, "Stop the run")
    click.send(server)
    assert isinstance(waiting.exception(30), openai.PermissionDeniedError)
    assert run.state == "aborted"
    assert f"Rejected by <@{APPROVER}>." in texts(click.responses(), "mrkdwn")


def test_a_repeated_or_opposite_click_changes_nothing(server, ops, hold):
    run, waiting, message = hold
    before = metric(server, "zt_slack_clicks_total", outcome="repeated") or 0
    approve, reject = ops.click(message, "Approve"), ops.click(message, "Stop the run")
    approve.send(server)
    waiting.result(30)
    approve.send(server)
    reject.send(server)
    for update in (*approve.responses(2), *reject.responses()):
        assert f"Approved by <@{APPROVER}>." in texts(update, "mrkdwn")
    assert (run.state, len(run.events("operator_approve"))) == ("running", 1)
    assert metric(server, "zt_slack_clicks_total", outcome="repeated") == before + 2


@pytest.mark.parametrize(
    ("path", "words"), [("reject", "Rejected by operator."), ("halt", "The run closed")]
)
def test_a_late_click_shows_what_happened_elsewhere(server, ops, hold, path, words):
    run, _, message = hold
    run.decide(path) if path == "reject" else server.api.post(f"/api/runs/{run.id}/halt")
    click = ops.click(message, "Approve")
    click.send(server)
    assert words in plain(click.responses())
    assert not run.events("operator_approve")


def test_forged_and_stale_clicks_are_refused(server, ops, hold):
    run, _, message = hold
    click = ops.click(message, "Approve")
    for wrong in ({"secret": "a-guess"}, {"age": 360}, {"age": -360}):
        assert click.send(server, **wrong).status_code == 401
    body = urlencode({"payload": json.dumps(click.payload)})
    genuine = signed_headers(body)
    stale = signed_headers(body, age=360)
    for headers, sent in (
        ({}, body),
        (genuine, body.replace("zt_approve", "zt_reject")),
        (genuine | {"x-slack-signature": stale["x-slack-signature"]}, body),
        (genuine | {"x-slack-signature": "v0=é".encode()}, body),
    ):
        assert server.api.post("/slack/actions", content=sent, headers=headers).status_code == 401
    assert server.api.get("/slack/actions").status_code == 405
    assert run.state == "held"


@pytest.mark.parametrize(
    ("user", "secret"),
    [("U0STRANGER", SIGNING_SECRET), ("U0DETAILED", SIGNING_SECRET), (APPROVER, OTHER_SECRET)],
    ids=["no approver", "another channel's approver", "another channel's app"],
)
def test_only_the_approvers_of_the_holds_own_channel_decide(server, slacks, hold, user, secret):
    run, _, message = hold
    answered = slacks["ops" if secret == SIGNING_SECRET else "finance"]
    click = answered.click(message, "Approve", user)
    click.send(server, secret)
    [aside] = click.responses()
    assert (aside["response_type"], aside["replace_original"]) == ("ephemeral", False)
    assert "not among the approvers" in aside["text"]
    assert run.state == "held"


@pytest.mark.parametrize("rest", ["", ":" + "0" * 64, ":é\x00"], ids=ascii)
def test_a_button_that_zt_did_not_make_decides_nothing(server, ops, hold, rest):
    run, _, message = hold
    click = ops.click(message, "Approve")
    click.payload["actions"][0]["value"] = run.wait_for_hold()["hold_id"] + rest
    click.send(server)
    assert "did not make" in click.responses()[0]["text"]
    assert run.state == "held"


def test_a_response_url_elsewhere_gets_nothing(server, ops, hold, receiver):
    _, waiting, message = hold
    ops.click(message, "Approve", response_url=receiver.url).send(server)
    assert called(waiting.result(30)) == ["create_user"]
    eventually(lambda: "slack_update_failed" in server.log)
    assert not receiver.posts


def test_slack_is_answered_while_the_database_is_busy(server, ops, hold):
    run, waiting, message = hold
    database = sqlite3.connect(server.home / "zt.db", 30)
    database.execute("BEGIN IMMEDIATE")
    assert ops.click(message, "Approve").send(server).status_code == 200
    assert run.state == "held"
    database.close()
    assert called(waiting.result(30)) == ["create_user"]


@pytest.mark.parametrize(
    ("payload", "status"),
    [
        (None, 200),
        ('{"type": "shortcut"}', 200),
        ('{"type": "block_actions", "actions": [{"action_id": "lunch"}]}', 200),
        ("{", 400),
        ("[]", 400),
        ('{"type": "block_actions", "actions": []}', 400),
        ('{"type": "block_actions", "actions": [{"action_id": "zt_approve"}], "user": 1}', 400),
    ],
)
def test_other_signed_requests_are_ignored_or_refused(server, payload, status):
    body = urlencode({"payload": payload} if payload else {"ssl_check": "1"})
    assert post_signed(server, body).status_code == status
