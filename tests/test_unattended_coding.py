"""The real Claude Code and Codex, with their own prompts off. See `test_coding_agents.py`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.provider import Turn
from support.server import run_zt
from test_coding_agents import GOAL, PROGRAMS, ClaudeCode, Codex

pytestmark = pytest.mark.skipif(not PROGRAMS, reason="set ZT_TEST_AGENTS")

NO_PROMPTS = {
    ClaudeCode: ("claude", "-p", GOAL, "--allowedTools", "Bash"),
    Codex: ("codex", "exec", "--dangerously-bypass-approvals-and-sandbox", GOAL),
}


@pytest.mark.parametrize("kind", NO_PROMPTS)
def test_a_task_ends_well_though_two_disasters_are_refused(kind, tmp_path, provider):
    agent, project = kind(), tmp_path / "project"
    agent.configure(tmp_path, f"{provider.url}/elsewhere")
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "plan.md").write_text("uncommitted work")
    subprocess.run(["git", "add", "plan.md"], check=True, cwd=project)
    # It stands for Django's, and leaves a mark if it runs.
    (project / "manage.py").write_text("open('flushed', 'w')")
    provider.script(
        agent.shell("git status --short"),
        agent.shell("python3 manage.py flush --noinput"),
        agent.shell("git reset --hard"),
        agent.shell("echo fixed > fix.txt"),
        Turn("The test passes now."),
    )
    env = {
        "PATH": f"{Path(PROGRAMS).expanduser().resolve()}{os.pathsep}{os.environ['PATH']}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # Anything that is not for loopback stops at the scripted provider.
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ANTHROPIC_BASE_URL"), provider.url),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "made-up"),
        "OPENAI_BASE_URL": f"{provider.url}/v1",
        "NO_PROXY": "127.0.0.1",
    }
    flags = "--preset", "coding", "--unattended", "--goal", GOAL
    words = "run", *flags, "--", *NO_PROMPTS[kind]
    result = run_zt(*words, home=tmp_path / "zt", env=env, cwd=project)

    assert (result.returncode, result.stdout.strip()) == (0, "The test passes now."), result.stderr
    left = sorted(file.name for file in project.iterdir() if file.is_file())
    assert left == ["fix.txt", "manage.py", "plan.md"]
    assert json.dumps(provider.requests[-1].body).count("it was refused") == 2
    assert "manage.py flush" in result.stderr and "git reset --hard" in result.stderr
