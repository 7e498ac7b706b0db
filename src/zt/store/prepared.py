"""Statements that every step runs."""

from collections import namedtuple
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Insert, Select, Update
from sqlalchemy.exc import DBAPIError

from zt.jsontext import Json


class Prepared:
    """Compiled once for each database and run on the driver's cursor.

    `Connection.execute` costs several times what these queries do. The values must be plain
    strings and numbers, since no type converts them.
    """

    def __init__(self, statement: Select[Any] | Insert | Update, sets: Sequence[str] = ()) -> None:
        self._statement = statement
        self._sets = list(sets) or None
        self._texts: dict[str, str] = {}
        self._row: Any = namedtuple("Row", map(str, statement.exported_columns.keys()))  # type: ignore[misc]

    def first(self, sql: Connection, values: Json) -> Any:
        rows = self._run(sql, values).fetchall()
        return self._row(*rows[0]) if rows else None

    def run(self, sql: Connection, values: Json) -> None:
        self._run(sql, values)

    def _run(self, sql: Connection, values: Json) -> Any:
        dialect = sql.dialect
        if not (text := self._texts.get(dialect.name)):
            compiled = self._statement.compile(dialect=dialect, column_keys=self._sets)
            text = self._texts[dialect.name] = str(compiled)
        return on_the_driver(sql, text, values)


def on_the_driver(sql: Connection, text: str, values: Json) -> Any:
    """The cursor. A failure is raised as SQLAlchemy would raise it, less the statement."""
    try:
        cursor = sql.connection.cursor()
        cursor.execute(text, values)
    except sql.dialect.loaded_dbapi.Error as error:
        raise DBAPIError(None, None, error) from None
    return cursor
