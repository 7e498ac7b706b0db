"""A `zt serve` with two workers, and ways to reach or kill a chosen one."""

import json
import os
import signal
from collections import defaultdict
from contextlib import contextmanager, suppress
from threading import Lock

from support.server import Server, eventually


class Workers(Server):
    flags = "--workers", "2"

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._logged, self._read, self._reading = defaultdict(list), 0, Lock()
        # For the workers' own folder, which a kill of every process leaves behind.
        self.env.setdefault("TMPDIR", str(self.folder))

    def logged(self, event):
        with self._reading, (self.folder / "server.log").open("rb") as log:
            log.seek(self._read)
            for line in log.read().split(b"\n")[:-1]:
                self._read += len(line) + 1
                self._logged[(fields := json.loads(line))["event"]].append(fields)
            return list(self._logged[event])

    @property
    def pids(self):
        latest = {line["worker"]: line["pid"] for line in self.logged("worker_ready")}
        return [latest[0], latest[1]]

    @contextmanager
    def only(self, number):
        """New connections go to this worker, since the other is paused."""
        os.kill(other := self.pids[1 - number], signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(other, signal.SIGCONT)

    def kill_all(self):
        for pid in (self.process.pid, *self.pids):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        # The pipe ends when the last process that has it does.
        self.process.stdout.read()
        self.kill()

    def kill_workers(self, *numbers):
        """Returns once they have been replaced."""
        pids = self.pids
        killed = {pids[number] for number in numbers}
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: killed.isdisjoint(self.pids))
