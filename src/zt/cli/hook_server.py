"""The server that hooks start. Standard input is its address file, which the hook has locked."""

import logging
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import zt
from zt.cli import spare_the_processor
from zt.cli.serve import tune_the_interpreter
from zt.errors import ZtError
from zt.home import Home
from zt.policy import Policy, load_policy
from zt.policy.file import Section
from zt.runtime.telemetry import log_to_stderr

_IDLE_S = 30 * 60
#: How long a session can be left and resumed, unless the policy says otherwise.
_SESSION_S = 30 * 86_400


def serve(home: Home) -> None:
    watched = Path(zt.__file__), home.path / "zt.yaml"
    began_with = list(map(_changed, watched))
    log_to_stderr(logging.WARNING)
    spare_the_processor()
    tune_the_interpreter()
    from zt.server.service import Service, Setup

    service = Service(Setup(home, _policy(home), os.environ))

    def stay(url: str) -> None:
        os.utime(0)
        os.pwrite(0, url.encode(), 0)
        for file in (home.hook_url_file.parent / "sessions").glob("*.json"):
            if (_changed(file) or 0) < time.time() - _SESSION_S:
                file.unlink(missing_ok=True)
        while (address := os.fstat(0)).st_nlink:
            if address.st_mtime < time.time() - _IDLE_S or began_with != [*map(_changed, watched)]:
                home.hook_url_file.unlink(missing_ok=True)
            else:
                time.sleep(0.5)
        service.stop()

    service.run(lambda url: threading.Thread(target=stay, args=[url], daemon=True).start())


def _changed(file: Path) -> float | None:
    """Unlike the time of modification, an installer cannot carry this one over."""
    with suppress(OSError):
        return file.stat().st_ctime
    return None


def _policy(home: Home) -> Policy:
    # The hook starts this server in zt's home, so no project's zt.yaml is read.
    policy = load_policy(None, os.environ)

    def lasting(section: Section) -> Section:
        block = section.intent_monitoring
        if "idle_timeout_s" in block.model_fields_set:
            return section
        return Section(intent_monitoring=block.model_copy(update={"idle_timeout_s": _SESSION_S}))

    agents = {name: lasting(section) for name, section in policy.agents.items()}
    return policy.model_copy(update={"policy": lasting(policy.policy), "agents": agents})


if __name__ == "__main__":
    try:
        serve(Home.from_environment(os.environ))
    except ZtError as error:
        sys.exit(f"zt: {error}")
