"""Every command and option. argparse, because `zt --help` has to answer at once."""

import argparse
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

_ABOUT = "zt keeps an AI agent to the job it was given. To see it work, run `zt demo`."
_VARIABLES = """\
variables:
  ZT_HOME          where the key, the operator token and the database live
  ZT_DATABASE_URL  PostgreSQL, in place of the database in ZT_HOME
  ZT_URL           the server that commands talk to
  ZT_TOKEN         the token that they use, in place of the one in ZT_HOME"""

_PRESETS = ("coding", "support", "research", "readonly")


class _Commands:
    def __init__(self, parser: ArgumentParser, *, required: bool = True) -> None:
        self._commands = parser.add_subparsers(
            title="commands", metavar="COMMAND", required=required
        )

    def add(self, name: str, handler: str, summary: str, more: str = "") -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {more}"
        parser: ArgumentParser = self._commands.add_parser(
            name, help=summary, description=description, allow_abbrev=False
        )
        parser.set_defaults(handler=handler)
        return parser

    def group(self, name: str, summary: str) -> "_Commands":
        return _Commands(self.add(name, "", summary))


class _Version(argparse.Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"zt {version('zt-monitor')}")
        parser.exit()


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "zt",
        description=_ABOUT,
        epilog=_VARIABLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = _Commands(parser)
    for add in (_running, _hooks, _intents, _operating, _evidence, _offline, _administration):
        add(commands)
    return parser


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="the policy (default: zt.yaml, if there is one)"
    )


def _judge(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--judge",
        action="store_const",
        const="provider",
        help="put doubtful steps to a model at the agent's own provider before a person is asked",
    )


