import json
import subprocess
import sys

import pytest
from mcp.shared.exceptions import MCPError
from support.guarded import SERVER, said
from support.server import OPERATOR_TOKEN, ZT, clean_environment, run_zt

#: Never contacted: each use of it is refused first.
URL = "https://tools.example/mcp"

#: Like a coding agent, it hands its own environment to the MCP servers that it starts.
AGENT = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters

async def main():
    guard = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    async with Client(guard) as client:
        print((await client.call_tool("environment")).content[0].text)
        await client.call_tool("modify_database", {"table": "daily_metrics"})

asyncio.run(main())
"""


def test_it_needs_no_settings_when_started_by_the_run_command(stdio, tmp_path):
    done = run_zt(
        *("run", "--goal", "Look at the environment", "--blocked", "modify_database", "--"),
        *(sys.executable, "-c", AGENT, *ZT, "mcp", *stdio.target),
        home=tmp_path / "home",
        env={"TEAM": "platform"},
    )
    assert done.returncode == 3, done.stderr
    assert stdio.ran == []
    assert json.loads(done.stdout)["TEAM"] == "platform"
    assert "zt_run_" not in done.stdout
    assert "127.0.0.1" not in done.stdout


@pytest.mark.anyio
async def test_the_server_gets_its_own_settings_and_none_of_zts(server, stdio):
    run = server.declare(allowed_actions=["*"])
    own = {"DATABASE_PASSWORD": "made-up", "OPENAI_API_KEY": "sk-the-servers-own"}
    zts = {"ZT_TOKEN": OPERATOR_TOKEN, "LF_ALIGNMENT_API_KEY": "x", "COPY": f"Bearer {run.token}"}
    async with stdio.client(run, env=own | zts) as client:
        seen = json.loads(said(await client.call_tool("environment")))
    assert seen.items() >= own.items()
    assert not seen.keys() & {*zts, "ZT_URL", "ZT_RUN_TOKEN"}


@pytest.mark.anyio
async def test_an_http_server_gets_a_header_from_a_variable(server, http):
    run = server.declare()
    http.target[2:] = ["--header-env", "X-Api-Key=TOOLS_KEY"]
    async with http.client(run) as client:
        assert (await client.list_tools()).tools
    async with http.client(run, "2026-07-28", env={"TOOLS_KEY": "wrong"}) as client:
        with pytest.raises(MCPError, match="error response"):
            await client.list_tools()


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ([], {}, "name one server"),
        (["--url", URL, "--", *SERVER], {}, "name one server"),
        (["--", "no-such-server"], {}, "cannot find the command no-such-server"),
        (["--url", "tools"], {}, "--url should look like"),
        (["--url", URL, "--bearer-env", "UNSET"], {}, "is not set"),
        (["--url", URL, "--bearer-env", "ZT_RUN_TOKEN"], {}, "must not get"),
        (["--url", URL, "--header-env", "X-Key: 1"], {}, "should look like"),
        (["--", *SERVER], {"ZT_RUN_TOKEN": OPERATOR_TOKEN}, "needs a run token"),
        (["--", *SERVER], {"ZT_RUN_TOKEN": "", "ZT_TOKEN": OPERATOR_TOKEN}, "no run token"),
        (["--", *SERVER], {"ZT_RUN_TOKEN": "zt_run_unknown"}, "not a zt run token"),
    ],
)
def test_a_mistake_is_named_in_one_line(server, arguments, variables, message):
    variables = {"ZT_RUN_TOKEN": server.declare().token} | variables
    done = server.zt("mcp", *arguments, remote=True, env=variables)
    assert done.returncode in (1, 2)
    [line] = done.stderr.splitlines()
    assert message in line
    assert done.stdout == ""


def test_without_the_extra_it_says_what_to_install(tmp_path):
    program = "import sys, zt.cli; sys.modules['mcp'] = None; sys.exit(zt.cli.main())"
    done = subprocess.run(
        [sys.executable, "-c", program, "mcp", "--", *SERVER],
        env=clean_environment(tmp_path),
        capture_output=True,
        text=True,
    )
    assert "pip install 'zt-monitor[mcp]'" in done.stderr
