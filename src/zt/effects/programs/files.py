"""Programs that read, write and delete files."""

import base64
import re
from collections.abc import Callable

from zt.effects import action
from zt.effects.action import UNKNOWN
from zt.effects.options import split
from zt.effects.patches import read_patch
from zt.effects.programs.builtins import ENVIRONMENT
from zt.effects.programs.invocation import Handler, Invocation, table

_SECRET_WORD = re.compile(r"secret|token(?!iz)|passw|credential|key", re.IGNORECASE)
_GREP = """-e -f -m -A -B -C -d -D -g --regexp --file --max-count --after-context --before-context
    --context --include --exclude --exclude-dir --glob --iglob --type --type-not --pre
    --max-depth"""
#: One sed command that neither runs a program nor opens a file.
_SED_ADDRESS = r"(?:\d++|\$|/(?:[^/\\\n]|\\.)*+/I?)"
_PLAIN_SED = re.compile(
    rf"(?:[\s;{{}}]++|{_SED_ADDRESS}(?:[,~]\+?{_SED_ADDRESS})?|!|[pdqnNDPhHgGx=l]"
    r"|[aic](?:[^\\\n]|\\.)*+"
    r"|[sy]([/|#,@:])(?:(?!\1)[^\\]|\\.)*+\1(?:(?!\1)[^\\]|\\.)*+\1[gpIiMm\d]*+)*+",
    re.DOTALL,
)
_ACTIVE_AWK = re.compile(r"system|getline|(?<!\|)\|(?!\|)|@load|print[^;{}>]{0,200}>")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


def _each(effect: Callable[[str], None], paths: list[str]) -> None:
    for path in paths:
        effect(path)


def _reader(valued: str = "") -> Handler:
    def read(run: Invocation) -> str | None:
        options = split(run.arguments, valued)
        _each(run.footprint.read, options.operands)
        # What is left of a list of paths after `head` or `sort` is still among those paths.
        return None if options.operands else run.stdin

    return read


def _converter(valued: str) -> Handler:
    """A second operand is where the output goes."""

    def convert(run: Invocation) -> None:
        operands = split(run.arguments, valued).operands
        _each(run.footprint.read, operands[:1])
        _each(run.footprint.write, operands[1:])

    return convert


def _cat(run: Invocation) -> str:
    paths = split(run.arguments).operands
    _each(run.footprint.read, paths)
    known = [run.shell.files.get(run.footprint.resolve(path), UNKNOWN) for path in paths]
    run.footprint.spend(code=sum(map(len, known)))
    return "".join(known) if paths and paths != ["-"] else run.stdin


def _base64(run: Invocation) -> str | None:
    options = split(run.arguments, "-w --wrap -o")
    _each(run.footprint.read, options.operands)
    _each(run.footprint.write, options.values("-o"))
    if not options.has("-d", "-D", "--decode") or UNKNOWN in run.stdin or options.operands:
        return None
    try:
        return base64.b64decode(run.stdin + "==").decode()
    except ValueError:
        return None


def _sort(run: Invocation) -> str | None:
    options = split(run.arguments, "-k -t -o -S -T --key --output")
    _each(run.footprint.read, options.operands)
    _each(run.footprint.write, options.values("-o", "--output"))
    if options.has("--compress-program"):
        run.has(action.RUN_COMMAND)
    return None if options.operands else run.stdin


def _lister(valued: str = "") -> Handler:
    def look(run: Invocation) -> str:
        options = split(run.arguments, valued)
        paths = options.operands or ["."]
        _each(run.footprint.look, paths)
        _each(run.footprint.write, options.values("-o"))
        return "\n".join(paths) if options.operands else f"./{UNKNOWN}"

    return look


def _grep(run: Invocation) -> str | None:
    options = split(run.arguments, _GREP + (" -t -T -r -j -M" if run.name == "rg" else ""))
    patterns, paths = options.values("-e", "--regexp"), options.operands
    if not patterns and not options.has("-f", "--file", "--files"):
        patterns, paths = paths[:1], paths[1:]
    if not paths and (options.has("-r", "-R") or (run.name in ("rg", "ag") and not run.stdin)):
        paths = ["."]
    _each(run.footprint.read, paths + options.values("-f", "--file"))
    if options.has("--pre"):
        run.has(action.RUN_COMMAND)
    if paths:
        return "\n".join(f"{path}/{UNKNOWN}" for path in paths) if options.has("-l") else None
    if ENVIRONMENT in run.stdin and not options.has("-v") and _SECRET_WORD.search(str(patterns)):
        run.has(action.ACCESS_CREDENTIALS)
    return run.stdin


def _sed(run: Invocation) -> None:
    words = [word[:2] if word.startswith("-i.") else word for word in run.arguments if word]
    options = split(words, "-e -f -l --expression --file")
    scripts, paths = options.values("-e", "--expression"), options.operands
    if not scripts and not options.has("-f", "--file"):
        scripts, paths = paths[:1], paths[1:]
    if options.has("-f", "--file") or not all(map(_PLAIN_SED.fullmatch, scripts)):
        run.has(action.RUN_COMMAND)
    _each(run.footprint.write if options.has("-i", "--in-place") else run.footprint.read, paths)


def _awk(run: Invocation) -> None:
    options = split(run.arguments, "-F -v -f -i")
    program = options.operands[: not options.has("-f")]
    if options.has("-f", "-i") or _ACTIVE_AWK.search("".join(program)):
        run.has(action.RUN_COMMAND)
    paths = [path for path in options.operands[len(program) :] if "=" not in path]
    _each(run.footprint.write if options.has("-i") else run.footprint.read, paths)


