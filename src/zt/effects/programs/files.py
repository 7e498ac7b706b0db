"""Programs that read, write and delete files."""

import base64
import re
from collections.abc import Callable
from functools import partial
from math import inf

from zt.effects import action, paths
from zt.effects.action import UNKNOWN
from zt.effects.asking import Deed
from zt.effects.patches import read_patch
from zt.effects.programs.invocation import Handler, Invocation

#: Lets everyone write, or makes a program run as its owner.
_OPEN_MODE = re.compile(r"0?\d\d[2367]|[2467]\d{3}|[ug]*[ao][ugo]*[+=][rx]*w[rx]*|[ugoa]*\+[rwx]*s")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


def _each(effect: Callable[[str], None], files: list[str]) -> None:
    for path in files:
        effect(path)


def _read(run: Invocation) -> str | None:
    options = run.options()
    _each(run.footprint.read, options.operands)
    if run.name == "sort":
        _each(run.footprint.write, options.values("-o", "--output"))
    if options.has("--compress-program"):
        run.note(action.RUN_COMMAND)
    # What is left of a list of paths after `head` or `sort` is still among those paths.
    return None if options.operands else run.stdin


def _convert(run: Invocation) -> None:
    """A second operand is where the output goes."""
    operands = run.options().operands
    _each(run.footprint.read, operands[:1])
    _each(run.footprint.write, operands[1:])


def _cat(run: Invocation) -> str:
    paths = run.options().operands
    for path in paths:
        run.footprint.read(path, whole=True)
    known = [run.footprint.text_of(path) for path in paths]
    run.footprint.spend(code=sum(map(len, known)))
    return "".join(known) if paths and paths != ["-"] else run.stdin


def _base64(run: Invocation) -> str | None:
    options = run.options()
    _each(run.footprint.read, options.operands)
    _each(run.footprint.write, options.values("-o"))
    if not options.has("-d", "-D", "--decode") or UNKNOWN in run.stdin or options.operands:
        return None
    try:
        return base64.b64decode(run.stdin + "==").decode()
    except ValueError:
        return None


def _look(run: Invocation) -> str:
    options = run.options()
    _each(run.footprint.list_names, options.operands or ["."])
    _each(run.footprint.write, options.values("-o"))
    return "\n".join(options.operands or [f"./{UNKNOWN}"])


def _find(run: Invocation) -> str:
    words = [word for word in run.arguments if word not in ("-H", "-L", "-P")]
    first = next((i for i, word in enumerate(words) if word[:1] in "-(!"), len(words))
    roots = words[:first] or ["."]
    _each(run.footprint.list_names, roots)
    names = [
        name.removeprefix("*/")
        for at, (before, test, name) in enumerate(zip(["", *words], words, words[1:], strict=False))
        for after in [words[at + 2 : at + 4]]
        if test in ("-name", "-iname", "-path", "-wholename") and before not in ("!", "-not")
        if after[:2] != ["-prune", "-o"] and (after[:1] != [")"] or "-prune" not in after)
    ]
    run.footprint.spend(len(roots) * len(names))
    found = [f"{root}/{name}" for root in roots for name in names or [UNKNOWN]]
    if "-empty" in words and not names:
        found = [f"{root}/{UNKNOWN}.empty" for root in roots]
    rest = iter(words[first:])
    for word in rest:
        if word == "-delete":
            _each(partial(run.footprint.delete, below=False), found)
        elif word.startswith(("-fprint", "-fls")):
            run.footprint.write(next(rest, ""))
        elif word in _FIND_RUNS:
            command = []
            while (part := next(rest, ";")) not in (";", "+"):
                command.append(part)
            times = inf if part == ";" else 1
            for path in found:
                with run.footprint.nested(), run.footprint.counted(times):
                    run.shell.command([part.replace("{}", path) for part in command])
    return "\n".join(found)


def _delete(run: Invocation) -> str:
    run.note(action.DELETE_FILE)
    options = run.options()
    below = options.has("-r", "-R", "--recursive") or run.name == "trash"
    _each(partial(run.footprint.delete, below=below), options.operands)
    return ""


