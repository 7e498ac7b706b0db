"""A PostgreSQL cluster of the tests' own, on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
from support.server import free_port


def find_programs():
    """Debian keeps the server's programs off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).parent for path in found if path), None)


class Postgres:
    def __init__(self, programs):
        self._programs = programs
        self._numbers = count()
        self._port = free_port()
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="zt-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=zt", "--encoding=UTF8")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        # Syncs guard only against the machine's failure, and at a stop they take many seconds.
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self._folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    @contextmanager
    def frozen(self):
        """Its processes stay and keep their connections, and do nothing."""
        first = int((self._folder / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(first, signal.SIGSTOP)
        children = list(map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split()))
        try:
            for child in children:
                os.kill(child, signal.SIGSTOP)
            yield
        finally:
            for process in (*children, first):
                os.kill(process, signal.SIGCONT)

    def create(self, like=None):
        """The URL of a new database: empty, or a copy of the one at `like`."""
        name, template = f"zt{next(self._numbers)}", (like or "template1").rpartition("/")[2]
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://zt@127.0.0.1:{self._port}/{name}"

    def _run(self, program, *args):
        command = [self._programs / program, "-D", self._folder / "data", *args]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, capture_output=True)
