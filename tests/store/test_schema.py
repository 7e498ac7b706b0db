import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.server import execute

from zt.errors import BadInput
from zt.home import Home
from zt.store import schema
from zt.store.engine import connect
from zt.store.opening import open_database, upgrade


def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path, new_database):
    home = Home(tmp_path, new_database().get("ZT_DATABASE_URL", ""))
    engine = connect(home)
    with engine.begin() as sql:
        upgrade(sql)
        context = MigrationContext.configure(sql)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
    engine.dispose()


def test_a_database_from_a_later_release_is_left_alone(tmp_path, new_database):
    env = new_database()
    home = Home(tmp_path, env.get("ZT_DATABASE_URL", ""))
    open_database(home).close()
    execute(tmp_path, env, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(BadInput, match="Upgrade zt"):
        open_database(home)