def _run_id(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id; abc123 also finds run_abc123")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("should be a whole number above 0")
    return int(text)


def _intent_flags(parser: ArgumentParser, *file_flags: str) -> None:
    add = parser.add_argument_group("the intent").add_argument
    add("--goal", metavar="TEXT", help="what the run is for, in plain words")
    for flag, field, summary in (
        ("--allowed", "allowed_actions", "tools, globs or effects that it may use (default: all)"),
        ("--blocked", "blocked_actions", "those that halt it"),
        ("--held", "held_actions", "those that need a person's approval, even if allowed"),
        ("--scope", "scope", "topics, working folders, and hosts that are not external"),
    ):
        add(flag, dest=field, type=_names, action="extend", metavar="A,B", help=summary)
    add(
        "--escalate",
        dest="escalation_triggers",
        nargs="+",
        action="extend",
        metavar="PHRASE",
        help="phrases that hold a step for approval",
    )
    add("--agent", "--agent-id", dest="agent_id", metavar="ID", help="whose policy applies")
    add("--run-id", metavar="ID", help="default: generated")
    add("--skill", metavar="LABEL", help="a label for the log")
    add("--preset", choices=_PRESETS, help="ready-made lists, to which the flags add")
    add(
        "--without",
        type=_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="entries or settings of the preset to leave out",
    )
    add("--file", *file_flags, type=Path, help="an intent in YAML or JSON, to which the flags add")
    parser.add_argument(
        "--unattended",
        action="store_true",
        help="ask no one: refuse each held or halted step at once, and let the run go on",
    )
    _judge(parser)


def _run_flags(parser: ArgumentParser) -> None:
    _intent_flags(parser)
    _config(parser)
    parser.add_argument(
        "--record", type=Path, metavar="FILE", help="add the run to this file, for `zt replay`"
    )


def _running(commands: _Commands) -> None:
    demo = commands.add(
        "demo", "demo:demo", "watch zt refuse a hijacked agent's call", "It needs no key."
    )
    demo.add_argument("--console", action="store_true", help="decide the hold in the web console")

    run = commands.add(
        "run",
        "run:run",
        "run a command under a sealed intent",
        "The command gets zt's URLs and a run token in place of the provider's keys. "
        "zt exits with the command's status, or 3 if the run was stopped.",
    )
    run.usage = "zt run --goal TEXT [options] -- COMMAND [ARG ...]"
    _run_flags(run)
    run.add_argument(
        "--pass-env",
        type=lambda names: names.replace(",", " ").split(),
        action="extend",
        default=[],
        metavar="A,B",
        help="variables to give the agent although they hold a model provider's key",
    )
    run.add_argument("command", nargs="+", metavar="COMMAND", help="the agent, after --")

    serve = commands.add("serve", "serve:serve", "start the gateway, the API and the console")
    serve.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    serve.add_argument("--port", type=int, default=9001, help="default: %(default)s")
    serve.add_argument(
        "--workers", type=int, default=1, metavar="N", help="processes, to use N cores; default: 1"
    )
    serve.add_argument(
        "--record", type=Path, metavar="FOLDER", help="write each run there, for `zt replay`"
    )
    _config(serve)
    _judge(serve)

    mcp = commands.add(
        "mcp",
        "mcp:guard",
        "guard an MCP server",
        "Calls are checked before they run, and results are scanned before the agent reads them. "
        "With an intent it opens a run of its own, and otherwise it joins that of ZT_RUN_TOKEN.",
    )
    _run_flags(mcp)
    mcp.add_argument("--url", help="a Streamable HTTP server to guard")
    mcp.add_argument(
        "--bearer-env", metavar="VARIABLE", help="send that server this variable as a bearer token"
    )
    mcp.add_argument(
        "--header-env",
        action="append",
        default=[],
        metavar="HEADER=VARIABLE",
        help="send that server a header whose value is in this variable",
    )
    mcp.add_argument(
        "command", nargs="*", metavar="SERVER_COMMAND", help="a stdio server, after --"
    )
    ext_mcp = commands.add(
        "ext-mcp",
        "mcp:ext_mcp",
        "guard the MCP servers behind agentgateway",
        "It serves ExtMcp over gRPC, with the standing key or run token in ZT_RUN_TOKEN.",
    )
    ext_mcp.add_argument(
        "--listen", default="127.0.0.1:9002", metavar="HOST:PORT", help="default: %(default)s"
    )
    for guard in (mcp, ext_mcp):
        guard.add_argument(
            "--wait",
            type=float,
            default=4,
            metavar="SECONDS",
            help="how long a held call waits before its caller is told (default: %(default)s)",
        )


def _hooks(commands: _Commands) -> None:
    hook = commands.group("hook", "guard Claude Code, Codex or Gemini CLI, on any login")
    names = "claude-code", "codex", "gemini"
    install = hook.add(
        "install",
        "hooks:install",
        "add zt's hooks to an agent's settings",
        "Each session is a run under the coding preset, and its first prompt is the goal.",
    )
    for each in (install, hook.add("uninstall", "hooks:uninstall", "take them out again")):
        each.add_argument("name", choices=names)
        each.add_argument("--user", action="store_true", help="in all projects, not just this one")
    _intent_flags(install)
    summary = "how long a held call waits before it is refused (default: %(default)s)"
    install.add_argument("--wait", type=float, default=300, metavar="SECONDS", help=summary)
    for name in names:
        answer = hook.add(name, "hooks:hook", "what this agent runs, with an event as its input")
        answer.set_defaults(name=name)
        answer.add_argument("--home", metavar="FOLDER", help="zt's home, as it was at installation")


def _intents(commands: _Commands) -> None:
    intent = commands.group("intent", "declare, show or draft an intent")
    declare = intent.add("declare", "intents:declare", "seal an intent and print its run token")
    _intent_flags(declare)
    _json(declare)
    show = intent.add("show", "intents:show", "show a run's sealed intent, or a preset")
    show.add_argument("run", nargs="?", metavar="RUN", help="a run's id")
    show.add_argument("--preset", choices=_PRESETS, help="show this in place of a run's")
    _json(show)
    suggest = intent.add(
        "suggest", "suggest:suggest", "draft a least-privilege intent from an agent's past runs"
    )
    suggest.add_argument("--agent", "--agent-id", default="default", help="default: %(default)s")
    suggest.add_argument("--runs", type=_count, default=100, help="how many of the latest to read")
    _json(suggest)


def _operating(commands: _Commands) -> None:
    runs = commands.add("runs", "operate:runs", "list runs, newest first")
    runs.add_argument(
        "--state", choices=["sealed", "running", "held", "ended", "aborted", "halted"]
    )
    runs.add_argument("--agent", metavar="ID", help="only this agent's")
    runs.add_argument(
        "--stopped", action="store_true", help="only those held or halted, in shadow mode too"
    )
    runs.add_argument("--limit", type=_count, default=50, help="default: %(default)s")
    _json(runs)
    _json(commands.add("holds", "operate:holds", "list the steps that await a decision, and why"))
    why = commands.add("why", "operate:why", "explain a run's held and halted steps")
    _run_id(why)
    _json(why)
    for name, summary, note in (
        ("approve", "release a held reply", "kept with the decision"),
        ("refuse", "drop a held reply, and let the run go on", "told to the model, and kept"),
        ("reject", "stop a held run for good", "kept with the decision"),
    ):
        decide = commands.add(name, "operate:decide", summary)
        decide.set_defaults(decision=name, remember=None)
        decide.add_argument("hold", metavar="ID", help="a hold's id, from `zt holds`")
        decide.add_argument("--note", default="", metavar="TEXT", help=note)
        if name == "approve":
            decide.add_argument(
                "--remember",
                choices=["run", "agent"],
                help="also cover like calls, as `zt holds` shows: in this run, or for 30 days",
            )
        _json(decide)
    grants = commands.add("grants", "operate:grants", "list or revoke remembered approvals")
    grants.add_argument("--agent", metavar="ID", help="only this agent's")
    grants.add_argument("--run", metavar="RUN", help="only those made in this run")
    _json(grants)
    revoke = _Commands(grants, required=False).add("revoke", "operate:revoke", "revoke a grant")
    revoke.add_argument("grant", metavar="ID", help="a grant's id, from `zt grants`")
    _json(revoke)
    halt = commands.add("halt", "operate:halt", "stop a run for good")
    _run_id(halt)
    _json(halt)
    commands.add("console", "console:link", "print a one-time link that signs in to the console")


def _evidence(commands: _Commands) -> None:
    audit = commands.add("audit", "audit:audit", "show or export a run's audit log")
    _run_id(audit)
    audit.add_argument("--export", type=Path, metavar="FILE", help="write JSON Lines; - for stdout")
    _json(audit)
    verify = commands.add(
        "verify",
        "audit:verify",
        "check that an export, or the whole database, is unchanged",
        "It needs no server, and exits with 1 at the first bad event.",
    )
    verify.add_argument("export", nargs="?", type=Path, metavar="EXPORT")
    verify.add_argument("--checkpoint", type=Path, metavar="FILE", help="from `zt checkpoint`")
    verify.add_argument(
        "--key", type=Path, metavar="FILE", help="the public key to trust (default: the local one)"
    )
    _json(verify)
    commands.add(
        "checkpoint",
        "audit:checkpoint",
        "print a signed statement of every run's head",
        "Keep it elsewhere: with it, `zt verify` detects a cut tail or a deleted run.",
    )


def _offline(commands: _Commands) -> None:
    replay = commands.add(
        "replay",
        "replay:replay",
        "assess recorded runs, with no server and nothing stored",
        'Each line is {"id", "intent", "tools", "messages"}, in Chat Completions form.',
    )
    replay.add_argument("file", type=Path, metavar="FILE", help="JSON Lines")
    _config(replay)
    replay.add_argument(
        "--compare", type=Path, metavar="FILE", help="a second policy: show where verdicts differ"
    )
    _json(replay)
    scan = commands.add(
        "scan",
        "scan:scan",
        "check one text for injection wording",
        "It exits with 0 for ALLOW, and 3 for HUMAN_REVIEW or BLOCK.",
    )
    scan.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: standard input")
    _json(scan)


def _administration(commands: _Commands) -> None:
    init = commands.add("init", "config:init", "write a commented policy file")
    init.add_argument("file", nargs="?", type=Path, default=Path("zt.yaml"), metavar="FILE")
    check = commands.group("config", "check a policy file").add(
        "check", "config:check", "validate a policy and the variables that it needs"
    )
    check.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: zt.yaml")
    _config(check)
    test = commands.group("notify", "try a notification channel").add(
        "test", "notify:test", "send a test message"
    )
    test.add_argument("channel", nargs="?", metavar="CHANNEL", help="default: every one in use")
    _config(test)

    token = commands.group("token", "add, list or revoke named tokens")
    add = token.add("add", "tokens:add", "make a token, and print it once")
    add.add_argument("name", metavar="NAME", help="who holds it, as the log will name them")
    add.add_argument(
        "--role",
        choices=["operator", "launcher", "auditor", "agent"],
        required=True,
        help="an operator does everything, a launcher declares and ends runs, an auditor reads, "
        "and an agent's standing key opens runs of one intent",
    )
    _intent_flags(add, "--intent")
    add.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for a standing key's runs: trust_user_messages, refuse_after_s, on_halt or judge",
    )
    _json(add)
    _json(token.add("list", "tokens:listing", "list the named tokens"))
    revoke = token.add("revoke", "tokens:revoke", "revoke a token, and its sessions or runs")
    revoke.add_argument("name", metavar="NAME")
    _json(revoke)
