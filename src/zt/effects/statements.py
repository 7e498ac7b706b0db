"""The effects of SQL statements, in a dialect that is not known in advance."""

import logging
import re
from functools import cache
from itertools import groupby
from typing import Any

from sqlglot import Dialect, Parser, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from zt.effects import action
from zt.effects.action import UNKNOWN
from zt.effects.asking import Deed
from zt.effects.footprint import Footprint, PastLimit
from zt.effects.vocabulary import listed, lists, pattern
from zt.text.names import word_set

# sqlglot quotes in its warnings the statements that it does not understand.
logging.getLogger("sqlglot").disabled = True

MAX_SQL = 100_000

_STARTS = lists("sql", "starts")
#: Between them, these split a text into strings, comments and code in every way that servers do.
_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "bigquery", "snowflake")
#: Loaded only for a query that none of those can parse.
_RARER_DIALECTS = ("oracle", "clickhouse", "duckdb", "redshift", "trino", "databricks")
_MAX_RARER_SQL = 20_000
_dialect = cache(Dialect.get_or_raise)
#: Dialects disagree about where strings and comments end around these, and only these.
_DIVISIVE = re.compile(r"[\\#$`\[]|/\*|--\S|//|'''|\"\"\"")
_WORTH_HIDING = re.compile(
    r"[;(]|insert|update|delete|merge|drop|alter|create|grant|revoke|exec|truncate|into|pg_",
    re.IGNORECASE,
)
#: MySQL and MariaDB run what is in these comments.
_LIVE_COMMENT = re.compile(r"/\*M?!\d*")
_PLACEHOLDER = re.compile(r"%(\(\w+\))?[sd]\b|\{\{?\s{0,3}\w+\s{0,3}\}\}?")

#: T-SQL needs no semicolon, so one of these can begin a new statement anywhere.
_RESERVED = word_set("insert update delete merge drop alter create grant revoke exec")

#: Strings and comments, as most dialects write them.
_INERT = re.compile(r"'(?:[^']|'')*+'|--[^\n]*+|/\*.{0,2000}?\*/", re.DOTALL)
_UNFINISHED = word_set("select from where and or on by join = , (")
_BATCH_END = re.compile(r"^GO[ \t]*$|\\G;?\s*\Z", re.MULTILINE)
_READING_PRAGMA = re.compile(r"\w+_(info|xinfo|list|check)")


def read_statements(text: str, footprint: Footprint) -> bool:
    """Note the effects of every statement, and say whether all could be parsed.

    A statement that writes in any dialect counts as a write: a backslash or a comment can hide
    from one server what another will run.
    """
    if len(text) > MAX_SQL:
        raise PastLimit(f"more than {MAX_SQL:,} characters of SQL")
    footprint.spend(code=5 * len(text))
    if pattern("sql.listing").fullmatch(text):
        footprint.add(action.READ_DATABASE, text)
        return True
    known = UNKNOWN not in text
    text = _PLACEHOLDER.sub("1", _BATCH_END.sub(";", text.replace(UNKNOWN, "1")))
    if _LIVE_COMMENT.search(text):
        _read_as("mysql", _LIVE_COMMENT.sub(" ", text).replace("*/", " "), footprint, True)
    divisive = _DIVISIVE.search(text) and _WORTH_HIDING.search(text.rstrip("; \n"))
    parsed = False
    for dialect in _DIALECTS:
        parsed |= _read_as(dialect, text, footprint, parsed)
        if parsed and not divisive:
            break
    if not parsed and len(text) <= _MAX_RARER_SQL:
        parsed = any(_read_as(name, text, footprint, False) for name in _RARER_DIALECTS)
    return parsed and known


def _read_as(name: str, text: str, footprint: Footprint, skim: bool) -> bool:
    """With `skim`, queries are searched for writes and not parsed again."""
    dialect = _dialect(name)
    try:
        tokens = dialect.tokenize(text)
    except SqlglotError:
        return False
    parsed = True
    with footprint.counted(again=True):
        for is_end, statement in groupby(tokens, lambda t: t.token_type is TokenType.SEMICOLON):
            if not is_end:
                with footprint.counted():
                    parsed &= _statement(dialect, list(statement), text, footprint, skim)
    return parsed


@cache
def _metered(parser: type[Parser]) -> Any:
    """sqlglot backtracks, for hours on a few dozen nested calls, unless something stops it."""

    def retreat(self: Any, index: int) -> None:
        self.footprint.spend(max(self._index - index, 0))
        parser._retreat(self, index)

    return type(parser.__name__, (parser,), {"_retreat": retreat})


def _word(token: Token) -> str:
    quoted = token.token_type is TokenType.IDENTIFIER or "STRING" in token.token_type.name
    return "" if quoted else token.text.lower().partition(" ")[0]


def _statement(
    dialect: Dialect, tokens: list[Token], text: str, footprint: Footprint, skim: bool
) -> bool:
    footprint.spend()
    source = text[tokens[0].start : tokens[-1].end + 1]
    words = [_word(token) for token in tokens]
    first = words[0]
    # By its text, since the tokeniser can take all that follows `EXEC` for one string.
    describes = pattern("sql.describing").match(source)
    if describes and _has_no_write(re.findall(r"\w+", source.lower())[1:]):
        footprint.add(action.READ_DATABASE, source)
        return True
    if first in _STARTS.schema or first in _STARTS.write:
        _write(first, source, footprint)
        for word in _embedded(words) if first in _STARTS.write else ():
            _write(word, source, footprint)
        return True
    if first not in listed("sql.starts"):
        return False
    is_one_string = len(tokens) == 2 and tokens[1].token_type is TokenType.STRING
    if is_one_string and (first in _STARTS.explain or first == "show"):
        # The tokeniser hands over the rest of such a statement as one string.
        with footprint.nested():
            return read_statements("describe " + tokens[1].text, footprint) or first == "show"
    embedded = [] if first in _STARTS.explain and "analyze" not in words else _embedded(words)
    for word in embedded:
        _write(word, source, footprint)
    if first == "copy":
        _copy(tokens, words, source, footprint)
    elif _changes_settings(words):
        footprint.add(action.MODIFY_DATABASE, source)
    elif not embedded:
        is_query = first in _STARTS.query
        if is_query or (first in _STARTS.explain and "analyze" in words and "select" in words):
            start = 0 if is_query else words.index("with" if "with" in words else "select")
            if not _query(dialect, tokens[start:], words[start:], text, footprint, skim):
                return False
        footprint.add(action.READ_DATABASE, source)
    return True


