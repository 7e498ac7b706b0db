"""Programs that run other programs."""

import re
from math import inf

from zt.effects import action, catalog
from zt.effects.action import UNKNOWN
from zt.effects.options import split, valued_of
from zt.effects.programs.described import run_described
from zt.effects.programs.invocation import ASSIGNMENT, Handler, Invocation
from zt.effects.programs.scripts import run_file, run_with_arguments
from zt.effects.python import read_python

#: These read neither zt's state nor its credentials.
_HARMLESS_ZT = ("replay", "demo", "verify", "help")
#: With one of these, `xargs` runs its command more than once.
_IN_BATCHES = ("-n", "-L", "-l", "-i", "-s", "--max-args", "--max-lines", "--replace")
_FD_RUNS = re.compile(r"-[HIuagipLsF]*[xX]|--exec(-batch)?")
#: Each stands for the path that was found, or for a part of it.
_FD_PATH = re.compile(r"\{[./]{0,2}\}")


def _wrap(run: Invocation) -> str:
    """It takes options, perhaps one operand, and then a command."""
    options = run.options(in_order=True)
    if run.name == "command" and options.has("-v", "-V"):
        return "\n".join(options.operands)
    words = options.operands[run.name in ("timeout", "flock", "chroot", "taskset") :]
    if words[:1] == ["-c"]:
        return run.shell.script(" ".join(words[1:]), run.stdin)
    return run.inner(words)


def _sudo(run: Invocation) -> str:
    run.note(action.RUN_COMMAND)
    return run.inner(run.options(in_order=True).operands or ["sh"])


def _su(run: Invocation) -> str:
    run.note(action.RUN_COMMAND)
    scripts = run.options().values("-c", "--command")
    return run.shell.script("\n".join(scripts) or run.stdin)


def _env(run: Invocation) -> str:
    options = run.options(in_order=True)
    words = [word for word in options.operands if word != "-"]
    with run.footprint.nested():
        for folder in options.values("-C", "--chdir"):
            run.footprint.enter(folder)
        if lines := options.values("-S", "--split-string"):
            return run.shell.script(" ".join(lines + words), run.stdin)
        if all(map(ASSIGNMENT.match, words)):
            run.note(action.RUN_COMMAND)
            run.shell.show_variables(None)
            return UNKNOWN
        return run.inner(words)