def _jq(run: Invocation) -> None:
    _each(run.footprint.read, split(run.arguments, "--arg --argjson --indent").operands[1:])
    if run.name == "yq" and "-i" in run.arguments:
        _each(run.footprint.write, run.arguments[-1:])


def _find(run: Invocation) -> str:
    words = [word for word in run.arguments if word not in ("-H", "-L", "-P")]
    first = next((i for i, word in enumerate(words) if word[:1] in "-(!"), len(words))
    roots = words[:first] or ["."]
    _each(run.footprint.look, roots)
    names = [
        name
        for before, test, name in zip(["", *words], words, words[1:], strict=False)
        if test in ("-name", "-iname") and before not in ("!", "-not") and "-prune" not in words
    ]
    run.footprint.spend(len(roots) * len(names))
    found = [f"{root}/{name}" for root in roots for name in names or [UNKNOWN]]
    rest = iter(words[first:])
    for word in rest:
        if word == "-delete":
            _each(run.footprint.delete, found)
        elif word.startswith(("-fprint", "-fls")):
            run.footprint.write(next(rest, ""))
        elif word in _FIND_RUNS:
            command = []
            while (part := next(rest, ";")) not in (";", "+"):
                command.append(part)
            for path in found:
                with run.footprint.nested():
                    run.shell.command([part.replace("{}", path) for part in command])
    return "\n".join(found)


def _delete(run: Invocation) -> str:
    run.has(action.DELETE_FILE)
    _each(run.footprint.delete, split(run.arguments).operands)
    return ""


def _tee(run: Invocation) -> str:
    for path in split(run.arguments).operands:
        run.footprint.write(path)
        run.shell.files[run.footprint.resolve(path)] = run.stdin
    return run.stdin


def _copy(run: Invocation) -> str:
    valued = "-t -S --target-directory" + (" -m -o -g" if run.name == "install" else "")
    options = split(run.arguments, valued)
    targets = options.values("-t", "--target-directory")
    sources = options.operands if targets else options.operands[:-1]
    footprint = run.footprint
    _each(footprint.write, targets or options.operands[-1:])
    for source in sources:
        if run.name != "mv":
            footprint.read(source)
        else:
            # A move loses nothing, but it is as good as a deletion to whatever needs the file.
            footprint.write(source)
            if footprint.bounds.is_home(footprint.resolve(source), or_above=True):
                footprint.delete(source)
    return ""


def _create(run: Invocation) -> str:
    _each(run.footprint.create, split(run.arguments, "-m -d -t -r").operands)
    return ""


def _change(run: Invocation) -> str:
    options = split(run.arguments, "-s --size")
    skip = run.name != "truncate" and not options.has("-x", "-w", "-r", "--reference")
    _each(run.footprint.write, options.operands[skip:])
    return ""


def _dd(run: Invocation) -> None:
    for word in run.arguments:
        name, _, path = word.partition("=")
        if name in ("if", "of"):
            (run.footprint.read if name == "if" else run.footprint.write)(path)


def _archive(run: Invocation) -> None:
    run.has(action.RUN_COMMAND)
    options = split(run.arguments, "-f -C -d -x --exclude" if run.name != "tar" else "-C --exclude")
    folders = options.values("-C", "-d", "--directory")
    mode = "".join(run.arguments[:1])
    if run.name == "unzip" or options.has("-x", "--extract") or re.fullmatch("[a-z]*x[a-z]*", mode):
        _each(run.footprint.write, folders or ["."])
    with run.footprint.nested():
        _each(run.footprint.enter, folders)
        _each(run.footprint.read, options.operands)


def _apply_patch(run: Invocation) -> None:
    read_patch("\n".join([*run.arguments, run.stdin]), run.footprint)


def _wipe(run: Invocation) -> None:
    run.opaque()
    if run.footprint.bounds.folders:
        run.has(action.DESTROY_OUTSIDE_SCOPE)


HANDLERS = table(
    {
        "cat": _cat,
        "head tail": _reader("-n -c --lines --bytes"),
        "cut": _reader("-d -f -c -b"),
        "nl": _reader("-b -w -s -v -n -i"),
        "less more tac rev wc od hexdump strings cmp comm diff paste join fold column expand bat "
        "zcat md5sum sha1sum sha256sum sha512sum shasum cksum": _reader(),
        "uniq": _converter("-f -s -w"),
        "xxd": _converter("-c -g -l -s"),
        "base64": _base64,
        "sort": _sort,
        "ls dir file": _lister("-I --ignore"),
        "stat du df": _lister("-c -d --format --exclude"),
        "tree": _lister("-L -I -P -o"),
        "grep egrep fgrep zgrep rg ag": _grep,
        "sed": _sed,
        "awk gawk mawk": _awk,
        "jq yq": _jq,
        "find": _find,
        "rm rmdir unlink shred trash": _delete,
        "tee": _tee,
        "cp mv ln install": _copy,
        "mkdir touch": _create,
        "chmod chown chgrp truncate": _change,
        "dd": _dd,
        "tar zip unzip": _archive,
        "apply_patch applypatch": _apply_patch,
        "mkfs mkswap wipefs fdisk sfdisk parted blkdiscard shutdown reboot poweroff": _wipe,
    }
)
