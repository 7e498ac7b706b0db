"""Installing leaves the rest of a settings file alone, and uninstalling restores it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.hooks import SETTINGS

from zt.cli import main

OWN = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint // {x}"}]}
BUSY = {"env": {"NAME": "Zoë"}, "hooks": {"PreToolUse": [OWN], "BeforeTool": [OWN]}, "n": 1}
SAVED = {
    "indented": json.dumps(BUSY, indent=2) + "\n",
    "one line": json.dumps(BUSY, separators=(",", ":"), ensure_ascii=False),
    "tabs and CRLF": json.dumps(BUSY, indent="\t").replace("\n", "\r\n"),
    "no hooks": '{"model": "x", "price": 1.50}',
    "empty object": "{}",
    "empty hooks": '{"hooks": {}}',
    "empty lists": '{"hooks": {"PreToolUse": [], "BeforeTool": [ ]}}',
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for variable in ("ZT_URL", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ZT_HOME", str(tmp_path / "zt's home"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def save(name, text):
    file = Path(SETTINGS[name])
    file.parent.mkdir()
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_installing_twice_and_uninstalling_gives_the_same_bytes(name, text):
    file, before = save(name, text), json.loads(text)
    assert main(["hook", "install", name]) == 0
    once = file.read_bytes()
    after = json.loads(once)
    assert after | {"hooks": 0} == before | {"hooks": 0}
    for event, entries in before.get("hooks", {}).items():
        assert after["hooks"][event][: len(entries)] == entries
    assert sum(f"zt hook {name}" in str(entries) for entries in after["hooks"].values()) >= 3
    assert main(["hook", "install", name, "--unattended"]) == 0
    assert file.read_bytes() == once
    assert main(["hook", "uninstall", name]) == 0
    assert file.read_bytes() == text.encode()


def test_geminis_comments_are_kept():
    text = '// mine {\n{\n  /* "hooks": [] */\n  "ui": {"url": "http://a"} // last\n}\n'
    file = save("gemini", text)
    assert main(["hook", "install", "gemini"]) == 0
    assert all(part in file.read_text() for part in ("// mine", "/* ", "// last", "BeforeTool"))
    assert main(["hook", "uninstall", "gemini"]) == 0
    assert file.read_text() == text


def test_changes_made_meanwhile_survive_uninstalling():
    main(["hook", "install", "codex"])
    settings = json.loads((file := Path(SETTINGS["codex"])).read_text())
    settings["hooks"]["PreToolUse"].append(OWN)
    settings["hooks"]["PostToolUse"][0]["hooks"] += OWN["hooks"]
    file.write_text(json.dumps(settings | {"later": 1}))
    main(["hook", "uninstall", "codex"])
    hooks = {"PreToolUse": [OWN], "PostToolUse": [{"hooks": OWN["hooks"]}]}
    assert json.loads(file.read_text()) == {"hooks": hooks, "later": 1}


@pytest.mark.parametrize(
    ("name", "variable", "path"),
    [
        ("claude-code", "", ".claude/settings.json"),
        ("claude-code", "CLAUDE_CONFIG_DIR", "moved/settings.json"),
        ("codex", "CODEX_HOME", "moved/hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", "moved/.gemini/settings.json"),
    ],
)
def test_a_users_file_is_made_and_removed(tmp_path, monkeypatch, capsys, name, variable, path):
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "moved"))
    assert main(["hook", "install", name, "--user"]) == 0
    assert "zt hook" in (tmp_path / path).read_text()
    assert "trust" in capsys.readouterr().out
    assert main(["hook", "uninstall", name, "--user"]) == 0
    assert not (tmp_path / path).exists()


def test_uninstalling_forgets_a_projects_options_even_if_its_file_is_gone(tmp_path):
    main(["hook", "install", "codex", "--without", "force_push"])
    Path(SETTINGS["codex"]).unlink()
    main(["hook", "uninstall", "codex"])
    assert "force_push" not in (tmp_path / "zt's home" / "hooks" / "codex.json").read_text()


def test_a_linked_file_stays_linked_and_keeps_its_mode(tmp_path):
    (real := tmp_path / "dotfile").write_text("{}")
    real.chmod(0o640)
    (link := save("codex", "")).unlink()
    link.symlink_to(real)
    main(["hook", "install", "codex"])
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert "zt hook" in real.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"a": 1 // why\n}', "no comments"),
        (b'{"a": 1,}', "comma"),
        (b"\xef\xbb\xbf{}", "byte-order mark"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b'{"hooks": {}, "hooks": {}}', "twice"),
        (b"[]", "should be an object"),
        (b'{"hooks": {"PreToolUse": {}}}', "hooks.PreToolUse should be a list"),
        (b'{"disableAllHooks": true}', "turns all hooks off"),
    ],
)
def test_a_file_that_would_not_work_is_left_alone_and_the_cause_named(capsys, text, cause):
    file = save("claude-code", text)
    assert main(["hook", "install", "claude-code"]) == 2
    assert cause in capsys.readouterr().err
    assert file.read_bytes() == text


@pytest.mark.parametrize("flags", [["--run-id", "a"], ["--wait", "9999"], ["--goal", " "]])
def test_bad_flags_install_nothing(project, flags):
    assert main(["hook", "install", "codex", *flags]) == 2
    assert not list(project.iterdir())


def test_a_hook_loads_nothing_outside_the_standard_library():
    code = "import sys; before = {*sys.modules}; import zt.__main__, zt.hooks; "
    code += "print(*{*sys.modules} - before)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"zt"}
    assert not {"argparse", "http.client", "subprocess", "zt.cli"}.intersection(loaded)
