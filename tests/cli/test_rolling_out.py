"""From a first policy file to a least-privilege intent."""

import json

import pytest
import yaml
from support.chat import ALLOWED, HALTED, HELD, OPENING, ask
from support.server import METRICS, in_background, run_zt

from zt.policy import Policy, load_policy


@pytest.fixture
def zt(tmp_path):
    return lambda *args: run_zt(*args, home=tmp_path / "home")


@pytest.fixture
def recorded(tmp_path):
    def line(name):
        call = {"id": "c", "type": "function", "function": {"name": name, "arguments": "{}"}}
        messages = [*OPENING, {"role": "assistant", "tool_calls": [call]}]
        return json.dumps({"id": f"calls {name}", "intent": METRICS, "messages": messages})

    (tmp_path / "runs.jsonl").write_text("\n".join(map(line, ("format_report", "create_user"))))
    return "runs.jsonl"


def test_the_first_policy_file_states_the_defaults_and_is_never_overwritten(zt, tmp_path):
    assert zt("init").returncode == 0
    assert "is valid" in zt("config", "check").stdout
    assert load_policy(tmp_path / "zt.yaml", {}) == Policy.parse(None, {})
    assert "exists" in zt("init").stderr


def test_a_check_names_a_providers_missing_key(zt, tmp_path):
    provider = {"base_url": "http://127.0.0.1:1", "api_key_env": "LOCAL_KEY"}
    (tmp_path / "zt.yaml").write_text(yaml.safe_dump({"providers": {"local": provider}}))
    result = zt("config", "check")
    assert result.returncode == 2
    assert "providers.local: set LOCAL_KEY" in result.stderr


def test_replay_explains_each_stop_and_sums_up(zt, recorded, tmp_path):
    result = zt("replay", recorded)
    assert result.returncode == 0
    assert "calls create_user, step 1 (message 1): hold_for_approval" in result.stdout
    assert "1 of 2 (50.0%)" in result.stdout
    assert not (tmp_path / "home").exists()


def test_replay_prints_only_a_line_a_run_as_json(zt, recorded):
    runs = [json.loads(line) for line in zt("replay", recorded, "--json").stdout.splitlines()]
    assert [run["steps"][0]["rules"] for run in runs] == [[], ["unlisted_action"]]


def test_replay_shows_where_two_policies_differ(zt, recorded, tmp_path):
    strict = {"policy": {"intent_monitoring": {"blocked_actions": ["create_user"]}}}
    (tmp_path / "strict.yaml").write_text(yaml.safe_dump(strict))
    shown = zt("replay", recorded, "--compare", "strict.yaml").stdout
    assert "calls create_user, message 1: hold_for_approval → halt" in shown
    assert "format_report" not in shown


def test_a_suggested_intent_allows_only_what_was_let_through(server, provider, tmp_path):
    run = server.declare(agent_id="to-draft")
    provider.script(ALLOWED, HELD, HALTED)
    ask(run)
    held = in_background(ask, run)
    run.decide("approve")
    held.result(30)
    assert in_background(ask, run, [{"role": "user", "content": "Go on."}]).exception(30)

    draft = server.zt("intent", "suggest", "--agent", "to-draft").stdout
    assert "# modify_database: left out" in draft
    (tmp_path / "intent.yaml").write_text(draft)
    declared = server.zt("intent", "declare", "--file", tmp_path / "intent.yaml", "--json")
    intent = json.loads(declared.stdout)["intent"]
    assert intent["allowed_actions"] == ["create_user", "post_slack_message"]
    assert intent["held_actions"][0] == "create_user"