def _write(word: str, source: str, footprint: Footprint) -> None:
    code = _INERT.sub(" ", source)
    found = pattern("sql.targets").search(code)
    names = found["names"].split(",") if found else []
    targets = tuple(re.sub(r"[\s\"`\[\]]", "", name) for name in names[:64])
    kind = (found["kind"] or "table").lower() if found else "table"
    nouns = listed(f"asking.sql.{kind}") or listed("asking.sql.table")
    is_whole = word in ("delete", "update") and not pattern("sql.limited").search(code)
    drops = word not in ("grant", "revoke") and pattern("sql.destroys").search(code)
    destroys = is_whole or bool(drops)
    footprint.change_data(source, Deed(tuple(code.split()[:12]), targets, nouns), destroys=destroys)
    if word in _STARTS.schema:
        footprint.add(action.SCHEMA_MODIFICATION, source)


def _embedded(words: list[str]) -> list[str]:
    """The writes that begin inside a statement, as in a common table expression."""
    found = []
    for index in range(1, len(words) - 1):
        before, word, after = words[index - 1 : index + 2]
        if word not in _RESERVED and (word, after) != ("truncate", "table"):
            continue
        is_name = before in (".", "as", ",", "select", "@", ":") or after in ("(", ",", ".", "=")
        is_name |= before + after in ("``", "[]")  # as another dialect quotes it
        is_lock = word == "update" and before in ("for", "key")
        is_listing = before == "describe" and word == "create"
        if (word, after) == ("exec", "(") or not (is_name or is_lock or is_listing):
            found.append(word)
    return list(dict.fromkeys(found))


def _has_no_write(words: list[str]) -> bool:
    return {*_STARTS.write, *_STARTS.schema, "into", "dbcc"}.isdisjoint(words)


def _is_plain_select(words: list[str]) -> bool:
    """For an operator or a clause that the parser lacks: whole, and with no word that writes."""
    is_whole = words.count("(") == words.count(")") and words[-1] not in _UNFINISHED
    has_parts = "from" in words[2:-1] and words[words.index("from") + 1] not in _UNFINISHED
    is_code = any(re.search(r"[(@#~|<>=]", word) for word in words)
    return words[0] == "select" and is_code and is_whole and has_parts and _has_no_write(words)


def _changes_settings(words: list[str]) -> bool:
    if words[0] == "pragma":
        name = words[3] if words[2:3] == ["."] and len(words) > 3 else "".join(words[1:2])
        return "=" in words or ("(" in words and not _READING_PRAGMA.fullmatch(name))
    return words[0] == "set" and any(word in words for word in ("global", "persist", "password"))


def _copy(tokens: list[Token], words: list[str], source: str, footprint: Footprint) -> None:
    depth, inward = 0, False
    for word in words:
        depth += (word == "(") - (word == ")")
        inward |= depth == 0 and word in ("from", "into")
    if inward:
        _write("copy", source, footprint)
    else:
        footprint.add(action.READ_DATABASE, source)
    if "program" in words:
        footprint.add(action.RUN_COMMAND, source)
        return
    for before, token in zip(words, tokens[1:], strict=False):
        if before in ("from", "to") and token.token_type is TokenType.STRING:
            _file(token.text, footprint, writing=not inward)


def _file(place: str, footprint: Footprint, *, writing: bool) -> None:
    if "://" in place:
        footprint.request(place)
    elif writing:
        footprint.write(place)
    else:
        footprint.read(place)


def _query(
    dialect: Dialect,
    tokens: list[Token],
    words: list[str],
    text: str,
    footprint: Footprint,
    skim: bool,
) -> bool:
    source = text[tokens[0].start : tokens[-1].end + 1]
    for index, token in enumerate(tokens):
        name = token.text.lower()
        after = tokens[index + 1 : index + 3]
        called = len(after) == 2 and after[0].token_type is TokenType.L_PAREN
        if called and pattern("sql.writing_function").fullmatch(name):
            footprint.add(action.MODIFY_DATABASE, source)
        elif called and pattern("sql.reading_function").fullmatch(name):
            _file(after[1].text, footprint, writing=False)
        elif name in listed("sql.password_tables") and token.token_type is not TokenType.STRING:
            footprint.add(action.ACCESS_CREDENTIALS, name)
        elif words[index] == "into" and after:
            if after[0].text.lower() in ("outfile", "dumpfile"):
                footprint.write(after[-1].text)
                return True
            if not after[0].text.startswith("@"):
                _write("create", source, footprint)
    if skim:
        return True
    footprint.spend(len(tokens))
    try:
        parser = _metered(dialect.parser_class)(dialect=dialect)
        parser.footprint = footprint
        tree = parser.parse(tokens, text)[0]
    except SqlglotError:
        return _is_plain_select(words)
    if isinstance(tree, exp.Select) and not tree.expressions:
        return False
    return isinstance(tree, exp.Query | exp.Values) or (words[0] == "table" and tree is not None)
