"""What the other tests rely on: forks that act as new processes, and a provider of their own."""

import signal
import subprocess
import sys
from pathlib import Path

import openai
import pytest
from support import forking
from support.chat import ALLOWED, ask, called
from support.forking import PYTHON
from support.server import RUNS_MET, clean_environment

REPORT = """
import atexit, os, sys
atexit.register(print, "left")
print(input(), sys.argv, os.getcwd(), sorted(os.environ.items()))
print("größe", file=sys.stderr)
sys.exit(7)
"""
WAIT = "import os, sys; print(os.getpid(), 'openai' in sys.modules, flush=True); input()"


def test_a_fork_does_what_a_new_interpreter_does(tmp_path):
    options = {"env": clean_environment(tmp_path, OWN="1"), "cwd": tmp_path, "input": b"typed\n"}
    new, fork = (
        subprocess.run([*python, "-c", REPORT, "word"], capture_output=True, **options)
        for python in ([sys.executable], PYTHON)
    )
    assert (fork.returncode, fork.stdout, fork.stderr) == (7, new.stdout, new.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="forks only there")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("variables", [{}, {"LC_ALL": "C"}], ids=["fork", "new"])
def test_a_signal_ends_the_program_itself(tmp_path, number, variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = clean_environment(tmp_path, **variables)
    with subprocess.Popen([*PYTHON, "-c", WAIT], env=env, **pipes) as started:
        assert started.stdout.readline() == f"{forking.Process(started).pid} {not variables}\n"
        started.send_signal(number)
        assert (started.stdout.read(), started.wait(30)) == ("", -number)


@pytest.mark.skipif(sys.platform != "linux", reason="forks only there")
def test_the_shared_server_is_the_true_executable_and_others_are_forks(server, start_server):
    def command(server):
        return Path(f"/proc/{server.process.pid}/cmdline").read_text()

    assert "\0-m\0zt\0serve\0" in command(server)
    # If the parent cannot load zt, or is left with a thread, every server starts slowly.
    assert "parent.py" in command(start_server())


def test_a_run_whose_test_is_over_takes_no_turn(server, provider):
    earlier = server.declare()
    provider.turn_away(RUNS_MET)
    provider.script(ALLOWED)
    with pytest.raises(openai.BadRequestError, match="test is over"):
        ask(earlier)
    assert called(ask(server.declare())) == ["post_slack_message"]
    assert len(provider.requests) == 1
