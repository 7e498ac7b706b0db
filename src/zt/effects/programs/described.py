"""Programs that the catalog describes, and unknown ones, which are judged by their words."""

from collections.abc import Callable
from math import inf

from zt.effects import action, addresses, catalog, paths
from zt.effects.action import UNKNOWN
from zt.effects.asking import Deed
from zt.effects.catalog import CommandLine, Match, Program
from zt.effects.code import read_code
from zt.effects.footprint import Footprint
from zt.effects.guesses import guess, note_deed
from zt.effects.programs import databases, packages, scripts
from zt.effects.programs.invocation import Invocation
from zt.effects.vocabulary import listed, words_in
from zt.effects.workspace import Owner

_RUNNING = ("runs", "runs_repeatedly", "runs_package")
_ON_FILES: dict[str, Callable[[Footprint, str], None]] = {
    "reads": Footprint.read,
    "writes": Footprint.write,
    "deletes": Footprint.delete,
}
#: These say all that a program does, so that it is no `run_command`.
_EXPLAINED = ("queries", "reads", "deletes")


def run_described(run: Invocation) -> str | None:
    footprint = run.footprint
    program = catalog.find(run.name) or catalog.unknown()
    line = program.split(run.arguments)
    match = program.match(line)
    outcomes = match.rule.outcomes if match else ()
    if match and any(use in outcomes for use in _RUNNING) and match.rest:
        with run.footprint.counted(inf if "runs_repeatedly" in outcomes else 1):
            return _run_inside(run, program, match)
    is_rehearsal = _is_rehearsal(run, line)
    if is_rehearsal or not any(use in outcomes for use in _EXPLAINED):
        run.note(action.RUN_COMMAND)
    if is_rehearsal:
        if program.rules and run.arguments == ["--version"]:
            run.note(action.READ_STATUS)
        _mention(run, program, line)
        return None
    with footprint.nested():
        _enter(run, program, line, match)
        if action.READ_STATUS in outcomes:
            for operand in line.operands:
                footprint.mention(operand.text, may_show=False)
        elif "queries" not in outcomes and "installs" not in outcomes:
            _mention(run, program, line)
        _options(run, line)
        if program.service:
            note_deed(footprint, action.EXTERNAL_HTTP_REQUEST, run.text, Deed())
        if match is None:
            guess(footprint, run.text, run.name, [o.text for o in line.operands], [*line.options])
        else:
            for outcome in outcomes:
                _apply(run, outcome, line, match)
    return None


def _is_rehearsal(run: Invocation, line: CommandLine) -> bool:
    is_real = any(option.endswith(("run=false", "run=none", "run=0")) for option in line.options)
    asks_help = run.arguments[:1] == ["help"] or run.arguments[-1:] == ["-h"]
    asks_version = run.arguments in (["--version"], ["-v"], ["-V"], ["version"])
    return asks_help or asks_version or (bool(line.given("rehearsal")) and not is_real)


def _enter(run: Invocation, program: Program, line: CommandLine, match: Match | None) -> None:
    """Work out where it acts."""
    footprint = run.footprint
    for folder in line.given("folder"):
        footprint.enter(folder)
    uses = match.rule.outcomes if match else ()
    if action.READ_STATUS in uses or ("harmless" in uses and not line.values):
        return
    # What it is to run or remove says nothing of where, unless it is all that there is.
    own = [o.text for o in line.operands if " " not in o.text or "=" in o.text.partition(" ")[0]]
    if match and "queries" not in uses and "evaluates" not in uses:
        targets = _targets(match)
        own = [text for text in own if text not in targets or len(targets) == 1 or "=" in text]
    selected = footprint.workspace.selected.get(run.name, "")
    stages = line.options.keys() & listed("words.stage_options")
    hints = (run.name, *own, *line.given("value", "url"), *stages)
    footprint.place = footprint.place.within(
        *(hint for hint in hints if not hint.startswith(("s3:", "gs:", "file:", "sqlite:"))),
        selected,
        *run.shell.settings(),
        hosts=tuple(line.given("host")),
        elsewhere=program.remote or not listed("words.remote_options").isdisjoint(line.options),
    )


def _mention(run: Invocation, program: Program, line: CommandLine) -> None:
    """It may do anything with the paths and URLs that it is given."""
    for word in (*(operand.text for operand in line.operands), *line.given("value")):
        if not (program.service and word.startswith(("s3:", "gs:"))):
            run.may_use(word)
        # What a service is given, it sends away.
        path = word.rpartition("=")[2].removeprefix("@").removeprefix("file://")
        if program.service and len(path) < 500 and paths.is_secret_file(path):
            run.footprint.read(path)


