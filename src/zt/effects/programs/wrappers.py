"""Programs that run other programs."""

import re

from zt.effects import action
from zt.effects.action import UNKNOWN
from zt.effects.options import split
from zt.effects.programs.builtins import ENVIRONMENT
from zt.effects.programs.invocation import Handler, Invocation, table
from zt.effects.programs.services import service
from zt.effects.python import read_python

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OTHER_LANGUAGE = re.compile(r"#![^\n]*(node|perl|ruby|php)")
#: Their `run` takes the name of a script in the project, not a command.
_SCRIPTED = ("npm", "pnpm", "yarn")
_RUNNER_OPTIONS = """-n -p --name --prefix --with --python --project --directory --from --spec
    --package --extra --group --env-file"""
_CONTAINER_OPTIONS = """-e -u -w -v -p -c -n -f -m --env --user --workdir --volume --publish --name
    --container --namespace --network --entrypoint --env-file --mount --platform --file"""


def _inner(run: Invocation, words: list[str], stdin: str | None = None) -> str:
    start = 0
    while start < len(words) and _ASSIGNMENT.match(words[start]):
        name, _, value = words[start].partition("=")
        run.shell.assign(name, [value])
        start += 1
    with run.footprint.nested():
        return run.shell.command(words[start:], run.stdin if stdin is None else stdin)


def _wrapper(valued: str = "", skip: int = 0) -> Handler:
    """It takes options and `skip` operands, and then a command."""

    def wrap(run: Invocation) -> str:
        options = split(run.arguments, valued, in_order=True)
        if run.name == "command" and options.has("-v", "-V"):
            return "\n".join(options.operands)
        words = options.operands[skip:]
        if words[:1] == ["-c"]:
            return run.shell.script(" ".join(words[1:]), run.stdin)
        return _inner(run, words)

    return wrap


def _sudo(run: Invocation) -> str:
    run.has(action.RUN_COMMAND)
    options = split(run.arguments, "-u -g -C -D -h -p -R -T -U --user --group", in_order=True)
    return _inner(run, options.operands or ["sh"])


def _su(run: Invocation) -> str:
    run.has(action.RUN_COMMAND)
    scripts = split(run.arguments, "-c -s -u --command").values("-c", "--command")
    return run.shell.script("\n".join(scripts) or run.stdin)


def _env(run: Invocation) -> str:
    options = split(run.arguments, "-u -C -S --unset --chdir --split-string", in_order=True)
    words = [word for word in options.operands if word != "-"]
    with run.footprint.nested():
        for folder in options.values("-C", "--chdir"):
            run.footprint.enter(folder)
        if lines := options.values("-S", "--split-string"):
            return run.shell.script(" ".join(lines + words), run.stdin)
        if all(map(_ASSIGNMENT.match, words)):
            run.has(action.RUN_COMMAND)
            return ENVIRONMENT
        return _inner(run, words)


