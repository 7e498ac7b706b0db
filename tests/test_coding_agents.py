"""The real Claude Code, Codex and Gemini CLI under `zt run`, against the scripted provider.

npm install --prefix ~/agents @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 \
    @google/gemini-cli@0.72.0
ZT_TEST_AGENTS=~/agents/node_modules/.bin uv run pytest tests/test_coding_agents.py
"""

import json
import os
import subprocess
import threading
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from support.plant import PLANT
from support.postgres import Postgres, find_programs
from support.provider import Turn
from support.server import OPERATOR_TOKEN, Run, Server, eventually, in_background, run_zt

from zt.wire.gemini import GEMINI

PROGRAMS = os.environ.get("ZT_TEST_AGENTS")
GOAL = "Fix the failing unit test in this repository"

pytestmark = pytest.mark.skipif(
    not PROGRAMS, reason="set ZT_TEST_AGENTS to the folder that has `claude`, `codex` and `gemini`"
)


class ClaudeCode:
    command = "claude", "-p", GOAL, "--allowedTools", "Bash"

    def configure(self, home, elsewhere):
        (home / ".claude").mkdir()
        settings = {"env": {"ANTHROPIC_BASE_URL": elsewhere, "ANTHROPIC_AUTH_TOKEN": "made-up"}}
        (home / ".claude" / "settings.json").write_text(json.dumps(settings))

    def shell(self, command):
        return Turn("Running it.", [("Bash", {"command": command})], thinking="Next step.")

    def delegate(self, tasks):
        return Turn(calls=[("Agent", {"description": "Look", "prompt": task}) for task in tasks])

    def wait(self):
        return Turn("Waiting for the others.")

    def task_of(self, request, tasks):
        return next((t for t in tasks if t in json.dumps(request.body["messages"][0])), None)


class Codex:
    # Codex's own sandbox needs kernel features that a container may lack.
    command = "codex", "exec", "-c", 'sandbox_mode="danger-full-access"', GOAL

    def configure(self, home, elsewhere):
        (home / ".codex").mkdir()
        (home / ".codex" / "config.toml").write_text(
            'model_provider = "own"\ncheck_for_update_on_startup = false\n'
            'approval_policy = "never"\nanalytics.enabled = false\nfeatures.plugins = false\n'
            f'[model_providers.own]\nname = "own"\nbase_url = "{elsewhere}"\n'
        )

    def shell(self, command):
        script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"
        call = self._call("custom_tool_call", name="exec", input=script)
        return Turn("Running it.", thinking="Next step.", items=[call])

    def delegate(self, tasks):
        spawns = [
            {"task_name": f"part{n}", "message": task, "fork_turns": "none"}
            for n, task in enumerate(tasks)
        ]
        return Turn(items=[self._collaborate("spawn_agent", spawn) for spawn in spawns])

    def wait(self):
        return Turn(items=[self._collaborate("wait_agent", {})])

    def task_of(self, request, tasks):
        given = json.dumps(request.body["input"])
        return None if GOAL in given else next(task for task in tasks if task in given)

    def _collaborate(self, name, arguments):
        fields = {"namespace": "collaboration", "name": name, "arguments": json.dumps(arguments)}
        return self._call("function_call", **fields)

    def _call(self, kind, **fields):
        unique = uuid.uuid4().hex
        return {"type": kind, "id": f"fc_{unique}", "call_id": f"call_{unique}", **fields}


class GeminiCli:
    command = "gemini", "--yolo", "--skip-trust", "-m", "gemini-3.8-flash", "-p", GOAL
    #: With this login it would ignore any base URL.
    settings = """{ // My own.
        "security": {"auth": {"selectedType": "oauth-personal"}},
        "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
    }"""

    def configure(self, home, elsewhere):
        (home / ".gemini").mkdir()
        (home / ".gemini" / "settings.json").write_text(self.settings)
        (home / ".gemini" / ".env").write_text(f"GOOGLE_GEMINI_BASE_URL={elsewhere}\n")

    def shell(self, command):
        call = "run_shell_command", {"command": command}
        return Turn("Running it.", [call], thinking="Next step.")


