"""A `zt serve` with two workers, and ways to reach or kill a chosen one."""

import json
import os
import signal
from contextlib import contextmanager

from support.server import Server, eventually


class Workers(Server):
    flags = "--workers", "2"

    def logged(self, event):
        whole = self.log.rpartition("\n")[0].splitlines()
        return [json.loads(line) for line in whole if f'"event":"{event}"' in line]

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

    def kill_workers(self, *numbers):
        """Returns once they have been replaced."""
        pids = self.pids
        killed = {pids[number] for number in numbers}
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: killed.isdisjoint(self.pids))