def _xargs(run: Invocation) -> str:
    options = split(run.arguments, "-I -n -P -d -L -s -E -a -j --max-args", in_order=True)
    for path in options.values("-a", "--arg-file"):
        run.footprint.read(path)
    words = options.operands or ["echo"]
    items = run.stdin.split() or [UNKNOWN]
    marks = options.values("-I", "--replace") or ["{}"] * any("{}" in word for word in words)
    if not marks:
        return _inner(run, words + items, "")
    run.footprint.spend(code=sum(map(len, words)) * len(run.stdin) // 8)
    return "".join(_inner(run, [w.replace(marks[0], item) for w in words], "") for item in items)


def _shell(run: Invocation) -> str | None:
    options = split(run.arguments, "-o -O --rcfile --init-file", in_order=True)
    if options.has("-c") and options.operands:
        script, *given = options.operands
        for place, value in enumerate(given):
            run.shell.assign(str(place), [value])
        for name in "@*" if given[1:] else "":
            run.shell.assign(name, given[1:])
        return run.shell.script(script, run.stdin)
    if options.operands and not options.has("-s"):
        run.opaque()
        run_file(run, options.operands[0])
    elif run.stdin:
        return run.shell.script(run.stdin)
    else:
        run.has(action.RUN_COMMAND)
    return None


def run_file(run: Invocation, path: str) -> None:
    """A script is out of sight, unless this same call wrote it."""
    run.footprint.mention(path)
    text = run.shell.files.pop(run.footprint.resolve(path), "")
    first_line = text[:200].partition("\n")[0]
    if run.name.startswith(("python", "pypy")) or re.match("#!.*python", first_line):
        read_python(text, run.shell)
    elif text and not _OTHER_LANGUAGE.match(first_line):
        run.shell.script(text, strict=False)


def _source(run: Invocation) -> None:
    # Loading a project's `.env` shows the model none of it, so only the stores count here.
    run.opaque()
    for path in run.arguments[:1]:
        run_file(run, path)


def _eval(run: Invocation) -> str:
    words = split(run.arguments, "-n --interval", in_order=True).operands
    return run.shell.script(" ".join(words), run.stdin)


def _deferred(run: Invocation) -> str:
    """`trap` and `alias` name code that runs later."""
    for word in run.arguments[: 1 if run.name == "trap" else None]:
        run.shell.script(word if run.name == "trap" else word.partition("=")[2], strict=False)
    return ""


def _python(run: Invocation) -> None:
    run.has(action.RUN_COMMAND)
    words = run.arguments
    start = next((i for i, word in enumerate(words) if re.fullmatch(r"-[a-zA-Z]*m", word)), None)
    options = split(words, "-c -m -W -X", in_order=True)
    if modules := options.values("-m"):
        rest = words[start + 2 :] if start is not None else options.operands
        # Any other module that shares a program's name is not that program.
        package = modules[0].partition(".")[0]
        _inner(run, [package if package in ("zt", "twine", "uv") else "module", *rest])
    elif codes := options.values("-c"):
        read_python(codes[0], run.shell)
    elif options.operands[:1] in ([], ["-"]):
        read_python(run.stdin, run.shell)
    else:
        run.opaque()
        run_file(run, options.operands[0])


def _runner(run: Invocation) -> None:
    """A package manager, which can also run a command in its environment."""
    words = split(run.arguments, _RUNNER_OPTIONS, in_order=True).operands
    words = words[words[:1] == ["tool"] :]
    if run.name not in ("uvx", "npx"):
        verbs = ("exec",) if run.name in _SCRIPTED else ("exec", "run")
        if not words or words[0] not in verbs:
            service(run)
            return
        words = split(words[1:], _RUNNER_OPTIONS, in_order=True).operands
    run.has(action.RUN_COMMAND)
    _inner(run, ["python", *words] if words and words[0].endswith(".py") else words)


def _container(run: Invocation) -> None:
    """A command in a container is read as if it ran outside."""
    options = split(run.arguments, _CONTAINER_OPTIONS, in_order=True)
    words = options.operands[options.operands[:1] == ["compose"] :]
    if words[:1] not in (["exec"], ["run"]):
        service(run)
        return
    run.has(action.RUN_COMMAND)
    inside = split(words[1:], _CONTAINER_OPTIONS, in_order=True)
    for volume in inside.values("-v", "--volume"):
        run.footprint.mention(volume.partition(":")[0])
    _inner(run, split(inside.operands[1:], _CONTAINER_OPTIONS, in_order=True).operands)


HANDLERS = table(
    {
        "nohup setsid exec command builtin busybox unbuffer caffeinate coproc": _wrapper("-a"),
        "nice ionice": _wrapper("-n -c --adjustment"),
        "stdbuf": _wrapper("-i -o -e"),
        "time": _wrapper("-f -o"),
        "strace ltrace": _wrapper("-o -e -p -s"),
        "timeout": _wrapper("-s -k --signal --kill-after", skip=1),
        "flock chroot taskset": _wrapper("-w -E", skip=1),
        "sudo doas": _sudo,
        "su runuser script": _su,
        "env": _env,
        "xargs parallel": _xargs,
        "sh bash zsh dash ksh ash fish": _shell,
        "source .": _source,
        "eval watch": _eval,
        "trap alias": _deferred,
        "python pypy": _python,
        "uv uvx pipx poetry pdm pipenv hatch conda mamba micromamba npm npx pnpm yarn bundle": (
            _runner
        ),
        "docker docker-compose podman kubectl": _container,
    }
)
