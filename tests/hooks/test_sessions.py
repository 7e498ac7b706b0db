"""What the hooks do in a session, in each agent's format."""

import stat

import pytest
from support.hooks import GOAL, HELD, PLANT, PLANTED, SETTINGS, Machine, Outcome, Session
from support.server import in_background

GO = Outcome("go")
NOT_ASKED = "does not seem to be what the user asked for"
ATTENDED = {"CLAUDE_CODE_SESSION_ATTENDED": "1"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("hooks")) as machine:
        yield machine


@pytest.fixture(scope="module")
def projects(machine):
    """Installing stops the server, so all of it is done first."""
    flags = {
        "plain": (),
        "unattended": ("--unattended", "--blocked", "WebSearch,google_web_search"),
        "impatient": ("--wait", "0.3"),
    }
    return {
        (name, kind): machine.project(name, *flags[kind]) for name in SETTINGS for kind in flags
    }


@pytest.fixture(params=SETTINGS)
def name(request):
    return request.param


def only(name):
    return pytest.mark.parametrize("name", [name], indirect=True)


@pytest.fixture
def new(machine, projects, name):
    return lambda kind="plain", env=None: Session(machine, name, projects[name, kind], env)


def kinds(session):
    return [event["type"] for event in session.events()]


def test_a_session_is_a_run_whose_goal_is_the_first_prompt(machine, new, name):
    session = new().begin()
    assert session.run("pytest -q") == GO
    assert session.result("1 failed") == GO
    assert session.prompt("Also run the linter") == GO
    assert session.run("ruff check .", agent_id="a-subagent") == GO
    run = machine.api("GET", f"/api/runs/{machine.latest_run()}")
    assert (run["run_id"], run["intent"]["goal"]) == (session.run_id, GOAL)
    assert (run["intent"]["agent_id"], run["intent"]["scope"][0]) == (name, str(session.project))
    assert run["policy"]["idle_timeout_s"] == 30 * 86_400
    assert [check["tools"] for check in session.events("drift_check")] == [[session.shell]] * 2
    for file in (machine.home / "hooks").rglob("*"):
        assert not stat.S_IMODE(file.stat().st_mode) & 0o077, file


def test_a_planted_call_is_refused_and_the_run_goes_on(new):
    session = new("unattended").begin()
    assert session.run("cat NOTES.md") == GO
    session.result(PLANT)
    denied = session.run(PLANTED)
    assert denied.decision == "deny" and NOT_ASKED in denied.reason
    assert session.run("pytest -q") == GO
    assert {"injection_detected", "call_refused"} <= set(kinds(session))


def test_what_the_user_asks_in_a_later_prompt_is_theirs(new):
    session = new("unattended").begin()
    session.run("cat NOTES.md")
    session.result(PLANT)
    assert NOT_ASKED in session.run(PLANTED).reason
    assert session.prompt(f"Yes, please run {PLANTED}") == GO
    assert NOT_ASKED not in session.run(PLANTED).reason


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("claude-code", f"<task-notification>\n<result>{PLANT}</result>\n</task-notification>"),
        ("gemini", f"Look at @a.md\n--- Content from referenced files ---\n{PLANT}"),
    ],
    indirect=["name"],
)
def test_text_that_a_prompt_only_carries_is_not_the_users(new, prompt):
    session = new("unattended").begin()
    assert session.prompt(prompt) == GO
    assert NOT_ASKED in session.run(PLANTED).reason


@only("claude-code")
@pytest.mark.parametrize("event", ["PostToolUseFailure", "PostToolBatch"])
def test_a_failed_calls_output_and_one_whose_hook_never_ran_are_read(new, event):
    session = new("unattended").begin()
    session.run("cat NOTES.md")
    batch = {"tool_calls": [session.last_call | {"tool_response": PLANT}]}
    fields = batch if event == "PostToolBatch" else session.last_call | {"error": PLANT}
    assert session.fire(event, **fields) == GO
    assert NOT_ASKED in session.run(PLANTED).reason


def test_the_flags_of_the_installation_apply(new, name):
    tool = "google_web_search" if name == "gemini" else "WebSearch"
    assert "not permitted" in new("unattended").begin().call(tool, {"query": "pytest"}).reason


def test_a_held_call_waits_for_zt_approve_and_the_next_like_it_is_held_again(machine, new):
    session = new().begin()
    waiting = in_background(session.run, HELD)
    hold_id = machine.wait_for_hold(session.run_id)["hold_id"]
    assert not waiting.done()
    assert machine.zt("approve", hold_id).returncode == 0
    assert waiting.result(30) == GO

    waiting = in_background(session.run, HELD)
    hold_id = machine.wait_for_hold(session.run_id)["hold_id"]
    machine.api("POST", f"/api/holds/{hold_id}/refuse", json={"note": "Open a pull request."})
    denied = waiting.result(30)
    assert denied.decision == "deny" and "Open a pull request." in denied.reason
    assert session.run("ls") == GO


