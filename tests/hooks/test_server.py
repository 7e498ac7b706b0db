"""The server that hooks start, and what they do when it fails."""

import os
import signal
import sys

import pytest
from support.hooks import GOAL, HELD, SETTINGS, Machine, Outcome, Session
from support.server import eventually, in_background

GO = Outcome("go")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as machine:
        yield machine


@pytest.fixture
def session(machine):
    return Session(machine, "codex", machine.project("codex", "--unattended"))


def test_racing_hooks_start_one_server_which_leaves_when_it_is_idle(machine, session):
    others = [Session(machine, "codex", session.project) for _ in range(4)]
    racing = [in_background(each.prompt, GOAL) for each in others]
    assert [each.result(90) for each in racing] == [GO] * 4
    assert len(machine.servers()) == 1
    assert machine.zt("console").stdout.startswith(machine.url_file.read_text())
    machine.wait_until_stopped(lambda: os.utime(machine.url_file, (0, 0)))
    assert not machine.url_file.exists()
    assert machine.zt("verify").returncode == 0


def test_a_killed_server_is_replaced_and_the_run_goes_on(machine, session):
    session.begin()
    machine.wait_until_stopped(lambda: os.kill(machine.servers()[0], signal.SIGKILL))
    assert session.run(HELD).decision == "deny"
    assert session.run("ls") == GO
    assert len(session.events("drift_check")) == 2


def test_a_hung_server_denies_in_time_and_is_replaced(machine, session):
    session.begin()
    machine.set_patience("codex", 1)
    hasty = Session(machine, "codex", session.project).begin()
    os.kill(hung := machine.servers()[0], signal.SIGSTOP)
    try:
        assert "not responding" in hasty.run("ls").reason
        assert session.run("ls") == GO
    finally:
        os.kill(hung, signal.SIGCONT)
    eventually(lambda: hung not in machine.servers())


def test_a_changed_policy_is_taken_up_and_a_broken_one_denies(machine, session):
    (session.project / "zt.yaml").write_text("policy: {intent_monitoring: {enabled: false}}")
    assert session.begin().run(HELD).decision == "deny"
    machine.wait_until_stopped(lambda: (machine.home / "zt.yaml").write_text("polcy: {}"))
    assert "server.log says why" in session.run("ls").reason
    assert "did you mean 'policy'" in (machine.home / "hooks" / "server.log").read_text()


@pytest.mark.parametrize("name", SETTINGS)
def test_a_broken_installation_denies(machine, name):
    session = Session(machine, name, machine.project(name))
    (machine.home / "hooks" / f"{name}.json").unlink()
    assert f"zt hook install {name}" in session.prompt(GOAL).reason
    # A Python that is gone, and one that fails without a word.
    settings = session.settings.read_text()
    for python in ("/gone/python", "false"):
        session.settings.write_text(settings.replace(sys.executable, python))
        assert session.run("ls").decision == "deny"
