"""All that differs between SQLite and PostgreSQL."""

import sqlite3

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from zt.errors import BadInput
from zt.home import Home
from zt.store.prepared import on_the_driver

#: How long a write waits for a lock that another process has.
LOCK_WAIT_S = 3

_PRAGMAS = (
    "journal_mode = WAL",
    # A decision must outlast a power cut, not only a crash.
    "synchronous = FULL",
    "foreign_keys = ON",
    # What a closed run read must not linger in free pages.
    "secure_delete = ON",
    # In KB. Each connection has its own, and loses it whenever another one writes.
    "cache_size = -256",
)
# A frozen replica must not keep its locks, nor another's one writer wait on them for good.
_TIMEOUTS = (
    "SELECT set_config('lock_timeout', '{}ms', true),"
    " set_config('idle_in_transaction_session_timeout', '30s', true)"
)
# A server that vanishes without closing its connections is noticed in about 15 s.
_LIBPQ = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 3,
    "tcp_user_timeout": 15_000,
}


def connect(home: Home) -> Engine:
    return _postgresql(home.database_url) if home.database_url else _sqlite(home)


def _sqlite(home: Home) -> Engine:
    home.database_file.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(home.database_file)),
        paramstyle="named",
        connect_args={"isolation_level": None, "timeout": LOCK_WAIT_S},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise BadInput("ZT_DATABASE_URL should look like postgresql://user:password@host/database")
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args=_LIBPQ,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    except ImportError:
        raise BadInput("PostgreSQL needs an extra: install zt-monitor[postgres]") from None


def is_local(engine: Engine) -> bool:
    """Whether a read by key never waits: SQLite's readers need no lock and no network."""
    return engine.dialect.name == "sqlite"


def begin_write(sql: Connection, row_wait_s: float = LOCK_WAIT_S) -> None:
    """SQLite has no row locks, so it takes its one lock before the first read."""
    local = is_local(sql.engine)
    on_the_driver(sql, "BEGIN IMMEDIATE" if local else _TIMEOUTS.format(int(1000 * row_wait_s)), {})


def met_a_lock(error: Exception) -> bool:
    """Whether PostgreSQL gave up waiting for a row."""
    return isinstance(error, DBAPIError) and getattr(error.orig, "sqlstate", "") == "55P03"


def keep_brief(sql: Connection) -> None:
    """For the event loop's connection: it waits for no lock, and leaves the WAL to the others."""
    for pragma in ("busy_timeout = 0", "wal_autocheckpoint = 0"):
        on_the_driver(sql, f"PRAGMA {pragma}", {})


def begin_migration(sql: Connection) -> None:
    """Servers that start together take turns."""
    lock = "BEGIN IMMEDIATE" if is_local(sql.engine) else "SELECT pg_advisory_xact_lock(31348)"
    sql.exec_driver_sql(lock)


def begin_snapshot(sql: Connection) -> None:
    sqlite = sql.dialect.name == "sqlite"
    sql.exec_driver_sql("BEGIN" if sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def why(error: SQLAlchemyError) -> str:
    """The cause, without PostgreSQL's own message, which can quote a row or an address."""
    if met_a_lock(error):
        return "another transaction has the run locked"
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(cause, sqlite3.OperationalError) or type(cause) is sqlite3.DatabaseError:
        return str(cause)
    if type(cause).__name__ == "OperationalError":
        return "no connection to PostgreSQL"
    return type(cause).__name__
