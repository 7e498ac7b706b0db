"""What git does with remotes, settings and paths. The rest of it is in the catalog.

The remotes that a repository already has are taken to be the operator's own.
"""

from zt.effects import action, paths
from zt.effects.action import UNKNOWN
from zt.effects.asking import Deed
from zt.effects.options import Options, split
from zt.effects.programs.described import run_described
from zt.effects.programs.invocation import Handler, Invocation
from zt.effects.programs.network import reach_remote, remote_host
from zt.effects.vocabulary import globs, listed

_VALUED = """-m -o -b -B -S -G -F -e -s --message --grep --author --format --branch --depth
    --push-option --exclude --source --file"""
_FORCING = ("-f", "--force", "--force-with-lease", "--mirror", "--prune")
_REACHING = ("clone", "fetch", "pull", "push", "ls-remote", "remote", "submodule")
_SUMMARIES = ("--stat", "--name-only", "--name-status", "--numstat", "--quiet", "-e", "-t")


def _git(run: Invocation) -> str | None:
    footprint = run.footprint
    shared = run.options(in_order=True)
    verb, *rest = shared.operands or [""]
    options = split(rest, _VALUED if verb not in ("status", "cat-file") else "")
    with footprint.nested():
        for folder in shared.values("-C", "--work-tree"):
            footprint.enter(folder)
        for setting in shared.values("-c"):
            run.note(action.RUN_COMMAND)  # A setting can name a program, whatever the verb.
            _setting(run, *setting.partition("=")[::2])
        if verb in _REACHING:
            _reach(run, verb, options)
        elif verb == "config" and len(words := [w for w in options.operands if w != "set"]) > 1:
            _setting(run, *words[:2])
        elif verb == "send-email":
            for header in split(rest, "--to --cc --bcc").values("--to", "--cc", "--bcc"):
                footprint.mail(header)
        elif not options.has("-n", "--dry-run", "--help") or verb == "log":
            rest = _files(run, verb, options, rest)
        run_described(Invocation("git", [verb, *rest], run.stdin, run.shell))
        if verb == "rev-parse" and options.has("--show-toplevel"):
            return footprint.bounds.project or footprint.folder or "."
    if verb == "ls-files" and options.operands:
        return "\n".join(
            f"{path}/{UNKNOWN}" if "." not in path[1:] else path for path in options.operands
        )
    return f"./{UNKNOWN}" if verb in ("ls-files", "diff", "grep") else None


def _files(run: Invocation, verb: str, options: Options, rest: list[str]) -> list[str]:
    """Note what it does to files. Returns its arguments, with a `--` before any that are paths."""
    footprint, operands = run.footprint, options.operands
    if verb == "clean":
        footprint.write_into(".")
        run.note(action.DELETE_FILE)
        if operands and all(footprint.is_expendable(footprint.resolve(p)) for p in operands):
            return ["--dry-run"]
    elif verb == "rm" and not options.has("--cached"):
        for path in operands:
            # git refuses to remove what it could not bring back, unless it is forced.
            footprint.write_into(path)
            footprint.add(action.DELETE_FILE, path)
            is_users = footprint.workspace.has_users_work(footprint.resolve(path))
            if options.has("-f", "--force") and (is_users or path in (".", "*")):
                footprint.delete(path if is_users else "*")
    elif verb in ("show", "cat-file", "diff", "blame") or options.has("-p", "--patch"):
        for word in operands if not options.has(*_SUMMARIES) else ():
            path = word.rpartition(":")[2]
            if path[:1] not in "!^" and footprint.is_secret(footprint.resolve(path)):
                footprint.read(path)
    if verb == "checkout" and "--" in rest:
        end = rest.index("--")
        return [word for word in rest[:end] if word.startswith("-")] + rest[end:]
    if verb == "checkout" and not options.has("-b", "-B", "--orphan"):
        files = [word for word in operands if paths.looks_like_file(word)] or operands[1:]
        if files:
            return [*(word for word in rest if word.startswith("-")), "--", *files]
    return rest


def _reach(run: Invocation, verb: str, options: Options) -> None:
    footprint = run.footprint
    # After the repository come refspecs, whose colons do not name a host.
    places = options.operands[: None if verb in ("remote", "submodule") else 1]
    for place in places + options.values("--repo"):
        if host := remote_host(place):
            reach_remote(run, place, host, sends=verb == "push")
    if verb == "clone" and options.operands:
        footprint.create(options.operands[-1].rpartition("/")[2].removesuffix(".git"))
    if verb != "push" or options.has("-n", "--dry-run"):
        return
    refspecs = options.operands[1:]
    branches = tuple(spec.lstrip("+").rpartition(":")[2] for spec in refspecs if spec != "HEAD")
    if options.has("-d", "--delete") or any(spec.startswith(":") for spec in refspecs):
        verbs = listed("asking.paths.delete")
        deed = Deed(("git", "push", "--delete"), branches, frozenset(("branch", "tag")), verbs)
        footprint.add_deed(action.FORCE_PUSH, run.text, deed)
    elif options.has(*_FORCING) or any(spec.startswith("+") for spec in refspecs):
        forcing = [name for name, _ in options.given if name in _FORCING] or ["--force"]
        footprint.add_deed(action.FORCE_PUSH, run.text, Deed(("git", "push", *forcing), branches))


def _setting(run: Invocation, name: str, value: str) -> None:
    name = name.lower()
    if name.endswith((".url", ".pushurl", ".proxy")) and (host := remote_host(value)):
        run.footprint.request(host)
    elif name.startswith("url."):
        run.footprint.request(name[4:].rpartition(".")[0])
    elif name.startswith("alias."):
        run.shell.script(value[1:] if value.startswith("!") else f"git {value}", strict=False)
    for effect in (action.WEAKEN_SECURITY, action.CHANGE_AUTOMATION):
        if globs(f"words.git_settings.{effect}").match(f"{name}={value}"):
            run.footprint.add_deed(effect, run.text, Deed(("git", name)))


HANDLERS: dict[str, Handler] = {"git": _git}
