"""`zt notify test`, and what `zt config check` says of channels."""

import pytest
import yaml
from support.server import run_zt
from support.slack import APPROVER, Answer
from support.stops import notifying

from zt.errors import BadInput
from zt.notify.endpoints import Endpoints
from zt.policy import Policy

BOTH = {"policy": notifying("slack"), "agents": {"billing": notifying("webhook")}}
SLACK = {"type": "slack", "url_env": "URL"}


@pytest.fixture
def zt(tmp_path):
    def zt(*args, policy=BOTH, **env):
        (tmp_path / "zt.yaml").write_text(yaml.safe_dump(policy))
        return run_zt(*args, home=tmp_path / "home", env=env)

    return zt


def test_every_channel_in_use_gets_a_test_message(zt, slack, receiver):
    result = zt("notify", "test", SLACK_WEBHOOK_URL=slack.url, ZT_WEBHOOK_URL=receiver.url)
    assert (result.returncode, result.stdout.splitlines()) == (
        0,
        [
            "slack: sent",
            "webhook: sent, but ZT_WEBHOOK_SECRET is not set, so messages are not signed",
        ],
    )
    assert [post.status for post in slack.posts] == [200]
    assert [post.json["type"] for post in receiver.posts] == ["channel.test"]
    assert "webhook-signature" not in receiver.posts[0].headers


def test_a_failure_exits_with_1_and_names_the_cause_but_not_the_url(zt, slack):
    slack.script(Answer(410, "channel_is_archived"))
    result = zt("notify", "test", SLACK_WEBHOOK_URL=slack.url)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.splitlines() == [
        "slack: failed: answered HTTP 410 (channel_is_archived)",
        "webhook: failed: ZT_WEBHOOK_URL is not set",
    ]


def test_a_channel_can_be_tried_before_the_policy_names_it(zt, slack):
    assert zt("notify", "test", "slack", policy={}, SLACK_WEBHOOK_URL=slack.url).returncode == 0
    assert len(slack.posts) == 1


@pytest.mark.parametrize(("args", "words"), [([], "names no channel"), (["pager"], "use slack")])
def test_with_no_such_channel_it_says_what_to_do(zt, args, words):
    result = zt("notify", "test", *args, policy={})
    assert result.returncode == 2
    assert words in result.stderr


def test_config_check_warns_of_each_unset_variable(zt, receiver):
    policy = {
        "policy": notifying("slack"),
        "channels": {"ops": SLACK | {"secret_env": "SIGNING", "approvers": APPROVER}},
        "server": {"checkpoints": {"webhook_url_env": "VAULT"}},
    }
    result = zt("config", "check", policy=policy, URL=receiver.url)
    assert result.returncode == 0
    assert result.stdout.splitlines()[-3:] == [
        "Warning: channel slack: SLACK_WEBHOOK_URL is not set, so nothing can be sent.",
        "Warning: channel ops: SIGNING is not set, so messages have no buttons.",
        "Warning: server.checkpoints: VAULT is not set, so no checkpoint can be sent.",
    ]
    urls = dict.fromkeys(("URL", "SLACK_WEBHOOK_URL", "VAULT"), receiver.url)
    assert "Warning" not in zt("config", "check", policy=policy, SIGNING="x", **urls).stdout
    assert not receiver.posts


@pytest.mark.parametrize(
    "url",
    ["chat.example/t0ken", '"https://chat.example/t0ken"', "https:///t0ken", "http://h:t0ken/"],
)
def test_a_malformed_url_is_named_and_not_quoted(url):
    endpoints = Endpoints.of(Policy.parse(BOTH, {}), {"SLACK_WEBHOOK_URL": url})
    assert endpoints.warning("slack").startswith("SLACK_WEBHOOK_URL is not a URL")
    assert "t0ken" not in repr(endpoints)


def test_a_damaged_key_is_not_used():
    env = {"ZT_WEBHOOK_URL": "http://127.0.0.1/", "ZT_WEBHOOK_SECRET": "whsec_t0ken!"}
    assert "not base64" in Endpoints.of(Policy.parse(BOTH, {}), env).unready["webhook"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"url_env": "https://chat.example/t0ken"}, "name of an environment variable"),
        ({"type": "webhook", "secret_env": "whsec_t0ken"}, "name of an environment variable"),
        ({"secret_env": "SIGNING"}, "both secret_env and approvers"),
        ({"approvers": [APPROVER]}, "both secret_env and approvers"),
        ({"secret_env": "SIGNING", "approvers": ["@dana"]}, "Slack member ID"),
        ({"type": "webhook", "approvers": [APPROVER]}, "of type slack"),
    ],
)
def test_a_channel_that_cannot_work_is_refused(changes, words):
    with pytest.raises(BadInput, match=words) as refusal:
        Policy.parse({"channels": {"ops": SLACK | changes}}, {})
    assert "t0ken" not in str(refusal.value)
