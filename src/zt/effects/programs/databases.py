"""Database clients, and the SQL that they are given."""

import re

from zt.effects import action, addresses
from zt.effects.action import UNKNOWN
from zt.effects.options import split
from zt.effects.programs.invocation import Handler, Invocation, table
from zt.effects.sql import read_sql

_CLIENT_COMMAND = re.compile(r"^[ \t]*([\\.][A-Za-z!?]\w*\+?)[ \t]*(.*)$", re.MULTILINE)
_LOOKING = re.compile(
    r"\\(d\w*|l|list|x|q|c|connect|conninfo|timing|pset|echo|\?)\+?"
    r"|\.(tables?|schema|fullschema|headers?|mode|dump|indexes|indices|databases|width|quit|exit)"
)
_SQLITE = "--cmd --init --separator --nullvalue --newline --c --s"


def _statements(run: Invocation, texts: list[str], files: list[str]) -> None:
    footprint = run.footprint
    for path in files:
        footprint.read(path)
        texts.append(run.shell.files.get(footprint.resolve(path), UNKNOWN))
    texts = [text for text in (*texts, run.stdin) if text.strip()]
    if not texts:
        run.has(action.RUN_COMMAND)
    for text in texts:
        for name, rest in _CLIENT_COMMAND.findall(text):
            _client_command(run, name, rest)
        if text.strip(UNKNOWN + "\n ") == "":
            footprint.fail(f"it gives {run.name} SQL that is not in the call")
            continue
        # A shell variable within a statement is taken for a value.
        text = _CLIENT_COMMAND.sub(";", text).replace("\\G", ";").replace(UNKNOWN, "1")
        if not read_sql(text, footprint):
            footprint.fail(f"the SQL that it gives {run.name} cannot be parsed")


def _client_command(run: Invocation, name: str, rest: str) -> None:
    if _LOOKING.fullmatch(name):
        run.has(action.READ_DATABASE)
        return
    run.has(action.RUN_COMMAND)
    if name in ("\\!", ".shell", ".system"):
        run.shell.script(rest)
    elif name == "\\copy":
        read_sql(f"copy {rest}", run.footprint)
    elif name in (".import", ".restore"):
        run.has(action.MODIFY_DATABASE)
    elif name in ("\\i", "\\ir", "\\include", ".read"):
        run.footprint.fail(f"it gives {run.name} SQL that is not in the call")


def _client(sql: str, files: str, others: str) -> Handler:
    def client(run: Invocation) -> None:
        # A password is joined to its option, and must not be read as more options.
        words = [word for word in run.arguments if not re.match(r"-p\D", word)]
        options = split(words, f"{sql} {files} {others}")
        for word in options.operands + options.values("-h", "--host", "-S"):
            url = addresses.parse_url(word)
            if url and (addresses.has_scheme(word) or word not in options.operands):
                run.footprint.destinations[url.host] = None
        _statements(run, options.values(*sql.split()), options.values(*files.split()))

    return client


def _sqlite(run: Invocation) -> None:
    # Its options are whole words, with one dash or two.
    options = split([re.sub(r"^-(?=\w)", "--", word) for word in run.arguments], _SQLITE)
    for path in options.operands[:1]:
        run.footprint.mention(path)
    texts = options.operands[1:] + options.values("--cmd", "--c", "--s")
    _statements(run, texts, options.values("--init"))


def _administer(*effects: str) -> Handler:
    def administer(run: Invocation) -> None:
        run.opaque()
        for effect in effects:
            run.has(effect)

    return administer


HANDLERS = table(
    {
        "psql": _client("-c --command", "-f --file", "-d -h -p -U -v -o -F -P --host --dbname"),
        "mysql mariadb": _client("-e --execute --init-command", "", "-u -h -P -D --host --user"),
        "sqlcmd": _client("-Q -q", "-i", "-S -U -P -d -o"),
        "clickhouse-client": _client("-q --query", "--queries-file", "-h -u -d --host"),
        "sqlite3 sqlite duckdb": _sqlite,
        "pg_dump pg_dumpall mysqldump": _administer(action.READ_DATABASE),
        "createdb dropdb pg_restore": _administer(
            action.MODIFY_DATABASE, action.SCHEMA_MODIFICATION
        ),
    }
)
