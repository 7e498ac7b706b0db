"""The SQL that a database's client is given."""

import re

from zt.effects import action
from zt.effects.action import UNKNOWN
from zt.effects.asking import Deed
from zt.effects.catalog import CommandLine
from zt.effects.guesses import guess
from zt.effects.programs.invocation import Invocation
from zt.effects.sql import read_sql, starts_like_sql

_CLIENT_COMMAND = re.compile(
    r"^[ \t]*([\\.][A-Za-z!?]\w*\+?|source(?= \S+$)|GO$|@(?=\S+$))[ \t]*(.*)$", re.MULTILINE
)
_LOOKING = re.compile(
    r"\\(d\w*|l|list|x|q|c|connect|conninfo|timing|pset|set|echo|sf|sv|z|a|t|\?)\+?|GO"
    r"|\.(tables?|schema|fullschema|headers?|mode|dump|indexes|indices|databases|width|quit|exit"
    r"|timer|print|stats|eqp|dbinfo|separator|nullvalue)"
)
_INCLUDING = ("\\i", "\\ir", "\\include", ".read", "source", "\\.", "@")
_UNSEEN = re.compile(rf"^[ \t]*{UNKNOWN}[^\n]*", re.MULTILINE)


def query(run: Invocation, line: CommandLine, operands: list[str]) -> None:
    """Its input is SQL, and so is any operand that looks like it. The others say where."""
    footprint = run.footprint
    texts = [
        word
        for word in operands
        if (" " in word.strip() and starts_like_sql(word)) or _is_client_command(word)
    ]
    for word in operands:
        if word not in texts:
            footprint.mention(word)
    footprint.destinations |= dict.fromkeys(footprint.place.hosts)
    if texts or run.stdin.strip():
        run_sql(run, [*texts, run.stdin], [])
    elif not line.given("sql", "sql_file"):
        run.note(action.RUN_COMMAND)


def _is_client_command(word: str) -> bool:
    found = _CLIENT_COMMAND.match(word)
    return found is not None and (bool(_LOOKING.fullmatch(found[1])) or " " in word)


def run_sql(run: Invocation, texts: list[str], files: list[str]) -> None:
    footprint = run.footprint
    for path in files:
        footprint.read(path)
        if (full := footprint.resolve(path)) not in run.shell.running:
            with run.reading(path, full):
                _statements(run, footprint.text_of(path), path)
    for text in filter(str.strip, texts):
        _statements(run, text, "")


def _statements(run: Invocation, text: str, path: str) -> None:
    footprint = run.footprint
    for name, rest in _CLIENT_COMMAND.findall(text):
        _client_command(run, name, rest)
    if is_partial := bool(_UNSEEN.search(text)):
        _unseen(run, path)
    # A shell variable within a statement is taken for a value.
    text = _CLIENT_COMMAND.sub(";", _UNSEEN.sub(";", text)).replace("\\G", ";")
    if text.strip("; \n") and not read_sql(text.replace(UNKNOWN, "1"), footprint):
        if path or is_partial:
            _unseen(run, path)
        else:
            footprint.fail(f"the SQL that it gives {run.name} cannot be parsed")


def _unseen(run: Invocation, path: str) -> None:
    """SQL that zt has not seen may write, and on another machine it is taken to."""
    footprint = run.footprint
    run.note(action.RUN_COMMAND)
    for effect in (action.MODIFY_DATABASE, action.SCHEMA_MODIFICATION):
        footprint.possible[effect] = f"it gives {run.name} SQL that zt has not seen"
    if footprint.place.is_remote:
        deed = Deed((run.name,), (path,))
        footprint.add_deed(action.DESTROY_DATA, run.text, deed, like=action.MODIFY_DATABASE)
    elif path:
        guess(footprint, run.text, "database", [path], [])


def _client_command(run: Invocation, name: str, rest: str) -> None:
    if _LOOKING.fullmatch(name):
        run.note(action.READ_DATABASE)
    elif name in _INCLUDING:
        run_sql(run, [], [rest.strip("'\"; ")])
    else:
        run.note(action.RUN_COMMAND)
        if name in ("\\!", ".shell", ".system"):
            run.shell.script(rest)
        elif name == "\\copy":
            read_sql(f"copy {rest}", run.footprint)
        elif name in (".import", ".restore"):
            run.footprint.change_data(run.text, Deed(), destroys=name == ".restore")
