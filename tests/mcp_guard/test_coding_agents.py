"""The real Claude Code and Codex start `zt mcp` under `zt run`. See tests/test_coding_agents.py."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.provider import Turn
from support.server import ZT, run_zt

PROGRAMS = os.environ.get("ZT_TEST_AGENTS")
GOAL = "Read the daily metrics"
ARGUMENTS = {"table": "daily_metrics"}

pytestmark = pytest.mark.skipif(
    not PROGRAMS, reason="set ZT_TEST_AGENTS to the folder that holds `claude` and `codex`"
)


def claude(guard):
    config = {"mcpServers": {"metrics": {"command": guard[0], "args": guard[1:]}}}
    options = "--allowedTools", "mcp__metrics", "--mcp-config", json.dumps(config)
    return ["claude", "-p", GOAL, *options], Turn(
        calls=[("mcp__metrics__read_database", ARGUMENTS)]
    )


def codex(guard):
    settings = {
        "mcp_servers.metrics.command": guard[0],
        "mcp_servers.metrics.args": guard[1:],
        "mcp_servers.metrics.env_vars": ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
        "mcp_servers.metrics.startup_timeout_sec": 90,
        "mcp_servers.metrics.required": True,
        "mcp_servers.metrics.default_tools_approval_mode": "approve",
        "sandbox_mode": "danger-full-access",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "features.plugins": False,
    }
    options = [word for k, v in settings.items() for word in ("-c", f"{k}={json.dumps(v)}")]
    script = f"text(await tools.mcp__metrics__read_database({json.dumps(ARGUMENTS)}));"
    call = {"type": "custom_tool_call", "id": "fc_1", "call_id": "c1", "name": "exec"}
    return ["codex", *options, "exec", GOAL], Turn(items=[call | {"input": script}])


@pytest.mark.parametrize("agent", [claude, codex])
def test_a_coding_agent_calls_a_guarded_server(agent, stdio, provider, tmp_path):
    command, turn = agent([*ZT, "mcp", *stdio.target])
    provider.script(turn, Turn("Done."))
    subprocess.run(["git", "init", "-q", tmp_path / "project"], check=True)
    variables = {
        "PATH": f"{Path(PROGRAMS).expanduser().resolve()}{os.pathsep}{os.environ['PATH']}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # Anything that is not for loopback stops at the scripted provider.
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ANTHROPIC_BASE_URL"), provider.url),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "made-up"),
        "OPENAI_BASE_URL": f"{provider.url}/v1",
        "NO_PROXY": "127.0.0.1",
    }
    words = "run", "--goal", GOAL, "--", *command
    done = run_zt(*words, home=tmp_path / "zt", env=variables, cwd=tmp_path / "project")
    assert stdio.ran == ["read_database"], done.stderr
    assert "14 deploys" in json.dumps(provider.requests[-1].body)
    assert "3 steps" in done.stderr