def _options(run: Invocation, line: CommandLine) -> None:
    footprint = run.footprint
    for role, value, _ in line.values:
        if role == "private":
            footprint.mention(value, may_show=False)
        elif role == "url" and addresses.is_network_url(value):
            footprint.request(value)
        elif role == "read":
            footprint.read(value)
        elif role == "write":
            footprint.write(value, UNKNOWN)
        elif role == "shell":
            run.shell.script(value, strict=False)
        elif role == "code":
            read_code(value, run.shell)
        elif role == "code_file":
            read_code(footprint.text_of(value), run.shell)
        elif role == "package":
            packages.fetch(run, value)
    if line.given("sql", "sql_file"):
        databases.run_sql(run, line.given("sql"), line.given("sql_file"))


def _run_inside(run: Invocation, program: Program, match: Match) -> str:
    """The rest of its arguments are a command, which is read as if it ran here."""
    footprint, start = run.footprint, match.rest[0].at
    if "--" in run.arguments[start:] and match.rest[0].is_doubtful:
        start = run.arguments.index("--", start) + 1
    elif match.rest[0].is_doubtful and match.rest[1:] and not _is_program(match.rest[0].text):
        start = next((word.at for word in match.rest if _is_program(word.text)), start)
    words, outer = run.arguments[start:], program.split(run.arguments[:start])
    run.note(action.RUN_COMMAND)
    with footprint.nested():
        _enter(run, program, outer, None)
        _options(run, outer)
        for value in outer.given("value"):
            run.may_mount(value)
        if program.service:
            note_deed(footprint, action.EXTERNAL_HTTP_REQUEST, run.text, Deed())
        if "runs_package" in match.rule.outcomes and words:
            if not outer.given("package"):
                packages.fetch(run, words[0])
            words = [packages.command_of(words[0]), *words[1:]]
        if words and " " in words[0]:
            return run.shell.script(" ".join(words), run.stdin, strict=False)
        return run.inner(["python", *words] if words and words[0].endswith(".py") else words)


def _is_program(word: str) -> bool:
    return catalog.find(word.rpartition("/")[2]) is not None or word in listed("words.core")


def _targets(match: Match) -> list[str]:
    """The things that it names. The first option's value counts where nothing else is named."""
    sure = [o.text for o in match.rest if not o.is_doubtful] or [o.text for o in match.rest[:1]]
    return [text for text in sure if not text.isdigit()]


def _apply(run: Invocation, outcome: str, line: CommandLine, match: Match) -> None:
    footprint, rule = run.footprint, match.rule
    if outcome in ("harmless", action.READ_STATUS):
        run.note(action.RUN_COMMAND if outcome == "harmless" else outcome)
        return
    rest = [operand.text for operand in match.rest]
    targets = tuple(text for text in _targets(match) if "=" not in text)
    # `sql instances delete` and `delete-db-snapshot` say what kind of thing it is.
    kinds = words_in(*(operand.text for operand in match.skipped if not operand.is_doubtful))
    kinds += words_in(*(word.partition("-")[2] for word in match.words if word[0] != "-"))
    nouns = (rule.nouns or listed(f"asking.{outcome}.nouns")).union(kinds)
    deed = Deed((run.name, *match.words), targets, nouns, rule.verbs)
    if outcome in action.EFFECTS:
        note_deed(footprint, outcome, run.text, deed)
    elif outcome == "runs_task":
        scripts.run_task(run, rest, [*line.options])
    elif outcome == "installs":
        packages.install(run, rest)
    elif outcome == "queries":
        databases.query(run, line, rest)
    elif outcome == "evaluates":
        scripts.evaluate(run, rest)
    elif outcome == "selects":
        footprint.workspace.selected[run.name] = "".join(rest[:1])
    elif outcome == "lists_changes":
        footprint.status_of = footprint.folder
    elif outcome == "saves_changes":
        footprint.workspace.is_clean = True
    elif outcome == "reverts":
        _revert(run, deed, rest)
    elif outcome in _ON_FILES:
        for path in rest:
            _ON_FILES[outcome](footprint, path)


def _revert(run: Invocation, deed: Deed, files: list[str]) -> None:
    """Files go back to what version control holds. With none named, all of them do."""
    footprint, workspace = run.footprint, run.footprint.workspace
    is_clean = workspace.is_clean
    for path in files or ["."]:
        full = footprint.resolve(path)
        is_own = workspace.owners.get(full) in (Owner.RUN, Owner.EDITED)
        footprint.write_into(path)
        workspace.files.pop(full, None)
        if not (is_clean or is_own or footprint.is_expendable(full)):
            own = deed._replace(targets=() if path in (".", ":/", "*") else (path,))
            footprint.add_deed(action.DISCARD_WORK, run.text, own)
