"""`zt hook NAME`: what a coding agent runs on each prompt, call and result.

It is a new process each time, so a call imports only light parts of the standard library.
"""

import json
import os
import signal
import sys
from pathlib import Path

from zt.errors import ZtError
from zt.hooks.agents import AGENTS, INSTALLED_FOR, TIMEOUT_S
from zt.hooks.session import Session

__all__ = ["AGENTS", "answer"]


def answer(name: str, home: str | None = None) -> int:
    """Silence lets the agent go on. So does a crash, but never exit status 2 with a message."""
    agent = AGENTS[name]
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(TIMEOUT_S - 60)
    try:
        event = json.loads(raw := sys.stdin.buffer.read())
        kind = agent.events[event["hook_event_name"]]
        session = Session(agent, _home(home), event, must_be_installed=home is not None)
        if (place := os.environ.get(INSTALLED_FOR)) and not session.claim(raw, place):
            return 0
        try:
            reply = getattr(session, f"on_{kind}")()
        except ZtError as error:
            if kind not in ("prompt", "call"):
                raise
            reply = agent.deny(kind, f"zt stopped this {kind}. {error}")
        if reply:
            print(json.dumps(reply), flush=True)
    except BaseException as error:
        # Other errors' messages can quote the input.
        cause = error if isinstance(error, ZtError | OSError) else "its input cannot be read"
        print(f"zt's hook failed: {cause} ({type(error).__name__}).", file=sys.stderr)
        return 2
    return 0


def _give_up(*_: object) -> None:
    os.write(2, b"zt's hook ran out of time.\n")
    os._exit(2)


def _home(given: str | None) -> Path:
    if given:
        return Path(given)
    from zt.home import Home

    return Home.from_environment(os.environ).path