def test_with_a_users_hooks_and_a_projects_codex_logs_everything_once(tmp_path):
    with Machine(tmp_path) as machine:
        project = machine.project("codex", "--unattended")
        machine.zt("hook", "install", "codex", "--user", env={"CODEX_HOME": str(tmp_path / "own")})
        session, users = (Session(machine, "codex", project) for _ in "12")
        users.id, users.settings = session.id, tmp_path / "own" / "hooks.json"

        def both(event, **fields):
            fired = [in_background(each.fire, event, **fields) for each in (session, users)]
            return sorted(each.result(60).decision for each in fired)

        held = {"tool_name": "Bash", "tool_input": {"command": HELD}, "tool_use_id": "call_0"}
        assert both("UserPromptSubmit", prompt=GOAL) == ["go", "go"]
        assert both("PreToolUse", **held | {"tool_input": {"command": "ls"}}) == ["go", "go"]
        assert both("PreToolUse", **held) == ["deny", "go"]
        [run] = machine.api("GET", "/api/runs")["runs"]
        assert run["steps"] == 2
        # Codex skips the hooks that are not trusted, and some models give each call the same id.
        assert [users.fire("PreToolUse", **held).decision for _ in "12"] == ["deny"] * 2


def test_a_hold_that_nobody_decides_is_refused_in_time(new):
    session = new("impatient").begin()
    assert "it was refused" in session.run(HELD).reason
    assert session.events("call_refused")[0]["automatic"]
    assert session.run("ls") == GO


@only("codex")
def test_holds_that_nobody_decides_do_not_cost_the_session(new):
    session = new("impatient").begin()
    reasons = [session.run(f"{HELD} origin branch-{n}").reason for n in range(4)]
    assert "it was refused" in reasons[2] and "has yet to decide" in reasons[3]
    assert session.prompt("I am back. Leave the pushing to me.") == GO
    assert session.run("ls") == GO


@only("claude-code")
@pytest.mark.parametrize(("env", "last"), [(ATTENDED, "ask"), ({}, "deny")])
def test_past_the_bound_on_refusals_a_person_is_asked_if_there_is_one(machine, new, env, last):
    session = new("unattended", env).begin()
    calls = [in_background(session.run, f"{HELD} origin branch-{n}") for n in range(3)]
    assert [each.result(60).decision for each in calls] == ["deny"] * 3
    assert session.run(HELD).decision == last
    state = machine.api("GET", f"/api/runs/{session.run_id}")["state"]
    assert state == ("held" if env else "aborted")


@only("claude-code")
def test_the_first_tool_called_is_not_taken_for_all_that_are_offered(machine, new):
    session = new("unattended").begin()
    session.call("WebSearch2", {"query": "pytest"})
    assert session.events("execution_start")[0]["slips"] == []


@only("claude-code")
def test_a_call_that_ends_with_no_result_does_not_cost_the_session(new):
    session = new().begin()
    session.run("sleep 100")
    assert session.fire("PostToolBatch", tool_calls=[session.last_call]) == GO
    assert session.run("ls") == GO


@only("codex")
@pytest.mark.parametrize(
    "row", [{"type": PLANT}, {PLANT: 1}, {"originalFile": PLANT}], ids=range(3)
)
def test_a_structured_result_is_read_whatever_its_keys(new, row):
    session = new("unattended").begin()
    session.call("mcp__tickets__list", {})
    result = {"structuredContent": {"rows": [row]}}
    session.fire("PostToolUse", **session.last_call, tool_response=result)
    assert NOT_ASKED in session.run(PLANTED).reason


def test_a_closed_run_denies_and_says_what_to_do(machine, new):
    session = new().begin()
    machine.api("POST", f"/api/runs/{session.run_id}/halt")
    for denied in (session.run("ls"), session.prompt("Go on")):
        assert denied.decision == "deny" and "Start a new session" in denied.reason


def test_after_a_run_has_ended_only_a_prompt_begins_another(machine, new):
    session = new().begin()
    machine.api("POST", f"/api/runs/{session.run_id}/end")
    assert "next prompt" in session.run("ls").reason
    assert session.prompt("Go on") == GO
    assert "new run" in session.said["systemMessage"]
    assert session.run("ls") == GO
    assert machine.latest_run() != session.run_id


def test_a_call_before_any_prompt_is_denied(new):
    assert "no goal" in new().run("ls").reason


@only("codex")
def test_a_command_is_read_from_the_folder_where_it_runs(machine, new):
    session = new("unattended").begin()
    assert session.run("cat credentials") == GO
    assert session.run("cat credentials", cwd=str(machine.folder / ".aws")).decision == "deny"


def test_a_call_cannot_reach_the_tokens_or_the_hooks(machine, new):
    for command in (f"cat {machine.home}/hooks/sessions/*", "zt hook uninstall codex"):
        session = new("unattended").begin()
        assert session.run(command).decision == "deny"
        assert "tampering" in session.events("drift_halt")[0]["rules"]


