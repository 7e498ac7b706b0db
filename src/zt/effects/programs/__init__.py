"""What programs do with their arguments.

Those that print what another command will use, or that need more than a pattern, have a handler
here. All others are described in `data/programs/`, or judged by their words.
"""

import re
from collections import ChainMap

from zt.effects import action
from zt.effects.action import UNKNOWN
from zt.effects.programs import builtins, files, git, network, scripts, searches, wrappers
from zt.effects.programs.described import run_described
from zt.effects.programs.invocation import Invocation
from zt.effects.vocabulary import by_program

HANDLERS = by_program(
    ChainMap(*(module.HANDLERS for module in (builtins, files, git, network, searches, wrappers)))
)
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
_VERSION = re.compile(r"(?<=^python)[\d.]+$|(?<=^pypy)[\d.]+$")


def run_program(run: Invocation) -> str:
    """Note what it does, and return what it prints as far as that is known."""
    run.footprint.spend(len(run.arguments) + 1)
    handler = HANDLERS.get(_VERSION.sub("", run.name))
    if run.program.rpartition("/")[0] not in _SYSTEM_FOLDERS:
        # It may be anything, whatever it is called.
        run.footprint.add(action.RUN_COMMAND, run.program)
        scripts.run_file(run, run.program, run.arguments)
        if not handler:
            with run.reading(run.program):
                return run_described(run) or UNKNOWN
    output = (handler or run_described)(run)
    return UNKNOWN if output is None else output
