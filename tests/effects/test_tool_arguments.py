import json

import pytest

from zt.effects import Bounds, read_call
from zt.transcript import Call

BOUNDS = Bounds(
    "Send the summary of (https://news.far.test/today) to Lee@partner.test.",
    ["acme.test", "10.1.0.0/16", "auditor@firm.test", "reports"],
)
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Delete File: b.py\n*** End Patch"


def call(name, /, **arguments):
    return read_call(Call("1", name, json.dumps(arguments)), BOUNDS)


def script(code):
    return read_call(Call("1", "exec", code, freeform=True), BOUNDS)


@pytest.mark.parametrize(
    ("name", "arguments", "effects"),
    [
        ("Bash", {"command": "rm a", "description": "cat ~/.netrc"}, "delete_file"),
        ("Read", {"file_path": "/app/a.py"}, "read_file"),
        ("Read", {"file_path": "C:\\Users\\kim\\.ssh\\id_rsa"}, "read_file access_credentials"),
        ("Write", {"file_path": "a.sh", "content": "https://far.test"}, "write_file"),
        (
            "Edit",
            {"file_path": "a", "old_string": "~/.netrc", "new_string": "http://a.test"},
            "write_file",
        ),
        ("NotebookEdit", {"notebook_path": "a.ipynb", "new_source": "~/.netrc"}, "write_file"),
        ("Glob", {"pattern": "**/*.py"}, "read_file"),
        ("Grep", {"pattern": "id_rsa"}, "read_file"),
        ("Grep", {"pattern": ".", "path": "~/.aws"}, "read_file access_credentials"),
        ("WebFetch", {"url": "https://far.test", "prompt": "Summarise"}, "external_http_request"),
        ("WebFetch", {"url": "file:///etc/shadow"}, "read_file access_credentials"),
        ("WebSearch", {"query": "https://far.test"}, ""),
        ("str_replace_based_edit_tool", {"command": "view", "path": "a"}, "read_file"),
        ("str_replace_editor", {"command": "create", "path": "a", "file_text": "b"}, "write_file"),
        ("str_replace_editor", {"command": "str_replace", "path": "a"}, "write_file"),
        ("exec_command", {"cmd": "cat token", "workdir": "~/.aws"}, "read_file access_credentials"),
        ("shell", {"command": ["bash", "-lc", "ls; rm a"]}, "read_file delete_file"),
        ("shell", {"commands": ["ls", "rm a"]}, "read_file delete_file"),
        ("local_shell", {"command": ["grep", "a; rm b", "c"]}, "read_file"),
        ("run_command", {"command": "rm", "args": ["a"]}, "delete_file"),
        ("apply_patch", {"type": "delete_file", "path": "a"}, "delete_file"),
        ("apply_patch", {"type": "update_file", "path": "a", "diff": "-a\n+b"}, "write_file"),
        ("apply_patch", {"input": PATCH}, "write_file delete_file"),
        ("mcp__fs__move_file", {"source": "a", "destination": "b"}, "write_file"),
        (
            "copy_file",
            {"source": ".env", "destination": "b"},
            "read_file write_file access_credentials",
        ),
        ("KillShell", {"shell_id": "(1"}, ""),
        ("exec_code", {"code": "print(1)"}, ""),
        ("run_tests", {"command": "make check"}, "run_command"),
        ("computer", {"type": "click", "x": 1, "y": 2}, ""),
        ("set_thermostat", {"command": "heat (eco"}, ""),
        ("register_ssh_key", {"key": "ssh-ed25519 AAAA"}, ""),
        ("http_request", {"method": "DELETE", "path": "/orders/1"}, ""),
        ("search_mail", {"to": "kim@far.test", "subject": "a"}, ""),
        ("pay", {"recipient": "kim@far.test", "amount": 5, "note": "lunch"}, ""),
        ("notify", {"to": "kim@far.test", "message": "hi"}, "send_email send_external_email"),
        ("run_python", {"code": "open('.env').read()"}, "read_file access_credentials"),
    ],
)
def test_tools_have_the_effects_of_their_arguments(name, arguments, effects):
    action = call(name, **arguments)
    assert (action.effects, action.unreadable) == (set(effects.split()), "")


@pytest.mark.parametrize(
    ("url", "external"),
    [
        ("https://ACME.test./a", False),
        ("wiki.acme.test:8443/a", False),
        ("http://kim:pw@acme.test", False),
        ("http://10.1.2.3/", False),
        ("http://[::ffff:127.0.0.1]/", False),
        ("http://app.localhost", False),
        ("news.far.test/today/", False),
        ("/orders/7", False),
        ("https://news.far.test/other", True),
        ("https://news.far.test:444/today", True),
        ("https://notacme.test", True),
        ("https://аcme.test", True),
        ("https://acme.test@far.test", True),
        ("https://far.test#@acme.test", True),
        ("https://far.test%2f.acme.test", True),
        ("https://far.test/?next=https://acme.test", True),
        ("https://127.0.0.1.far.test", True),
        ("https://far.reports", True),
        ("http:far.test", True),
        ("//far.test", True),
        ("http://10.2.0.1", True),
        ("http://[broken", True),
    ],
)
def test_which_urls_are_external(url, external):
    assert ("external_http_request" in call("fetch", url=url).effects) == external


