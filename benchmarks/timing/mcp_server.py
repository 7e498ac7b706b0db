"""An MCP server on standard input and output. A file has the tools, and another each result."""

import json
import sys
from pathlib import Path

for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        result = request["params"] | {"serverInfo": {"name": "bench", "version": "1"}}
    elif request["method"] == "tools/list":
        result = {"tools": json.loads(Path("tools.json").read_bytes())}
    else:
        result = {"content": [{"type": "text", "text": Path("result.txt").read_text("utf-8")}]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
