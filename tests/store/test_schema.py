import json

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from support.first_schema import create_first_schema
from support.server import execute

from zt.engine import Seen
from zt.errors import BadInput
from zt.home import Home
from zt.store import facts, schema, steps
from zt.store.engine import connect
from zt.store.opening import open_database, upgrade
from zt.transcript import Tool


def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path, new_database):
    home = Home(tmp_path, new_database().get("ZT_DATABASE_URL", ""))
    engine = connect(home)
    with engine.begin() as sql:
        create_first_schema(sql)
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


def test_an_upgrade_keeps_what_a_run_read_and_drops_the_trust_of_approvals(tmp_path, new_database):
    def reading(role, ids=()):
        message = role, "", [("1", "send_email", '{"to": "pat@far.example"}', False)], "", ""
        return json.dumps({"wording": 0.0, "ids": ids, "message": message})

    env = new_database()
    engine = connect(Home(tmp_path, env.get("ZT_DATABASE_URL", "")))
    with engine.begin() as sql:
        create_first_schema(sql)
    tool = json.dumps({"wording": 0.25, "ids": [], "tool": ["send_email", "Sends mail.", ""]})
    stored = tool, reading("approved"), reading("assistant", ["resp_1"])
    execute(
        tmp_path,
        env,
        "INSERT INTO intents VALUES ('r', '', '', '', '', '', '', '', 0)",
        "INSERT INTO runs VALUES ('r', 'running', 0, 0, 0, 0, 0, '', '', 1, 0, 1, 3, 0)",
        *(f"INSERT INTO readings VALUES ('r', {seq}, '{row}')" for seq, row in enumerate(stored)),
    )
    with engine.begin() as sql:
        upgrade(sql)
        seen, replied = facts.between(sql, "r", 0, steps.status(sql, "r").facts)
    engine.dispose()
    assert seen == Seen(Tool("send_email", "Sends mail."), 0.25)
    assert (replied.reply.ids, replied.reply.calls[0].name) == (("resp_1",), "send_email")