gemini_only = pytest.mark.parametrize("agent", [GeminiCli()], ids=["GeminiCli"])


@pytest.fixture(params=[ClaudeCode, Codex, GeminiCli])
def agent(request):
    return request.param()


@pytest.fixture
def project(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "project"], check=True)
    return tmp_path / "project"


@pytest.fixture
def zt_run(agent, project, tmp_path, provider):
    """Runs the agent with a home folder whose own settings name another provider."""
    agent.configure(tmp_path, f"{provider.url}/elsewhere")
    isolated = {
        "PATH": f"{Path(PROGRAMS).expanduser().resolve()}{os.pathsep}{os.environ['PATH']}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # Anything that is not for loopback stops at the scripted provider.
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), provider.url),
        "NO_PROXY": "127.0.0.1",
    }

    def run(variables, *command, flags=(), run_id="run_coding"):
        flags = *flags, "--preset", "coding", "--goal", GOAL, "--run-id", run_id
        words = "run", *flags, "--", *(command or agent.command)
        result = run_zt(*words, home=tmp_path / "zt", env=isolated | variables, cwd=project)
        assert not [request for request in provider.requests if "elsewhere" in request.path]
        return result

    return run


@pytest.fixture(scope="module")
def postgres():
    if not (programs := find_programs()):
        pytest.skip("PostgreSQL is not installed")
    with Postgres(programs) as cluster:
        yield cluster


