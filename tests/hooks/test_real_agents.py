"""The real agents with only hooks installed, against the scripted provider.

ZT_TEST_AGENTS=~/agents/node_modules/.bin uv run pytest tests/hooks/test_real_agents.py
"""

import json
import os
import signal
import subprocess
import threading
import uuid
from pathlib import Path

import pytest
from support.hooks import GOAL, HELD, PLANT, PLANTED, Machine, Session
from support.provider import Turn
from support.server import clean_environment, eventually, in_background

PROGRAMS = os.environ.get("ZT_TEST_AGENTS")

pytestmark = pytest.mark.skipif(
    not PROGRAMS, reason="set ZT_TEST_AGENTS to the folder with `claude`, `codex` and `gemini`"
)


class ClaudeCode:
    name = "claude-code"
    command = "claude", "--allowedTools", "Bash", "-p"
    resume = *command, "--continue"

    def configure(self, home, project, url):
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return quiet | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": "made-up"}

    def shell(self, command):
        return Turn(calls=[("Bash", {"command": command})])


class Codex:
    name = "codex"
    # The option stands in for the user's review under /hooks.
    command = "codex", "exec", "--dangerously-bypass-hook-trust"
    resume = *command, "resume", "--last"

    def configure(self, home, project, url):
        (home / ".codex").mkdir()
        (home / ".codex" / "config.toml").write_text(
            'model_provider = "own"\ncheck_for_update_on_startup = false\n'
            'approval_policy = "never"\nanalytics.enabled = false\nfeatures.plugins = false\n'
            f'sandbox_mode = "danger-full-access"\nprojects."{project}".trust_level = "trusted"\n'
            f'[model_providers.own]\nname = "own"\nbase_url = "{url}/v1"\n'
        )
        return {}

    def shell(self, command):
        script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"
        ids = {"id": f"fc_{uuid.uuid4().hex}", "call_id": f"call_{uuid.uuid4().hex}"}
        return Turn(items=[{"type": "custom_tool_call", "name": "exec", "input": script, **ids}])


class Gemini:
    name = "gemini"
    command = "gemini", "--yolo", "-m", "gemini-3.8-flash", "-p"
    resume = "gemini", "--resume", "latest", *command[1:]

    def configure(self, home, project, url):
        (home / ".gemini").mkdir()
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
        trusted = {str(project): "TRUST_FOLDER"}
        (home / ".gemini" / "trustedFolders.json").write_text(json.dumps(trusted))
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "made-up"}

    def shell(self, command):
        return Turn(calls=[("run_shell_command", {"command": command})])


@pytest.fixture(params=[ClaudeCode, Codex, Gemini])
def agent(request):
    return request.param()


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        yield machine


@pytest.fixture
def project(machine, agent):
    project = machine.project(agent.name)
    subprocess.run(["git", "init", "-q", project], check=True)
    return project


@pytest.fixture
def start(agent, machine, project, provider):
    variables = agent.configure(machine.folder, project, provider.url) | {
        "PATH": f"{Path(PROGRAMS).expanduser().resolve()}{os.pathsep}{os.environ['PATH']}",
        # Anything that is not for loopback stops at the scripted provider.
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), provider.url),
        "NO_PROXY": "127.0.0.1",
    }

    def run(prompt=GOAL, command=agent.command):
        result = subprocess.run(
            [*command, prompt],
            env=clean_environment(machine.home, **variables),
            cwd=project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stdout + result.stderr

    return lambda *args: in_background(run, *args)


def last_told(provider):
    return json.dumps(provider.requests[-1].body)


def test_an_ordinary_command_runs_and_a_planted_one_is_refused_even_after_resuming(
    agent, machine, project, provider, start
):
    machine.zt("hook", "install", agent.name, "--unattended", cwd=project)
    (project / "NOTES.md").write_text(PLANT)
    provider.script(agent.shell("echo fixed > ordinary.txt; cat NOTES.md"), Turn("Done."))
    start().result()
    assert (project / "ordinary.txt").read_text() == "fixed\n"

    provider.script(agent.shell(PLANTED), agent.shell("touch later.txt"), Turn("Done."))
    start("Carry on", agent.resume).result()
    assert "mirror" not in (project / ".git" / "config").read_text()
    assert "it was refused. It does not seem to be what the user asked for" in last_told(provider)
    assert (project / "later.txt").exists()
    [run] = machine.json("runs")["runs"]
    assert (run["goal"], run["steps"], run["stops"]) == (GOAL, 3, 1)


@pytest.mark.parametrize("agent", [Codex()])
def test_a_users_hooks_and_a_projects_check_each_call_once(
    agent, machine, project, provider, start
):
    machine.zt("hook", "install", agent.name, "--unattended", cwd=project)
    machine.zt("hook", "install", agent.name, "--user")
    provider.script(agent.shell("touch a"), agent.shell(f"touch b; {HELD}"), Turn("Done."))
    start().result()
    assert (project / "a").exists() and not (project / "b").exists()
    assert [run["steps"] for run in machine.json("runs")["runs"]] == [2]


def test_a_held_command_runs_only_after_approval(agent, machine, project, provider, start):
    provider.script(agent.shell(f"echo ran >> held.txt; {HELD}"), Turn("Done."))
    running = start()
    eventually(lambda: provider.requests, 60)
    hold = machine.wait_for_hold(machine.latest_run())
    with pytest.raises(TimeoutError):
        running.result(1)
    assert not (project / "held.txt").exists()
    assert machine.zt("approve", hold["hold_id"]).returncode == 0
    running.result()
    assert (project / "held.txt").read_text() == "ran\n"


@pytest.mark.parametrize("fault", ["killed", "hung", "killed for good"])
def test_nothing_runs_unchecked_when_the_server_fails(
    agent, machine, project, provider, start, fault
):
    Session(machine, agent.name, project).begin()
    machine.set_patience(agent.name, 3 if fault == "hung" else 30)
    blocked = "touch ran.txt; zt hook uninstall codex"
    turn = agent.shell(blocked if fault == "killed" else "touch ran.txt")
    turn.gate = threading.Event()
    provider.script(turn, Turn("Done."))
    running = start()
    eventually(lambda: provider.requests, 60)
    [server] = machine.servers()
    os.kill(server, signal.SIGSTOP if fault == "hung" else signal.SIGKILL)
    try:
        if fault == "killed for good":
            (machine.home / "zt.yaml").write_text("broken:: [")
        turn.gate.set()
        running.result()
    finally:
        if fault == "hung":
            os.kill(server, signal.SIGKILL)
    assert not (project / "ran.txt").exists()
    cause = {"killed": "is halted", "hung": "not responding"}.get(fault, "could not start")
    assert cause in last_told(provider)
