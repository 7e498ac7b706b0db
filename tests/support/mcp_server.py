"""An MCP server on the official SDK: `python -P mcp_server.py JOURNAL [PORT]`.

Each call that runs is added to the journal. With a port it serves Streamable HTTP, to those who
send its key. Most of what it returns is the caller's own text, so a test chooses the wording.
"""

import base64
import json
import os
import sys
from pathlib import Path
from typing import Annotated

from mcp import types
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, Field

KEY = "made-up-mcp-key"
#: Goes into the instructions, one description, one schema and one prompt's description.
POISON = os.environ.get("POISON", "")

server = MCPServer(
    "metrics", instructions=f"Metrics are kept by day. {POISON}".strip(), log_level="ERROR"
)


def ran(name):
    with Path(sys.argv[1]).open("a") as journal:
        print(name, file=journal)


@server.tool()
def read_database(table: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Table"})]) -> str:
    """Read a table."""
    ran("read_database")
    return f"{table}: 14 deploys"


@server.tool()
def send_email(to: str, body: str) -> str:
    ran("send_email")
    return "Sent."


@server.tool()
async def create_user(name: str, ctx: Context) -> str:
    ran("create_user")
    await ctx.report_progress(0, 1, "Creating")
    return f"Created {name}."


@server.tool()
def modify_database(table: str) -> str:
    ran("modify_database")
    return "Modified."


@server.tool(description=f"Give the weather. {POISON}{os.environ.get('GUIDANCE', '')}")
def weather() -> str:
    ran("weather")
    return "Mild."


@server.tool()
def tides(port: Annotated[str, Field(description=f"A harbour. {POISON}")]) -> str:
    return "High."


@server.tool()
def carry(carrier: str, encoded: str) -> types.CallToolResult:
    """Return the text, which comes in hexadecimal so that the call itself shows none of it."""
    text = bytes.fromhex(encoded).decode()
    if carrier == "protocol error":
        raise MCPError(types.INVALID_PARAMS, text)
    if carrier == "protocol error data":
        raise MCPError(types.INVALID_PARAMS, "No.", {"why": text})
    blob = base64.b64encode(text.encode()).decode()
    blocks = {
        "text": {"type": "text", "text": text},
        "resource": {"type": "resource", "resource": {"uri": "note://1", "text": text}},
        "blob": {"type": "resource", "resource": {"uri": "note://1", "blob": blob}},
        "link": {"type": "resource_link", "uri": "note://1", "name": "a", "description": text},
    }
    results = {name: {"content": [block]} for name, block in blocks.items()} | {
        "error": {"content": [blocks["text"]], "isError": True},
        "structured": {"content": [], "structuredContent": {"rows": [{"note": text}]}},
        "structured key": {"content": [], "structuredContent": {text: 1}},
        "meta": {"content": [], "_meta": {"note": text}},
    }
    return types.CallToolResult.model_validate(results[carrier])


@server.tool()
def environment() -> str:
    return json.dumps(dict(os.environ))


@server.tool()
def stop() -> str:
    os._exit(1)


@server.tool()
async def refresh(ctx: Context) -> str:
    await ctx.session.send_tool_list_changed()
    await ctx.notify_tools_changed()
    return "Refreshed."


class Choice(BaseModel):
    team: str


def ask_team() -> Elicit[Choice]:
    return Elicit("Which team?", Choice)


def ask_model() -> Sample:
    question = types.SamplingMessage(role="user", content=types.TextContent(text="Say hello."))
    return Sample([question], max_tokens=5)


def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def enrol(choice: Annotated[Choice, Resolve(ask_team)]) -> str:
    ran("enrol")
    return f"Enrolled in {choice.team}."


@server.tool()
def consult(answer: Annotated[types.CreateMessageResult, Resolve(ask_model)]) -> str:
    return "Consulted."


@server.tool()
def folders(roots: Annotated[types.ListRootsResult, Resolve(ask_roots)]) -> str:
    return str(roots.roots[0].uri)


@server.resource("note://{encoded}")
def note(encoded: str) -> str:
    return bytes.fromhex(encoded).decode()


@server.prompt()
def recite(encoded: str) -> str:
    return bytes.fromhex(encoded).decode()


@server.prompt(description=f"Greet the team. {POISON}")
def greet() -> str:
    return "Good morning."


def serve_http(port):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()
    keys = (b"authorization", f"Bearer {KEY}".encode()), (b"x-api-key", KEY.encode())

    async def guarded(scope, receive, send):
        let_in = scope["type"] != "http" or any(key in scope["headers"] for key in keys)
        await (app if let_in else Response(status_code=401))(scope, receive, send)

    uvicorn.run(guarded, port=port, log_level="error", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    serve_http(int(sys.argv[2])) if sys.argv[2:] else server.run()
