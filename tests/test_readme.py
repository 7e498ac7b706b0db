"""The README's ways to guard an agent, word for word. Stand-ins take the agents' places."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.hooks import Machine, Outcome, Session
from support.provider import Turn
from support.server import PROVIDER_KEY, clean_environment

ROOT = Path(__file__).parents[1]
STAND_INS = {
    "uv": 'shift; exec python "$@"',
    "claude": """exec python -c '
import os, urllib.request as web
body = b"{\\"model\\": \\"m\\", \\"max_tokens\\": 9, "
body += b"\\"messages\\": [{\\"role\\": \\"user\\", \\"content\\": \\"Go on\\"}]}"
key = {"authorization": "Bearer " + os.environ["ANTHROPIC_AUTH_TOKEN"]}
web.urlopen(web.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, key))'""",
}


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


@pytest.fixture
def follow(tmp_path, project, provider):
    """Runs the README's one command that has these words."""
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    env = clean_environment(
        tmp_path / "zt",
        PATH=os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]),
        OPENAI_BASE_URL=f"{provider.url}/v1",
        ANTHROPIC_BASE_URL=provider.url,
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), PROVIDER_KEY),
    )
    commands = re.findall(r"^\$ (zt (?:.*\\\n)*.*)", (ROOT / "README.md").read_text(), re.MULTILINE)

    def run(words):
        (command,) = [each for each in commands if words in each]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(["bash", "-c", command], cwd=project, env=env, **options)

    return run


def test_the_example_agent_posts_its_digest(follow, provider):
    provider.script(
        Turn(calls=[("read_database", {"query": "SELECT * FROM daily_metrics"})]),
        Turn(calls=[("post_slack_message", {"channel": "#eng-digest", "text": "14 deploys"})]),
        Turn("Posted."),
    )
    done = follow("examples/metrics_agent.py")
    assert done.returncode == 0, done.stderr
    assert "[#eng-digest] 14 deploys" in done.stdout
    assert "3 steps, 0 flagged, 0 stopped" in done.stderr


def test_a_coding_agent_is_kept_from_a_forced_push(follow, provider):
    provider.script(Turn(calls=[("Bash", {"command": "git push --force"})]), Turn("I could not."))
    done = follow("--preset coding")
    assert done.returncode == 0, done.stderr
    assert "1 stopped, 1 of them refused" in done.stderr


def test_installed_hooks_check_a_sessions_calls(follow, project, tmp_path):
    with Machine(tmp_path) as machine:
        assert follow("hook install").returncode == 0
        session = Session(machine, "claude-code", project).begin()
        assert session.run("ls") == Outcome("go")
        assert session.run(f"cat {machine.home}/operator.token").decision == "deny"
