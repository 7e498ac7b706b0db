"""Opening a database: its schema brought up to date, and its key checked."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, insert, inspect, select
from sqlalchemy.exc import SQLAlchemyError

from zt.errors import BadInput, NotFound, Unavailable
from zt.home import Home
from zt.store import digests, schema
from zt.store.database import Database
from zt.store.engine import begin_migration, connect, why


def open_database(home: Home) -> Database:
    """For writing. Makes the home, the key and the tables on first use."""
    home.create()
    engine = connect(home)
    try:
        with engine.begin() as sql:
            begin_migration(sql)
            _migrate(sql)
            _bind_key(sql, home)
    except SQLAlchemyError as error:
        raise _cannot_open(home, error) from None
    digests.check_with(engine, key := home.key())
    return Database(engine, key)


def open_existing(home: Home) -> Engine:
    """For reading. Without the database's key, stored texts go unchecked."""
    if not home.database_url and not home.database_file.exists():
        raise NotFound(
            f"there is no database in {home.path} yet. Start with `zt serve` or `zt run`, "
            "or set ZT_URL to reach a server."
        )
    engine = connect(home)
    try:
        with engine.begin() as sql:
            if (revision := _revision(sql)) is None:
                raise NotFound("the database holds no zt log. Check ZT_HOME and ZT_DATABASE_URL.")
            if revision != schema.REVISION:
                begin_migration(sql)
                _migrate(sql)
            bound = sql.scalar(select(schema.log.c.public_key))
    except SQLAlchemyError as error:
        raise _cannot_open(home, error) from None
    with suppress(BadInput):
        if (key := home.key()).public.pem == bound:
            digests.check_with(engine, key)
    return engine


def _cannot_open(home: Home, error: SQLAlchemyError) -> Unavailable:
    place = "the database at ZT_DATABASE_URL" if home.database_url else home.database_file
    return Unavailable(f"cannot open {place}: {why(error)}")


def _revision(sql: Connection) -> str | None:
    if not inspect(sql).has_table("alembic_version"):
        return None
    return sql.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _migrate(sql: Connection) -> None:
    if (revision := _revision(sql)) is None:
        # The same tables as the migrations make, without the time and memory that Alembic takes.
        schema.metadata.create_all(sql)
        sql.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
        sql.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{schema.REVISION}')")
    elif revision > schema.REVISION:
        raise BadInput(f"the database is from a newer zt (format {revision}). Upgrade zt.")
    elif revision < schema.REVISION:
        upgrade(sql)


def upgrade(sql: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": sql})
    folder = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    command.upgrade(config, "head")


def _bind_key(sql: Connection, home: Home) -> None:
    bound = sql.scalar(select(schema.log.c.public_key))
    if bound is None:
        home.create_key()
        sql.execute(insert(schema.probe).values(id=1))
        sql.execute(
            insert(schema.log).values(id=1, public_key=home.key().public.pem, checkpoints=0)
        )
    elif not home.key_file.exists() or home.key().public.pem != bound:
        raise BadInput(
            f"the database was signed with a key that is not at {home.key_file}. "
            "Copy signing.key there from the server that made the database."
        )
