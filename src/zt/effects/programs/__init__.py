"""What well-known programs do with their arguments. Any other one is `run_command`."""

import re

from zt.effects import action
from zt.effects.action import UNKNOWN
from zt.effects.programs import builtins, databases, files, git, network, services, wrappers
from zt.effects.programs.invocation import Invocation

_HANDLERS = {
    name: handler
    for module in (builtins, databases, files, git, network, services, wrappers)
    for name, handler in module.HANDLERS.items()
}
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
_VERSION = re.compile(r"(?<=^python)[\d.]+$|(?<=^pypy)[\d.]+$|(?<=^mkfs)\..*")


def run_program(run: Invocation) -> str:
    """Note what it does, and return what it prints as far as that is known."""
    run.footprint.spend(len(run.arguments) + 1)
    if run.program.rpartition("/")[0] not in _SYSTEM_FOLDERS:
        # It may be anything, whatever it is called.
        run.has(action.RUN_COMMAND)
        wrappers.run_file(run, run.program)
    handler = _HANDLERS.get(_VERSION.sub("", run.name), Invocation.opaque)
    output = handler(run)
    return UNKNOWN if output is None else output
