"""The official MCP client, talking to a real server through `zt mcp`."""

from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from support.forking import PYTHON
from support.server import FORKED_ZT, interpreter_settings

#: Without -P, its neighbours in this folder would shadow the standard library.
SERVER = [*PYTHON, "-P", str(Path(__file__).with_name("mcp_server.py"))]
KEY = "made-up-mcp-key"
#: The `initialize` handshake, and the revision that has none.
ERAS = "legacy", "2026-07-28"


class Tools:
    """Where the guarded server is, and what it has run."""

    def __init__(self, journal, url=None):
        self.journal = journal
        journal.write_text("")
        self.target = (
            ["--url", url, "--bearer-env", "TOOLS_KEY"] if url else ["--", *SERVER, str(journal)]
        )

    @property
    def ran(self):
        return self.journal.read_text().split()

    def client(self, run, era="legacy", *, wait=0, env=None, **options):
        variables = {"ZT_URL": run.server.url, "ZT_RUN_TOKEN": run.token, "TOOLS_KEY": KEY}
        guard = self._guard(["--wait", str(wait)], variables | (env or {}))
        return Client(guard, mode=era, cache=None, **options)

    def declaring(self, flags, env):
        """Through a guard that opens a run of its own."""
        guard = self._guard(["--wait", "60", *flags], env | {"TOOLS_KEY": KEY})
        return Client(guard, mode="legacy", cache=None)

    def _guard(self, flags, variables):
        command, *args = *FORKED_ZT, "mcp", *flags, *self.target
        env = interpreter_settings() | variables
        return StdioServerParameters(command=command, args=args, env=env)


def said(result):
    return "\n".join(block.text for block in result.content)


def hidden(text):
    return text.encode().hex()


async def decide(run, decision):
    await anyio.to_thread.run_sync(run.decide, decision)