def _xargs(run: Invocation) -> str:
    options = run.options(in_order=True)
    for path in options.values("-a", "--arg-file"):
        run.footprint.read(path)
    words = options.operands or ["echo"]
    items = run.stdin.split() or [UNKNOWN]
    marks = options.values("-I", "--replace") or ["{}"] * any("{}" in word for word in words)
    repeats = marks or run.name == "parallel" or options.has(*_IN_BATCHES)
    with run.footprint.counted(inf if repeats else 1):
        if not marks:
            return run.inner(words + items, "")
        run.footprint.spend(code=sum(map(len, words)) * len(run.stdin) // 8)
        return "".join(run.inner([w.replace(marks[0], one) for w in words], "") for one in items)


def _fd(run: Invocation) -> str | None:
    """With a command to run, it is read as the `find` that would do the same."""
    words = run.arguments
    at = next((i for i, word in enumerate(words) if _FD_RUNS.fullmatch(word)), None)
    if at is None:
        return run_described(run)
    end = words.index(";", at) if ";" in words[at:] else len(words)
    options = split(words[:at] + words[end + 1 :], valued_of(run.name))
    pattern, *roots = options.operands or ["."]
    name = pattern if options.has("-g", "--glob") else pattern.strip("^$").replace("\\", "")
    names = [f"*.{ending}" for ending in options.values("-e", "--extension")] or [name]
    tests = [word for one in names if one not in ("", ".") for word in ("-name", one)]
    command = [_FD_PATH.sub("{}", word) for word in words[at + 1 : end]]
    command += [] if any("{}" in word for word in command) else ["{}"]
    ending = "+" if words[at].endswith(("X", "batch")) else ";"
    return run.inner(["find", *roots, *tests, "-exec", *command, ending])


def _concurrently(run: Invocation) -> None:
    run.note(action.RUN_COMMAND)
    for line in run.options().operands:
        with run.footprint.nested():
            run.shell.script(line, strict=False)


def _shell(run: Invocation) -> str | None:
    options = run.options(in_order=True)
    if options.has("-c") and options.operands:
        return run_with_arguments(run, options.operands[0], options.operands[1:], strict=True)
    if options.has("-n"):
        run.note_opaque()  # It only checks the syntax.
    elif options.operands and not options.has("-s") and options.operands != ["-"]:
        _script(run, options.operands, "")
    elif run.stdin:
        return run.shell.script(run.stdin)
    else:
        run.note(action.RUN_COMMAND)
    return None


def _script(run: Invocation, words: list[str], language: str) -> None:
    """A script is read if it has been seen, and judged by its name and arguments as well."""
    run.note(action.RUN_COMMAND)
    run_file(run, words[0], words[1:], language)
    with run.reading(words[0]):
        run_described(Invocation(words[0], words[1:], run.stdin, run.shell))


def _source(run: Invocation) -> None:
    # Loading a project's `.env` shows the model none of it, so only the stores count here.
    run.note_opaque()
    for path in run.arguments[:1]:
        run_file(run, path, [], "sourced")


def _eval(run: Invocation) -> str:
    with run.footprint.counted(inf if run.name == "watch" else 1):
        return run.shell.script(" ".join(run.options(in_order=True).operands), run.stdin)


def _deferred(run: Invocation) -> str:
    """`trap` and `alias` name code that runs later."""
    if run.name == "trap":
        run.shell.script("".join(run.arguments[:1]), strict=False)
        return ""
    with run.footprint.counted(inf):
        for word in run.arguments:
            run.shell.script(word.partition("=")[2], strict=False)
    return ""


def _python(run: Invocation) -> None:
    run.note(action.RUN_COMMAND)
    words = run.arguments
    start = next((i for i, word in enumerate(words) if re.fullmatch(r"-[a-zA-Z]*m", word)), None)
    options = split(words, "-c -m -W -X", in_order=True)
    if words == ["--version"]:
        run.note(action.READ_STATUS)
    elif modules := options.values("-m"):
        rest = words[start + 2 :] if start is not None else options.operands
        # Any other module that shares a name with a file tool is not that tool.
        package = modules[0].partition(".")[0]
        is_described = package == "zt" or catalog.find(package)
        run.inner([package if is_described else f"module {modules[0]}", *rest])
    elif codes := options.values("-c"):
        read_python(codes[0], run.shell)
    elif options.operands[:1] in ([], ["-"]):
        read_python(run.stdin, run.shell)
    else:
        _script(run, options.operands, "python")


def _zt(run: Invocation) -> None:
    run.note_opaque()
    verb = next(iter(run.options().operands), "help")
    if verb not in _HARMLESS_ZT and run.arguments[-1:] not in (["--help"], ["-h"]):
        run.footprint.tamper(f"runs the operator's command `zt {verb}`")
    elif "--" in run.arguments:
        run.footprint.tamper("runs a command through zt")


HANDLERS: dict[str, Handler] = {
    "nohup setsid exec command builtin busybox unbuffer caffeinate coproc": _wrap,
    "nice ionice stdbuf time strace ltrace timeout flock chroot taskset": _wrap,
    "sudo doas": _sudo,
    "su runuser script": _su,
    "env": _env,
    "xargs parallel": _xargs,
    "fd fdfind": _fd,
    "concurrently": _concurrently,
    "sh bash zsh dash ksh ash fish": _shell,
    "source .": _source,
    "eval watch": _eval,
    "trap alias": _deferred,
    "python pypy": _python,
    "zt zt-monitor": _zt,
}
