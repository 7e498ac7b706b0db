"""A command loads only what it uses."""

import pytest
from support.server import run_zt

SERVER = {"fastapi", "aiohttp", "numpy", "alembic"}


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("console", {*SERVER, "sqlalchemy", "pydantic"}),
        ("runs", {*SERVER, "tree_sitter"}),
        ("token list", SERVER),
    ],
)
def test_a_command_beside_a_server_loads_none_of_it(server, command, unused):
    env = server.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run_zt(*command.split(), home=server.home, env=env)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "zt.cli" in loaded
    assert not unused & loaded