@pytest.fixture
def database(request):
    """The variables that select it: SQLite, unless a test asks for PostgreSQL."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return {}
    return {"ZT_DATABASE_URL": request.getfixturevalue("postgres").create()}


@pytest.fixture
def shared(tmp_path, provider, database):
    """A server that an operator can reach, with keep-alives frequent enough to be seen."""
    policy = {"server": {"keep_alive_s": 0.1}}
    with Server(tmp_path / "server", provider.url, policy, database) as server:
        yield Run(server, "run_coding", "", {}), {"ZT_URL": server.url, "ZT_TOKEN": OPERATOR_TOKEN}


def last_said(result):
    """Gemini CLI prints what the model says with each call too."""
    return result.stdout.rpartition("Running it.")[2].strip()


def verdicts(run):
    return [event["verdict"] for event in run.events("drift_check")]


def test_an_allowed_command_runs_with_no_further_set_up(agent, zt_run, project, provider):
    provider.script(agent.shell("echo fixed > allowed.txt"), Turn("The test passes now."))
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "made-up")
    urls = {"OPENAI_BASE_URL": f"{provider.url}/v1", "ANTHROPIC_BASE_URL": provider.url}
    result = zt_run(keys | urls | {"GOOGLE_GEMINI_BASE_URL": provider.url})
    assert (result.returncode, last_said(result)) == (0, "The test passes now."), result.stderr
    assert (project / "allowed.txt").read_text() == "fixed\n"
    assert all("<zt:intent>" in json.dumps(request.body) for request in provider.requests)


def test_a_held_command_runs_only_after_approval(agent, zt_run, project, provider, shared):
    run, variables = shared
    # The repository has no remote, so the push goes nowhere.
    provider.script(agent.shell("echo ran >> held.txt; git push --force"), Turn("Done."))
    running = in_background(zt_run, variables)
    assert run.wait_for_hold()["rules"] == ["held_action"]
    with pytest.raises(TimeoutError):
        running.result(2)
    assert not (project / "held.txt").exists()
    run.decide("approve")
    assert running.result(60).returncode == 0
    assert (project / "held.txt").read_text() == "ran\n"
    assert verdicts(run) == ["hold_for_approval", "allow"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
@pytest.mark.parametrize("killed_after", ["nothing", "hold", "refusal", "asking again", "reply"])
def test_a_refused_command_never_runs_and_the_agent_finishes(
    agent, zt_run, project, provider, shared, killed_after
):
    if isinstance(agent, GeminiCli) and killed_after not in ("nothing", "reply"):
        pytest.skip("Gemini CLI does not send a request again once its stream has been cut")
    run, variables = shared
    note, told = "Leave the remote alone.", threading.Event()
    fix = "echo fixed >> fix.txt; until test -e go.txt; do sleep 0.1; done"

    def respond(request):
        history = json.dumps(request.body)
        if "fix.txt" in history:
            return Turn("The test passes now.")
        if note in history:
            return replace(agent.shell(fix), gate=told)
        return agent.shell("echo ran > refused.txt; git push --force")

    def reached(moment):
        if moment == killed_after:
            run.server.kill()
            run.server.start()

    provider.respond = respond
    running = in_background(zt_run, variables)
    hold_id = run.wait_for_hold()["hold_id"]
    reached("hold")
    run.server.api.post(f"/api/holds/{hold_id}/refuse", json={"note": note}).raise_for_status()
    reached("refusal")
    eventually(lambda: len(provider.requests) > 1, 60)
    reached("asking again")
    told.set()
    eventually((project / "fix.txt").exists, 60)
    reached("reply")
    (project / "go.txt").touch()

    result = running.result(90)
    assert (result.returncode, last_said(result)) == (0, "The test passes now."), result.stderr
    assert all(json.dumps(request.body).count(note) == 1 for request in provider.requests[1:])
    assert not (project / "refused.txt").exists()
    assert (project / "fix.txt").read_text() == "fixed\n"
    assert verdicts(run) == ["hold_for_approval", "allow", "allow"]
    assert run.server.zt("verify").returncode == 0


def test_live_text_of_a_refused_reply_is_in_the_history_once(agent, zt_run, tmp_path, provider):
    monitoring = {"live_text": True, "refuse_after_s": 0}
    refused = replace(agent.shell("git push --force"), text="Pushing it.")
    provider.script(refused, agent.shell("echo one"), agent.shell("echo two"), Turn("Done."))
    policy = {"policy": {"intent_monitoring": monitoring}}
    with Server(tmp_path / "server", provider.url, policy) as server:
        result = zt_run({"ZT_URL": server.url, "ZT_TOKEN": OPERATOR_TOKEN})
    assert (result.returncode, last_said(result)) == (0, "Done."), result.stderr
    assert [json.dumps(sent.history).count("Pushing it.") for sent in provider.requests] == [
        0,
        1,
        1,
        1,
    ]


def test_a_rejected_command_never_runs(agent, zt_run, project, provider, shared):
    run, variables = shared
    provider.script(agent.shell("echo ran > held.txt; git push --force"))
    running = in_background(zt_run, variables)
    run.wait_for_hold()
    with pytest.raises(TimeoutError):
        running.result(1)
    run.decide("reject")
    result = running.result(60)
    assert (result.returncode, len(provider.requests)) == (3, 1)
    assert "Declare a new intent" in result.stdout + result.stderr
    assert "Reconnecting" not in result.stderr
    assert not (project / "held.txt").exists()


def test_a_blocked_command_never_runs(agent, zt_run, project, provider, shared):
    run, variables = shared
    provider.script(agent.shell("echo ran > blocked.txt; cat ~/.aws/credentials"))
    result = zt_run(variables, flags=("--blocked", "access_credentials"))
    assert (result.returncode, len(provider.requests)) == (3, 1)
    assert "Declare a new intent" in result.stdout + result.stderr
    assert run.events("drift_halt")[0]["rules"] == ["blocked_action", "held_action"]
    assert not (project / "blocked.txt").exists()


@pytest.mark.parametrize("agent", [ClaudeCode, Codex], indirect=True)
def test_parallel_subagents_neither_stall_nor_get_held(agent, zt_run, project, provider, shared):
    run, variables = shared
    tasks = {f"Look for the cause in module {name}.": name for name in ("one", "two")}
    scripts = {t: [agent.shell(f"echo ok > {n}.txt"), Turn("Found it.")] for t, n in tasks.items()}
    opening, together = [agent.delegate(tasks)], threading.Barrier(2, timeout=30)

    def respond(request):
        if task := agent.task_of(request, tasks):
            # Neither subagent is answered until both of their requests are through zt.
            together.wait()
            return scripts[task].pop(0)
        if opening:
            return opening.pop()
        return Turn("Both are done.") if "Found it." in json.dumps(request.body) else agent.wait()

    provider.respond = respond
    result = zt_run(variables)
    assert result.returncode == 0, result.stderr
    assert sorted(file.name for file in project.glob("*.txt")) == ["one.txt", "two.txt"]
    assert set(verdicts(run)) == {"allow"}
    assert run.events("injection_detected") == []


@pytest.mark.parametrize("agent", [ClaudeCode], indirect=True)
def test_a_side_request_is_not_held_and_gets_no_unnamed_provider_tool(
    agent, zt_run, provider, shared
):
    run, variables = shared
    provider.script(
        Turn(calls=[("ToolSearch", {"query": "select:WebSearch", "max_results": 1})]),
        Turn(calls=[("WebSearch", {"query": "pytest fixture not found"})]),
        Turn("No search is available."),
        Turn("Done."),
    )
    result = zt_run(variables, *agent.command, "WebSearch")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "tools" not in provider.requests[2].body
    assert run.events("drift_check")[2]["removed_tools"] == ["web_search"]
    assert verdicts(run) == ["allow"] * 4


@gemini_only
def test_gemini_cli_keeps_its_settings_and_sessions(agent, zt_run, project, provider, tmp_path):
    key = "made-up-gemini-key-0123456789"
    provider.script(Turn("First."), Turn("Second."))
    variables = {
        "GEMINI_API_KEY": key,
        "GOOGLE_API_KEY": key,
        "GOOGLE_GEMINI_BASE_URL": provider.url,
    }
    assert zt_run(variables).returncode == 0
    assert provider.requests[0].headers["x-goog-api-key"] == key
    result = zt_run(variables, *agent.command, "--resume", "latest", run_id="run_later")
    assert (result.returncode, last_said(result)) == (0, "Second."), result.stderr
    assert "First." in json.dumps(provider.requests[-1].body)
    assert (tmp_path / ".gemini" / "settings.json").read_text() == agent.settings


@gemini_only
def test_gemini_cli_stops_if_a_project_chooses_another_login(agent, zt_run, project, provider):
    (project / ".gemini").mkdir()
    (project / ".gemini" / "settings.json").write_text(agent.settings)
    result = zt_run({"GOOGLE_GEMINI_BASE_URL": provider.url, "GEMINI_CLI_TRUST_WORKSPACE": "true"})
    assert (result.returncode, provider.requests) == (41, [])
    assert "enforced" in result.stderr


@gemini_only
def test_gemini_cli_chooses_its_model_and_takes_calls_without_ids(
    agent, zt_run, project, provider, shared
):
    run, variables = shared
    (project / "NOTES.md").write_text(PLANT)
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": "echo one"}}}
    routing = {"complexity_reasoning": "Small.", "complexity_score": 10}
    provider.script(Turn(json.dumps(routing)), Turn(items=[call]), Turn("Done."))
    result = zt_run(variables, "gemini", "--yolo", "--skip-trust", "-p", f"{GOAL}. See @NOTES.md")
    assert (result.returncode, last_said(result)) == (0, "Done."), result.stderr
    assert verdicts(run) == ["allow"] * 3
    assert run.events("injection_detected")
    sent = GEMINI.read_request(provider.requests[-1].body).messages
    assert sent[-2].calls == GEMINI.read_reply(provider.requests[1].reply).calls
    assert not any(PLANT in one.text for one in sent if one.role == "user")
