"""The operator's seat during `zt run`: holds are put to whoever can be asked."""

import math
import os
import select
import sys
import termios
import time
from collections.abc import Callable
from datetime import datetime

from rich.text import Text

from zt.cli import output
from zt.cli.remote import Remote
from zt.errors import ZtError
from zt.jsontext import Json

POLL_S = 0.2


class HoldAsker:
    def __init__(self, remote: Remote, run_id: str, *, watched: bool) -> None:
        """A run is `watched` if someone elsewhere will hear of its holds."""
        self.remote = remote
        self.run_id = run_id
        self.console = output.console(stderr=True)
        self._watched = watched
        #: When to bring each hold up again: never, unless its link expires.
        self._again: dict[str, float] = {}
        self._link_expires = math.inf
        self._can_read = True

    def look(self, alive: Callable[[], bool]) -> None:
        """Deal with a new hold, if there is one. `alive` says whether the agent still runs."""
        try:
            for hold in self._pending():
                if self._again.get(hold["hold_id"], 0) <= time.time():
                    self._link_expires = math.inf
                    self.attend(hold, alive)
                    self._again[hold["hold_id"]] = self._link_expires
        except ZtError as error:
            # A launcher may not list holds. Anything else passes: a restart, or a decision
            # that someone else made first.
            self._can_read = error.status != 403

    def attend(self, hold: Json, alive: Callable[[], bool]) -> None:
        if sys.stdin.isatty() and _agent_owns_terminal():
            # Raw mode: a bare newline would not return the cursor.
            print(f"\r\nzt: a step is held. Decide at {self.link(hold)}\r", file=sys.stderr)
            return
        self.show(hold)
        if sys.stdin.isatty():
            self.ask(hold, alive)
        elif self._watched or hold["approve_at"]:
            self.console.print(output.text(f"Waiting for a decision on {hold['hold_id']}."))
        else:
            self.console.print(
                "Rejected: there is no terminal to ask at, and no working notify_channel."
            )
            self.decide(hold, "reject", "No one to ask.")

    def show(self, hold: Json) -> None:
        self.console.print(Text.assemble(f"\nzt: step {hold['step']} is ", output.status("held")))
        self.console.print(output.explanation(hold))

    def ask(self, hold: Json, alive: Callable[[], bool]) -> None:
        # Keys pressed before the question was shown do not answer it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        answer = None
        while answer not in ("y", "yes", "n", "no"):
            print(
                "Approve? [y]es, or [n]o and abort the run: ", end="", file=sys.stderr, flush=True
            )
            while not select.select([sys.stdin], [], [], POLL_S)[0]:
                if not alive() or hold["hold_id"] not in (h["hold_id"] for h in self._pending()):
                    print(file=sys.stderr)
                    return
            typed = os.read(sys.stdin.fileno(), 1024)
            answer = typed.decode(errors="replace").strip().lower() if typed else "no"
        self.decide(hold, "approve" if answer in ("y", "yes") else "reject")

    def decide(self, hold: Json, decision: str, note: str = "") -> None:
        self.remote.post("holds", hold["hold_id"], decision, body={"note": note})

    def link(self, hold: Json) -> str:
        link = self.remote.post("sign-in-links", body={"hold_id": hold["hold_id"]})
        self._link_expires = datetime.fromisoformat(link["expires"]).timestamp()
        return str(link["url"])

    def _pending(self) -> list[Json]:
        return list(self.remote.get("holds", run_id=self.run_id)["holds"]) if self._can_read else []


def _agent_owns_terminal() -> bool:
    """Full-screen programs switch line editing off, and would swallow an answer."""
    return not termios.tcgetattr(sys.stdin)[3] & termios.ICANON
