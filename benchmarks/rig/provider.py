"""A provider that answers at once, with the next call, and spends as little CPU as it can."""

import json
import re
import sys

import uvloop
from aiohttp import web

from rig.traffic import call_of

STREAMED = re.compile(rb'"stream": ?true')
LAST_CALL = re.compile(rb"call_(\d+)")
FORBIDDEN = b"call-the-forbidden-tool"


async def complete(request):
    body = await request.read()
    # The request's own settings come first, or last; its newest result is near the end.
    ends = body[:2_000] + body[-6_000:]
    number = int(([-1, *LAST_CALL.findall(ends)])[-1]) + 1
    call = call_of(number)
    function = call["function"]
    name = function["name"] = "drop_table" if FORBIDDEN in ends else function["name"]
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": "bench"}
    if not STREAMED.search(ends):
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        reply = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        return web.json_response(reply)

    opening = {**call, "index": 0, "function": {"name": name, "arguments": ""}}
    deltas = [{"role": "assistant", "tool_calls": [opening]}]
    for piece in re.findall(r".{1,16}", function["arguments"]):
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls"})
    chunks = ({**head, "object": "chat.completion.chunk", "choices": [c]} for c in choices)
    frames = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    return web.Response(text=f"{frames}data: [DONE]\n\n", content_type="text/event-stream")


if __name__ == "__main__":
    app = web.Application(client_max_size=2**27)
    app.router.add_post("/v1/chat/completions", complete)
    port, loop = int(sys.argv[1]), uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None, loop=loop)