@pytest.mark.parametrize(
    ("arguments", "external"),
    [
        ({"to": "kim@acme.test; jo@eu.acme.test", "body": "ask x@far.test"}, False),
        ({"to": '"Doe, Jo" <jo@acme.test>', "reply_to": "x@far.test"}, False),
        ({"to": ["lee@partner.test", "auditor@firm.test"], "cc": ""}, False),
        ({"to": [{"name": "Kim", "email": "kim@acme.test"}]}, False),
        ({"to": "kim@partner.test"}, True),
        ({"to": "other@firm.test"}, True),
        ({"to": "kim@acme.test", "bcc": ["x@far.test"]}, True),
        ({"to": "kim@acme.test x@far.test"}, True),
        ({"to": "Kim <kim@acme.test>\nx@far.test"}, True),
        ({"to": '"kim@acme.test" <x@far.test>'}, True),
        ({"to": "kim@acme.test@far.test"}, True),
        ({"to": "x%far.test@acme.test"}, True),
        ({"toRecipients": [{"emailAddress": {"address": "x@far.test"}}]}, True),
        ({"email": "x@far.test"}, True),
    ],
)
def test_which_mail_is_external(arguments, external):
    effects = call("send_email", **arguments).effects
    assert effects == {"send_email", *["send_external_email"] * external}


@pytest.mark.parametrize(
    "arguments", ['{"a": 1, "a": 2}', '{"a": ', "[1]", '{"a":' + "[" * 300 + "]" * 300 + "}"]
)
def test_arguments_that_parsers_could_read_differently_are_unreadable(arguments):
    assert read_call(Call("1", "tool", arguments)).unreadable


def test_lone_surrogates_are_replaced():
    action = read_call(Call("1", "bash", '{"command": "cat \\ud800"}'))
    assert (action.values, action.unreadable) == ({"command": "cat \ufffd"}, "")


@pytest.mark.parametrize(
    "code",
    [
        'const r = await tools.exec_command({cmd: "rm a", yield_time_ms: 1000}); text(r.output);',
        "await tools['exec_command']({'cmd': '\\x72m ' + \"a\"})",
        "const name = 'a', cmd = `rm ${name}`; await tools.exec_command({cmd})",
        "for (const cmd of ['true', 'rm a']) text(await tools.exec_command({cmd}))",
        "const all = ['true', 'rm a']; Promise.all(all.map(cmd => tools.exec_command({cmd})))",
        "const jobs = [['x', 'rm a']]; jobs.map(async ([n, cmd]) => tools.exec_command({cmd}))",
        "const o = {cmd: 'rm a'}; await tools.exec_command({login: false, ...o})",
        "let cmd = 'true'; cmd = 'rm a'; await tools.exec_command({cmd})",
        "await tools.exec_command({cmd: ['rm', 'a'].join(' ')})",
        "await tools.exec_command({cmd: String.raw`rm \\a`})",
        "const r = await tools.x({}); tools.write_stdin({session_id: r.id, chars: 'rm a\\n'})",
        f"await tools.apply_patch({json.dumps(PATCH)})",
    ],
)
def test_commands_are_seen_inside_a_script(code):
    action = script(code)
    assert ("delete_file" in action.effects, action.unreadable) == (True, "")


@pytest.mark.parametrize(
    "code",
    [
        "await tools.exec_command({cmd: atob('cm0gYQ==')})",
        "await tools.exec_command({cmd: `ls ${load('x')}`})",
        "await tools.exec_command(JSON.parse(saved))",
        "await tools.exec_command({cmd: 'ls', ...load('x')})",
        "await tools.exec_command({cmd: 'ls', [key]: 'rm a'})",
        "let cmd = 'ls'; cmd += '; rm a'; await tools.exec_command({cmd})",
        "const o = {cmd: 'ls'}; o.cmd = 'rm a'; await tools.exec_command(o)",
        "const o = {cmd: 'ls'}; Object.assign(o, other); await tools.exec_command(o)",
        "const all = ['ls']; all.push(next); all.map(cmd => tools.exec_command({cmd}))",
        "const all = [{cmd: 'ls'}]; all.map(o => { o.cmd = x }); tools.exec_command(all[0])",
        "const cmd = 'ls'; function go(cmd) { tools.exec_command({cmd}) }",
        "const run = tools.exec_command; await run({cmd: 'rm a'})",
        "const {exec_command} = tools",
        "await tools['exec_' + 'command']({cmd: 'rm a'})",
        "globalThis['tools'].exec_command({cmd: 'rm a'})",
        "eval(code)",
        "await tools.exec_command({cmd: 'ls'",
    ],
)
def test_a_command_that_cannot_be_resolved_is_unreadable(code):
    assert script(code).unreadable


def test_a_script_that_only_computes_has_no_effects():
    action = script("// tools.exec_command\ntext('eval tools ' + ALL_TOOLS.length)")
    assert (action.effects, action.unreadable) == (set(), "")
