"""Python processes that start at once, as forks of one that has done the imports.

`PYTHON` goes where `sys.executable` would, before `-m MODULE`, `-c CODE` or `[-P] SCRIPT`. The
program is a process of its own, with the caller's variables, folder and three standard streams.
It has no controlling terminal, and inherits neither limits nor other files.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

_HERE = Path(__file__).parent
#: pytest's workers inherit the variable, and so share one parent.
_FOLDER = Path(
    os.environ.setdefault("TEST_FORKS", f"{tempfile.gettempdir()}/zt-forks-{uuid.uuid4().hex[:12]}")
)
PYTHON = [sys.executable, "-IS", str(_HERE / "stand_in.py"), str(_FOLDER / "socket")]


@contextmanager
def parent(env):
    """Without one, or where forking is unsafe, `PYTHON` starts a new interpreter."""
    if sys.platform != "linux" or _FOLDER.exists():
        yield
        return
    _FOLDER.mkdir(mode=0o700)
    with socket.create_server(str(_FOLDER / "socket"), family=socket.AF_UNIX) as listener:
        process = subprocess.Popen(
            [sys.executable, "-P", _HERE / "parent.py", str(listener.fileno())],
            env=env,
            cwd=_FOLDER,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    with process:
        yield
    shutil.rmtree(_FOLDER)


def is_first(name):
    """True once for each name in a run of the tests, whichever worker asks."""
    try:
        (_FOLDER / f"first-{quote(name, safe='', errors='replace')}").touch(exist_ok=False)
    except OSError:
        return False
    return True


class Process:
    """A running `Popen` whose id and signals are the program's own, and not its stand-in's."""

    def __init__(self, started):
        self._started = started
        link = _FOLDER / str(started.pid)
        self.pid = int(link.readlink().name) if link.is_symlink() else started.pid

    def __getattr__(self, name):
        return getattr(self._started, name)

    def send_signal(self, number):
        if self._started.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
