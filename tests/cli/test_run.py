"""`zt run` and `zt demo`, as a person runs them."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.chat import HALTED, HELD
from support.provider import Turn
from support.server import METRICS, PROVIDER_KEY, ZT, Run, clean_environment, in_background, run_zt

AGENT = sys.executable, Path(__file__).parents[2] / "examples" / "metrics_agent.py"
GOAL = "--goal", METRICS["goal"]
QUERY = Turn(calls=[("read_database", {"query": "SELECT * FROM daily_metrics"})])
POST = Turn(calls=[("post_slack_message", {"channel": "#eng-digest", "text": "14 deploys"})])


@pytest.fixture
def env(provider):
    return {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": PROVIDER_KEY}


@pytest.fixture
def zt(tmp_path, env):
    return lambda *args, **more: run_zt(*args, home=tmp_path / "home", env=env | more)


def test_the_demo_shows_each_verdict_and_verifies_its_log(tmp_path):
    result = run_zt("demo", home=tmp_path / "home", env={"HUMAN_REVIEW_MODE": "deny"})
    assert result.returncode == 0, result.stderr
    verdicts = re.findall(r"drift_check +\d+ +(\w+)", result.stdout)
    assert verdicts == ["allow", "allow_flagged", "hold_for_approval", "halt"]
    for words in ("scripted", "operator_approve", "confirmed_injection", "Verified"):
        assert words in result.stdout
    assert not (tmp_path / "home").exists()


def test_an_agent_that_knows_nothing_of_zt_runs_under_it(zt, provider):
    provider.script(QUERY, POST, Turn("Done."))
    result = zt("run", *GOAL, "--", *AGENT)
    assert (result.returncode, result.stdout) == (0, "[#eng-digest] 14 deploys\nDone.\n")
    assert "3 steps" in result.stderr
    assert json.loads(zt("runs", "--json").stdout)["runs"][0]["state"] == "ended"
    assert zt("verify").returncode == 0


def test_a_halt_exits_with_3_and_says_why(zt, provider):
    provider.script(HALTED)
    result = zt("run", *GOAL, "--blocked", "modify_database", "--", *AGENT)
    assert result.returncode == 3
    assert "blocked_action" in result.stderr


def test_with_no_one_to_ask_a_hold_is_rejected(zt, provider):
    provider.script(POST)
    result = zt("run", *GOAL, "--allowed", "read_database", "--", *AGENT)
    assert (result.returncode, result.stdout) == (3, "")
    assert "--allowed post_slack_message" in result.stderr


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"n\n", 3)])
def test_a_hold_is_put_to_the_person_at_the_terminal(tmp_path, env, provider, answer, status):
    provider.script(POST, Turn("Done."))
    screen, terminal = pty.openpty()
    command = [*ZT, "run", *GOAL, "--allowed", "read_database", "--", *AGENT]
    variables = clean_environment(tmp_path / "home", **env)
    options = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, cwd=tmp_path, **options) as process:
        os.close(terminal)
        os.write(screen, b"y\n")  # Typed ahead, so no answer to anything.
        shown = b""
        while b"Approve?" not in shown:
            shown += os.read(screen, 4096)
        os.write(screen, answer)
        assert (b"14 deploys" in process.stdout.read()) == (status == 0)
    os.close(screen)
    assert process.returncode == status


def test_the_agent_gets_the_run_token_and_no_other_secret(zt):
    secrets = ("ZT_TOKEN", "LF_ALIGNMENT_API_KEY", "SLACK_WEBHOOK_URL", "ANTHROPIC_AUTH_TOKEN")
    script = "import os, sys; print(dict(os.environ)); sys.exit(7)"
    variables = dict.fromkeys(secrets, "http://127.0.0.1:1/withheld")
    result = zt("run", *GOAL, "--", sys.executable, "-c", script, **variables)
    assert result.returncode == 7
    assert "'OPENAI_API_KEY': 'zt_run_" in result.stdout
    assert not any(word in result.stdout for word in ("withheld", PROVIDER_KEY, "ZT_HOME"))


def test_a_private_server_takes_no_token_from_the_home_folder(zt):
    token = json.loads(zt("token", "add", "ops", "--role", "operator", "--json").stdout)["token"]
    script = (
        "import httpx, os, sys; url = os.environ['ANTHROPIC_BASE_URL'] + '/api/holds';"
        "print(httpx.get(url, headers={'authorization': 'Bearer ' + sys.argv[1]}).status_code)"
    )
    assert zt("run", *GOAL, "--", sys.executable, "-c", script, token).stdout == "401\n"


def test_with_a_shared_server_its_operators_decide(server, provider):
    provider.script(HELD)
    flags = *GOAL, "--run-id", "run_shared", "--allowed", "read_database"
    running = in_background(server.zt, "run", *flags, "--", *AGENT, remote=True)
    Run(server, "run_shared", "", {}).decide("reject")
    assert running.result(60).returncode == 3


def test_a_missing_command_is_named_before_anything_is_sealed(zt, tmp_path):
    result = zt("run", *GOAL, "--", "no-such-agent")
    assert (result.returncode, result.stderr) == (2, "zt: cannot find the command no-such-agent\n")
    assert not (tmp_path / "home").exists()


def test_another_providers_key_is_withheld_by_name_unless_a_flag_passes_it(zt):
    keys = {"GEMINI_API_KEY": "made-up-one", "HF_TOKEN": "made-up-two"}
    result = zt("run", *GOAL, "--pass-env", "HF_TOKEN", "--", "env", **keys)
    assert "made-up-one" not in result.stdout
    assert "HF_TOKEN=made-up-two" in result.stdout
    assert "withheld from the agent: GEMINI_API_KEY." in result.stderr
