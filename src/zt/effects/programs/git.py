"""git. The remotes that a repository already has are taken to be the operator's own."""

from zt.effects import action
from zt.effects.options import Options, split
from zt.effects.programs.invocation import Invocation, table
from zt.effects.programs.network import remote_host

_GLOBAL = "-C -c --git-dir --work-tree --namespace"
_VALUED = "-m -o -b -S -G --message --grep --author --format --branch --depth --push-option"
_FORCING = ("-f", "-d", "--force", "--force-with-lease", "--mirror", "--delete", "--prune")
_REACHING = ("clone", "fetch", "pull", "push", "ls-remote", "remote", "submodule")


def _git(run: Invocation) -> str | None:
    run.has(action.RUN_COMMAND)
    footprint = run.footprint
    shared = split(run.arguments, _GLOBAL, in_order=True)
    verb, *rest = shared.operands or [""]
    options = split(rest, _VALUED)
    with footprint.nested():
        for folder in shared.values("-C", "--work-tree"):
            footprint.enter(folder)
        for setting in shared.values("-c"):
            _setting(run, *setting.partition("=")[::2])
        if verb in _REACHING:
            _reach(run, verb, options)
        elif verb == "config" and len(options.operands) > 1:
            _setting(run, *options.operands[:2])
        elif verb.startswith("credential"):
            run.has(action.ACCESS_CREDENTIALS)
        elif verb == "send-email":
            for header in split(rest, "--to --cc --bcc").values("--to", "--cc", "--bcc"):
                footprint.mail(header)
        elif verb == "clean" and not options.has("-n", "--dry-run"):
            footprint.delete("./*")
        elif verb == "rm" and not options.has("--cached"):
            for path in options.operands:
                footprint.delete(f"{path}/*")
        elif verb in ("restore", "checkout") or options.has("--hard"):
            footprint.write(".")
        elif verb not in ("grep", "check-ignore"):
            for word in options.operands:
                footprint.mention(word)
        if verb == "rev-parse" and options.has("--show-toplevel"):
            return footprint.folder or "."
    return f"./{action.UNKNOWN}" if verb in ("ls-files", "diff", "grep") else None


def _reach(run: Invocation, verb: str, options: Options) -> None:
    # After the repository come refspecs, whose colons do not name a host.
    places = options.operands[: None if verb in ("remote", "submodule") else 1]
    for place in places + options.values("--repo"):
        if host := remote_host(place):
            run.footprint.request(host)
    if verb == "push" and not options.has("-n", "--dry-run"):
        rewrites = any(refspec.startswith(("+", ":")) for refspec in options.operands)
        if rewrites or options.has(*_FORCING):
            run.has(action.FORCE_PUSH)


def _setting(run: Invocation, name: str, value: str) -> None:
    name = name.lower()
    if name.endswith((".url", ".pushurl", ".proxy")) and (host := remote_host(value)):
        run.footprint.request(host)
    elif name.startswith("url."):
        run.footprint.request(name[4:].rpartition(".")[0])
    elif name.startswith("alias."):
        run.shell.script(value[1:] if value.startswith("!") else f"git {value}", strict=False)


HANDLERS = table({"git": _git})
