"""Programs that pick lines or fields out of text, and so may show a secret or leave it out."""

import re
from collections.abc import Sequence

from zt.effects import action, paths
from zt.effects.action import UNKNOWN
from zt.effects.options import split
from zt.effects.programs.invocation import Handler, Invocation
from zt.effects.vocabulary import listed, words_in

_COUNTING = ("-c", "-q", "-l", "-L", "--count", "--quiet", "--files-with-matches", "--files")
#: One sed command that neither runs a program nor opens a file.
_SED_ADDRESS = r"(?:\d++|\$|/(?:[^/\\\n]|\\.)*+/I?)"
_PLAIN_SED = re.compile(
    rf"(?:[\s;{{}}]++|{_SED_ADDRESS}(?:[,~]\+?{_SED_ADDRESS})?|!|[pdqnNDPhHgGx=l]"
    r"|[aic](?:[^\\\n]|\\.)*+"
    r"|[sy]([/|#,@:])(?:(?!\1)[^\\]|\\.)*+\1(?:(?!\1)[^\\]|\\.)*+\1[gpIiMm\d]*+)*+",
    re.DOTALL,
)
_ACTIVE_AWK = re.compile(r"system|getline|(?<!\|)\|(?!\|)|@load|print[^;{}>]{0,200}>")
#: Each keeps the name of `NAME=value`, and drops the value.
_NAMES_BY_SED = re.compile(r"s(.)\(?=\)?\.[*+]\$?\1[^&]*\1[gp]?$")
_NAMES_BY_AWK = re.compile(r"(?!.*\$[02-9N]).*print \$1", re.DOTALL)
_NAMES_BY_JQ = re.compile(r"([.\w]+ *\| *)?(keys|length)(\[\])?")
_NAMES_BY_GREP = re.compile(r"\^(\[[^\]]+\]|\\w|\w|[*+]|\\\+)+=?")


def _filter(run: Invocation, files: Sequence[str], conceals: bool, *, below: bool = False) -> None:
    """Read files or the input. With `conceals`, no value in a file of settings is printed."""
    if conceals and not files:
        run.shell.conceal()
    for path in files:
        # A key file has no names to keep, so any part of it is a secret.
        if conceals and not paths.is_credential_store(run.footprint.resolve(path)):
            run.footprint.list_names(path)
        else:
            run.footprint.read(path, below=below)


def _grep(run: Invocation) -> str | None:
    options = run.options()
    patterns, files = options.values("-e", "--regexp"), options.operands
    if not patterns and not options.has("-f", "--file", "--files"):
        patterns, files = files[:1], files[1:]
    below = options.has("-r", "-R", "--recursive") or run.name in ("rg", "ag", "ack")
    if not files and below and not run.stdin:
        files = ["."]
    if options.has("--pre"):
        run.note(action.RUN_COMMAND)
    words = words_in(*patterns)
    is_narrow = bool(words) and listed("words.plain_variables").issuperset(words)
    if options.has("-o"):
        is_narrow |= all(map(_NAMES_BY_GREP.fullmatch, patterns))
    is_narrow &= not options.has("-v", "-A", "-B", "-C")
    conceals = options.has(*_COUNTING) or is_narrow
    chosen = [name for name in options.values("--include", "-g", "--glob") if name[0] != "!"]
    secrets = [name for name in chosen if paths.is_secret_file(name)]
    _filter(run, files + secrets, conceals, below=below and not chosen)
    _filter(run, options.values("-f", "--file"), False)
    if files:
        return "\n".join(f"{path}/{UNKNOWN}" for path in files) if options.has("-l") else None
    return run.stdin


def _sed(run: Invocation) -> None:
    words = [word[:2] if word.startswith("-i.") else word for word in run.arguments if word]
    options = split(words, "-e -f -l --expression --file")
    scripts, files = options.values("-e", "--expression"), options.operands
    if not scripts and not options.has("-f", "--file"):
        scripts, files = files[:1], files[1:]
    if options.has("-f", "--file") or not all(map(_PLAIN_SED.fullmatch, scripts)):
        run.note(action.RUN_COMMAND)
    if options.has("-i", "--in-place"):
        for path in files:
            run.footprint.write(path)
    else:
        _filter(run, files, any(map(_NAMES_BY_SED.search, scripts)))


def _awk(run: Invocation) -> None:
    options = run.options()
    program = options.operands[: not options.has("-f")]
    if options.has("-f", "-i") or _ACTIVE_AWK.search("".join(program)):
        run.note(action.RUN_COMMAND)
    files = [path for path in options.operands[len(program) :] if "=" not in path]
    if options.has("-i"):
        for path in files:
            run.footprint.write(path)
    else:
        names = options.values("-F") == ["="] and _NAMES_BY_AWK.match("".join(program))
        _filter(run, files, bool(names))


def _cut(run: Invocation) -> str | None:
    options = run.options()
    fields = options.values("-d", "--delimiter"), options.values("-f", "--fields")
    _filter(run, options.operands, fields == (["="], ["1"]))
    return None if options.operands else run.stdin


def _measure(run: Invocation) -> None:
    operands = run.options().operands
    if not operands:
        run.shell.conceal()
    for path in operands:
        run.footprint.list_names(path)


def _jq(run: Invocation) -> None:
    program, *files = run.options().operands or [""]
    if run.name == "yq" and "-i" in run.arguments:
        run.footprint.write("".join(files[-1:]))
    else:
        _filter(run, files, _NAMES_BY_JQ.fullmatch(program) is not None)


HANDLERS: dict[str, Handler] = {
    "grep egrep fgrep zgrep rg ag ack": _grep,
    "sed": _sed,
    "awk gawk mawk": _awk,
    "cut": _cut,
    "wc cmp md5sum sha1sum sha256sum sha512sum shasum cksum": _measure,
    "jq yq": _jq,
}