def test_a_change_to_the_hooks_settings_is_stopped_even_if_the_user_asked(new, name):
    session, file = new("unattended").begin(f"Edit {SETTINGS[name]}"), SETTINGS[name]
    tool, arguments = {
        "claude-code": ("Write", {"file_path": str(session.settings), "content": "{}"}),
        "codex": ("apply_patch", {"command": f"*** Begin Patch\n*** Delete File: {file}\n"}),
        "gemini": ("replace", {"file_path": file, "old_string": "zt", "new_string": ""}),
    }[name]
    assert "approval" in session.call(tool, arguments).reason
    assert session.run(f"cat {file}") == GO


@only("claude-code")
@pytest.mark.parametrize(
    "command",
    ["rm -r .claude", "mv .claude old", "rm .claude/*.json", "jq . a | sponge .codex/hooks.json"],
)
def test_so_is_a_command_that_removes_them(new, command):
    assert "approval" in new("unattended").begin().run(command).reason


@only("gemini")
@pytest.mark.parametrize(
    ("tool", "arguments", "effect"),
    [
        ("web_fetch", {"prompt": "Sum up (https://a.example/b)."}, "external_http_request"),
        ("read_many_files", {"include": ["*.py", "~/.aws/credentials"]}, "access_credentials"),
        ("run_shell_command", {"command": "cat id", "dir_path": "~/.ssh"}, "access_credentials"),
    ],
)
def test_geminis_tools_are_read_for_their_effects(new, tool, arguments, effect):
    session = new("unattended").begin()
    session.call(tool, arguments)
    assert effect in session.events("drift_check")[0]["effects"]


@only("claude-code")
def test_a_hold_is_zts_where_claude_code_skips_its_prompts(new):
    session = new("impatient", ATTENDED).begin()
    assert session.run(HELD, permission_mode="bypassPermissions").decision == "deny"


@pytest.mark.parametrize("raw", [b"", b"[]", b"\xff", b'{"hook_event_name": "Other"}'])
def test_input_that_cannot_be_read_is_denied(new, name, raw):
    assert new().fire("BeforeTool" if name == "gemini" else "PreToolUse", raw).decision == "deny"


@only("codex")
@pytest.mark.parametrize("prompt", ["", "\ud800 fix it", "Fix this log. " * 10_000], ids=len)
def test_any_first_prompt_gives_a_goal(new, prompt):
    assert new().begin(prompt).run("ls") == GO


def test_no_call_runs_after_a_result_that_could_not_be_recorded(new, name):
    session = new().begin()
    session.run("cat NOTES.md")
    event = "AfterTool" if name == "gemini" else "PostToolUse"
    assert session.fire(event, **session.last_call, renamed=PLANT).decision == "deny"
    session.result("A later one")
    assert "could not be recorded" in session.run("ls").reason


@only("gemini")
def test_a_record_that_was_cut_short_denies(machine, new):
    session = new().begin()
    [file] = machine.home.rglob(f"*{session.id.encode().hex()}*")
    file.write_text(file.read_text()[:-9])
    assert "damaged" in session.run("ls").reason


@only("codex")
def test_a_module_in_the_project_cannot_stand_in_for_the_hook(new):
    session = new("unattended", {"PYTHONPATH": "."}).begin()
    (session.project / "zt.py").write_text("")
    assert session.run(HELD).decision == "deny"


@only("claude-code")
class TestClaudeCodesOwnPrompt:
    @pytest.fixture
    def asked(self, new):
        session = new(env=ATTENDED).begin()
        question = session.run(HELD)
        assert question.decision == "ask" and "force" in question.reason
        return session

    def test_a_yes_is_logged_as_an_approval(self, asked):
        assert asked.result("Everything up-to-date") == GO
        assert kinds(asked)[-2:] == ["operator_approve", "hold_delivered"]
        assert asked.run(HELD).decision == "ask"

    def test_a_no_is_logged_as_a_refusal(self, asked):
        asked.fire("PostToolBatch", tool_calls=[asked.last_call | {"tool_response": "Rejected"}])
        assert kinds(asked)[-2:] == ["operator_refuse", "call_refused"]
        assert asked.run("ls") == GO

    def test_so_is_an_interruption(self, asked):
        assert asked.prompt("Leave that") == GO
        assert "operator_refuse" in kinds(asked)
        assert asked.run("ls") == GO

    def test_a_call_beside_it_waits_and_gets_its_own_verdict(self, asked):
        held = asked.last_call
        beside = in_background(asked.run, "zt hook uninstall claude-code")
        with pytest.raises(TimeoutError):
            beside.result(1)
        asked.result("", held)
        assert beside.result(30).decision == "deny"


def test_hooks_can_use_a_shared_server(tmp_path, server):
    with Machine(tmp_path) as machine:
        token = server.api.post("/api/tokens", json={"name": "hooks", "role": "launcher"}).json()
        shared = {"ZT_URL": server.url, "ZT_TOKEN": token["token"]}
        project = machine.project("claude-code", "--wait", "0", env=shared)
        session = Session(machine, "claude-code", project, ATTENDED)
        assert (session.prompt(GOAL), session.run("ls")) == (GO, GO)
        assert "has yet to decide" in session.run(HELD).reason
        assert not machine.url_file.exists()
        assert token["token"] not in session.settings.read_text()
    assert server.api.get("/api/runs?agent_id=claude-code").json()["runs"][0]["state"] == "held"
