"""During `zt run`, each hold is put to whoever can be asked."""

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
from zt.intent import UNNAMED_AGENT
from zt.jsontext import Json

POLL_S = 0.2
_DECISIONS = {
    **dict.fromkeys(("y", "yes", "approve"), "approve"),
    **dict.fromkeys(("n", "no", "refuse"), "refuse"),
    **dict.fromkeys(("s", "stop"), "reject"),
}


class HoldAsker:
    def __init__(
        self, remote: Remote, run_id: str, *, watched: bool, unattended: bool = False
    ) -> None:
        """A run is `watched` if someone elsewhere will hear of its holds."""
        self.remote = remote
        self.run_id = run_id
        self.console = output.console(stderr=True)
        self._watched = watched
        self._at_terminal = sys.stdin.isatty() and not unattended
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
                    self.handle(hold, alive)
                    self._again[hold["hold_id"]] = self._link_expires
        except ZtError as error:
            # A launcher may not list holds. Anything else passes: a restart, or a decision
            # that someone else made first.
            self._can_read = error.status != 403

    def handle(self, hold: Json, alive: Callable[[], bool]) -> None:
        if self._at_terminal and _agent_owns_terminal():
            # Raw mode: a bare newline would not return the cursor.
            print(f"\r\nzt: a step is held. Decide at {self.link(hold)}\r", file=sys.stderr)
            return
        self.show(hold)
        if self._at_terminal:
            self.ask(hold, alive)
        elif self._watched or hold["approve_at"] or hold["refuse_at"]:
            self.console.print(output.text(f"Waiting for a decision on {hold['hold_id']}."))
        else:
            self._refuse_unasked(hold)

    def show(self, hold: Json) -> None:
        self.console.print(Text.assemble(f"\nzt: step {hold['step']} is ", output.status("held")))
        self.console.print(output.explanation(hold))

    def ask(self, hold: Json, alive: Callable[[], bool]) -> None:
        choices = _choices(hold)
        self.console.print("", output.fields(choices.items()))
        # Keys pressed before the question was shown do not answer it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        while True:
            print(f"Approve? [{', '.join(choices)}]: ", end="", file=sys.stderr, flush=True)
            while not select.select([sys.stdin], [], [], POLL_S)[0]:
                if not alive() or hold["hold_id"] not in (h["hold_id"] for h in self._pending()):
                    print(file=sys.stderr)
                    return None
            if not (typed := os.read(sys.stdin.fileno(), 4096)):
                return self._refuse_unasked(hold)
            if not (answer := _understood(typed.decode(errors="replace"))):
                continue
            try:
                self.decide(hold, answer[0], **answer[1])
                return None
            except ZtError as error:
                self.console.print(output.text(f"Not decided: {error}", "red"))

    def decide(self, hold: Json, decision: str, **body: object) -> Json:
        return self.remote.post("holds", hold["hold_id"], decision, body=body)

    def _refuse_unasked(self, hold: Json) -> None:
        if self.decide(hold, "refuse", automatic=True)["state"] == "refused":
            self.console.print("Refused, since there is no one to ask. The run goes on.")
        else:
            why = "it cannot be refused" if hold["cannot_refuse"] else "too many steps were refused"
            self.console.print(f"The run is stopped: there is no one to ask, and {why}.")

    def link(self, hold: Json) -> str:
        link = self.remote.post("sign-in-links", body={"hold_id": hold["hold_id"]})
        self._link_expires = datetime.fromisoformat(link["expires"]).timestamp()
        return str(link["url"])

    def _pending(self) -> list[Json]:
        return list(self.remote.get("holds", run_id=self.run_id)["holds"]) if self._can_read else []


def _choices(hold: Json) -> dict[str, str]:
    choices = {"y": "Approve this step"}
    if (hold["evidence"] or {}).get("grants"):
        choices["y run"] = "Approve, with the grant above for this run"
        if hold["agent_id"] != UNNAMED_AGENT:
            choices["y agent"] = "Approve, with the grant above for this agent, for 30 days"
    if not hold["cannot_refuse"]:
        choices["n"] = "Refuse and continue. `n TEXT` gives the model a note"
    return choices | {"stop": "Stop the run"}


def _understood(line: str) -> tuple[str, dict[str, str]] | None:
    """The decision and its body. "yes but …" is no approval."""
    word, _, rest = line.strip().partition(" ")
    decision, rest = _DECISIONS.get(word.lower().rstrip(",.:")), rest.strip()
    if decision != "approve":
        return (decision, {"note": rest}) if decision else None
    if rest.lower() in ("run", "agent"):
        return decision, {"remember": rest.lower()}
    return None if rest else (decision, {})


def _agent_owns_terminal() -> bool:
    """Full-screen programs switch line editing off, and would swallow an answer."""
    return not termios.tcgetattr(sys.stdin)[3] & termios.ICANON