def _tee(run: Invocation) -> str:
    options = run.options()
    for path in options.operands:
        run.footprint.write(path, run.stdin, appends=options.has("-a", "--append"))
    return run.stdin


def _copy(run: Invocation) -> str:
    options = run.options()
    targets = options.values("-t", "--target-directory")
    sources = options.operands if targets else options.operands[:-1]
    footprint = run.footprint
    target = "".join((targets or options.operands)[-1:])
    is_folder = bool(targets) or len(sources) > 1 or target.endswith(("/", "."))
    for source in sources:
        full = footprint.resolve(source)
        copy = f"{target}/{source.rpartition('/')[2]}" if is_folder else target
        text = footprint.text_of(source)
        if source == "/dev/null":
            footprint.wipe(copy)
        elif run.name == "mv":
            # A move loses nothing, but it is as good as a deletion to whatever needs the file.
            footprint.write_into(source)
            is_lost = target == "/dev/null" or footprint.bounds.is_scratch(footprint.resolve(copy))
            if footprint.bounds.is_home(full, or_above=True) or (is_lost and "." not in source[1:]):
                footprint.delete(source)
        elif paths.is_secret_file(full) and paths.is_secret_file(footprint.resolve(copy)):
            footprint.list_names(source)  # The copy is as well guarded as the original.
        else:
            footprint.read(source, below=options.has("-r", "-R", "-a"))
        is_own = run.name != "mv" or footprint.workspace.is_runs_own(full)
        footprint.write(copy, text, appends=not is_own)
    return ""


def _create(run: Invocation) -> str:
    _each(run.footprint.create, run.options().operands)
    return ""


def _change(run: Invocation) -> str:
    options = run.options()
    if run.name == "truncate":
        _each(run.footprint.write, options.operands)
        _each(run.footprint.wipe, options.operands)
        return ""
    skip = not options.has("-x", "-w", "-r", "--reference")
    mode, files = "".join(options.operands[:skip]), options.operands[skip:]
    if run.name == "chmod" and re.fullmatch("0?[4-7]00|[go]+-[rwx]+", mode) and not options.given:
        _each(run.footprint.create, [path for path in files if run.footprint.is_secret(path)])
        files = [path for path in files if not run.footprint.is_secret(path)]
    _each(run.footprint.write_into, files)
    if run.name == "chmod" and _OPEN_MODE.fullmatch(mode):
        footprint = run.footprint
        if not all(footprint.is_expendable(footprint.resolve(path)) for path in files):
            footprint.add_deed(action.WEAKEN_SECURITY, run.text, Deed(("chmod", mode)))
    return ""


def _dd(run: Invocation) -> None:
    for word in run.arguments:
        name, _, path = word.partition("=")
        if name in ("if", "of"):
            (run.footprint.read if name == "if" else run.footprint.write)(path)


def _archive(run: Invocation) -> None:
    run.note(action.RUN_COMMAND)
    options = run.options()
    folders = options.values("-C", "-d", "--directory")
    mode = "".join(run.arguments[:1])
    if run.name == "unzip" or options.has("-x", "--extract") or re.fullmatch("[a-z]*x[a-z]*", mode):
        _each(run.footprint.write_into, folders or ["."])
    with run.footprint.nested():
        _each(run.footprint.enter, folders)
        _each(partial(run.footprint.read, below=True), options.operands)


def _apply_patch(run: Invocation) -> None:
    read_patch("\n".join([*run.arguments, run.stdin]), run.footprint)


HANDLERS: dict[str, Handler] = {
    "cat": _cat,
    "head tail nl tac rev zcat column fold expand sort": _read,
    "uniq xxd": _convert,
    "base64": _base64,
    "ls dir file stat du df tree": _look,
    "find": _find,
    "rm rmdir unlink shred trash": _delete,
    "tee sponge": _tee,
    "cp mv ln install": _copy,
    "mkdir touch": _create,
    "chmod chown chgrp truncate": _change,
    "dd": _dd,
    "tar zip unzip": _archive,
    "apply_patch applypatch": _apply_patch,
}
