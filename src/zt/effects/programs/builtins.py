"""Commands that only print, or that change the shell's own state."""

import re

from zt.effects import action, paths
from zt.effects.action import UNKNOWN
from zt.effects.expansion import unescape
from zt.effects.programs.invocation import Handler, Invocation

_FORMAT = re.compile(r"%[-\d.]{0,9}[sbdq]")


def _echo(run: Invocation) -> str:
    run.shell.show_variables(run.shell.inherited())
    words = run.arguments
    if words and re.fullmatch(r"-[neE]+", words[0]):
        text = " ".join(words[1:])
        return (unescape(text) if "e" in words[0] else text) + "\n" * ("n" not in words[0])
    return " ".join(words) + "\n"


def _printf(run: Invocation) -> str:
    run.shell.show_variables(run.shell.inherited())
    options = run.options(in_order=True)
    layout, *values = options.operands or [""]
    rest = iter(values)
    text = "\n".join([_FORMAT.sub(lambda _: next(rest, ""), unescape(layout)), *rest])
    for name in options.values("-v"):
        run.shell.assign(name, [text])
    return text


def _printenv(run: Invocation) -> str | None:
    run.note(action.RUN_COMMAND)
    names = run.options().operands
    run.shell.show_variables(names or None)
    return run.footprint.bounds.variables.get(names[0]) if names else None


def _set(run: Invocation) -> str:
    if not run.arguments:
        run.shell.show_variables(None)
    return ""


def _cd(run: Invocation) -> str:
    folder = next(iter(run.options().operands), "~")
    goes_back = folder == "-" or run.name == "popd"
    run.footprint.enter(run.footprint.previous_folder if goes_back else folder)
    # Many agents keep one shell, where the next call would need no more than a bare file name.
    if paths.is_credential_store(run.footprint.folder):
        run.note(action.ACCESS_CREDENTIALS)
    return ""


def _read(run: Invocation) -> str:
    lines = run.stdin.splitlines()[:256] or [UNKNOWN]
    for name in run.options().operands:
        run.shell.assign(name, lines)
    return ""


def _temporary(run: Invocation) -> str:
    run.note(action.WRITE_FILE)
    return f"/tmp/{UNKNOWN}"


def _folder_of(run: Invocation) -> str:
    return "".join(run.arguments[-1:]).rpartition("/")[0] or "."


HANDLERS: dict[str, Handler] = {
    "echo": _echo,
    "printf": _printf,
    "printenv": _printenv,
    "cd pushd popd": _cd,
    "read": _read,
    "set": _set,
    "mktemp": _temporary,
    "pwd": lambda run: run.footprint.folder or ".",
    "dirname": _folder_of,
    "realpath readlink which": lambda run: "\n".join(run.options().operands),
    "true false : exit return break continue shift sleep wait test [": lambda _: "",
    "basename seq expr tr whoami uname id nproc type": lambda _: None,
}
