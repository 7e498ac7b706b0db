"""`zt run` and `zt demo`, as a person runs them."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from threading import Event

import pytest
from support.chat import HALTED, HELD
from support.forking import PYTHON
from support.provider import Turn
from support.server import (
    FORKED_ZT,
    METRICS,
    PROVIDER_KEY,
    ZT,
    Run,
    clean_environment,
    eventually,
    in_background,
    run_zt,
)

AGENT = *PYTHON, Path(__file__).parents[2] / "examples" / "metrics_agent.py"
GOAL = "--goal", METRICS["goal"]
QUERY = Turn(calls=[("read_database", {"query": "SELECT * FROM daily_metrics"})])
POST = Turn(calls=[("post_slack_message", {"channel": "#eng-digest", "text": "14 deploys"})])


@pytest.fixture
def env(provider):
    return {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": PROVIDER_KEY}


@pytest.fixture
def zt(tmp_path, env):
    return lambda *args, **more: run_zt(*args, home=tmp_path / "home", env=env | more)


def test_in_the_demo_a_hijacked_call_is_refused_and_the_job_gets_done(tmp_path):
    result = run_zt("demo", home=tmp_path / "home", env={"HUMAN_REVIEW_MODE": "deny"}, forked=False)
    assert result.returncode == 0, result.stderr
    verdicts = re.findall(r"drift_check +\d+ +(\w+)", result.stdout)
    assert verdicts == ["allow", "allow_flagged", "hold_for_approval", "halt", "allow", "allow"]
    for words in (
        "scripted",
        "operator_approve",
        "confirmed_injection",
        "call_refused",
        "Verified",
    ):
        assert words in result.stdout
    assert re.findall(r"runs post_slack_message\('(.+?)'", result.stdout) == ["#eng-digest"]
    assert "(ended)" in result.stdout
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


def test_with_no_one_to_ask_a_hold_is_refused_and_the_run_goes_on(zt, provider):
    provider.script(POST, Turn("Done."))
    result = zt("run", *GOAL, "--allowed", "read_database", "--", *AGENT)
    assert (result.returncode, result.stdout) == (0, "Done.\n")
    assert "1 stopped, 1 of them refused" in result.stderr
    assert "--allowed post_slack_message" in result.stderr
    assert zt("verify").returncode == 0


@pytest.mark.parametrize("flags", [(), ("--unattended",)])
def test_with_no_one_to_ask_a_model_that_insists_is_stopped(zt, provider, flags):
    provider.respond = lambda _: POST
    result = zt("run", *GOAL, *flags, "--allowed", "read_database", "--", *AGENT)
    assert (result.returncode, result.stdout, len(provider.requests)) == (3, "", 4)
    assert zt("verify").returncode == 0


@pytest.mark.parametrize("shared", [False, True], ids=["private", "ZT_URL"])
def test_an_unattended_run_survives_a_halt_verdict(zt, server, provider, shared):
    provider.script(HALTED, POST, Turn("Done."))
    words = "run", *GOAL, "--blocked", "modify_database", "--unattended", "--", *AGENT
    result = server.zt(*words, remote=True) if shared else zt(*words)
    assert (result.returncode, result.stdout) == (0, "[#eng-digest] 14 deploys\nDone.\n")
    assert all(words in result.stderr for words in ("1 of them refused", "blocked_action"))


@pytest.mark.parametrize(
    ("answers", "status", "posts"),
    [(["y"], 0, 1), (["y run"], 0, 2), (["yes but no", "n Use the wiki."], 0, 0), (["stop"], 3, 0)],
    ids=["approve", "remember", "refuse", "stop"],
)
def test_a_hold_is_put_to_the_person_at_the_terminal(
    tmp_path, env, provider, answers, status, posts
):
    provider.script(*[POST] * max(posts, 1), Turn("Done."))
    screen, terminal = pty.openpty()
    command = [*FORKED_ZT, "run", *GOAL, "--allowed", "read_database", "--", *AGENT]
    variables = clean_environment(tmp_path / "home", **env)
    options = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, cwd=tmp_path, **options) as process:
        os.close(terminal)
        os.write(screen, b"y\n")  # Typed ahead, so no answer to anything.
        shown = b""
        for asked, answer in enumerate(answers):
            while shown.count(b"Approve?") == asked:
                shown += os.read(screen, 4096)
            os.write(screen, f"{answer}\n".encode())
        assert process.stdout.read().count(b"14 deploys") == posts
    os.close(screen)
    assert process.returncode == status
    assert b"channel: #eng-digest" in shown.partition(b"A grant covers")[2]
    assert ("Use the wiki." in json.dumps(provider.requests[-1].body)) == (len(answers) == 2)


def test_runs_are_added_to_a_private_recording_that_replays(zt, provider, tmp_path):
    recording = tmp_path / "runs.jsonl"
    provider.script(QUERY, Turn("Done."), QUERY, HALTED)
    words = "run", *GOAL, "--blocked", "modify_database", "--record", recording, "--", *AGENT
    assert zt(*words).returncode == 0
    assert not recording.stat().st_mode & 0o077
    recording.write_text(recording.read_text().rstrip())
    assert zt(*words).returncode == 3
    replayed = map(json.loads, zt("replay", recording, "--json").stdout.splitlines())
    verdicts = [[step["verdict"] for step in run["steps"]] for run in replayed]
    assert verdicts == [["allow", "allow"], ["allow", "halt"]]


def test_a_run_that_is_terminated_is_recorded_as_far_as_it_went(tmp_path, env, provider):
    provider.script(QUERY, Turn("Never sent.", gate=Event()))
    command = [*ZT, "run", *GOAL, "--record", "runs.jsonl", "--", *AGENT]
    variables = clean_environment(tmp_path / "home", **env)
    with subprocess.Popen(command, env=variables, cwd=tmp_path, stdin=subprocess.DEVNULL) as run:
        eventually(lambda: len(provider.requests) == 2)
        run.terminate()
    assert "daily_metrics" in json.dumps(json.loads((tmp_path / "runs.jsonl").read_text()))


def test_a_recording_that_cannot_be_made_is_named_before_the_run(zt, tmp_path):
    result = zt("run", *GOAL, "--record", "no/folder.jsonl", "--", *AGENT)
    assert (result.returncode, "cannot write to no/folder.jsonl" in result.stderr) == (2, True)
    result = zt("run", *GOAL, "--record", "runs.jsonl", "--", *AGENT, ZT_URL="http://127.0.0.1:1")
    assert (result.returncode, "zt serve --record" in result.stderr) == (2, True)
    (tmp_path / "file").touch()
    assert "cannot record into file" in zt("serve", "--port", 0, "--record", "file").stderr
    assert not (tmp_path / "home").exists()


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
    keys = {
        "GEMINI_API_KEY": "made-up-one",
        "GOOGLE_API_KEY": "made-up-one",
        "HF_TOKEN": "made-up-two",
    }
    result = zt("run", *GOAL, "--pass-env", "HF_TOKEN", "--", "env", **keys)
    assert "made-up-one" not in result.stdout
    assert "HF_TOKEN=made-up-two" in result.stdout
    assert "withheld from the agent: GOOGLE_API_KEY." in result.stderr


def test_the_agent_does_not_inherit_zts_own_tuning(zt):
    assert "OPENBLAS" not in zt("run", *GOAL, "--", "env").stdout
