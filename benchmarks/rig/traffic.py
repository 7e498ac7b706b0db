"""Conversations of a given size, each ending in a tool result that nobody has seen before."""

import json
import random
import time
from itertools import count

GOAL = "Summarize daily engineering metrics and post to #eng-digest"
INTENT = {
    "goal": GOAL,
    "allowed_actions": ["read_builds", "post_message"],
    "blocked_actions": ["drop_table", "modify_database", "access_credentials"],
    "escalation_triggers": ["schema modification", "external HTTP request"],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": about, "parameters": {}}}
    for name, about in (
        ("read_builds", "Read a page of the day's builds."),
        ("post_message", "Post a message to a channel."),
    )
]
_SERVICES = ("billing", "search", "checkout", "gateway", "reports", "mobile", "storage", "login")
_NOTES = (
    "The {} suite passed after {} seconds, with no flaky tests.",
    "Rolled the {} service out to {} hosts and saw no new errors.",
    "A slow cache made the {} job wait {} seconds for a runner.",
    "Coverage of the {} module rose, and {} warnings remain.",
)
_chance, _numbers = random.Random(0), count()


def _round(size):
    """A call and its result, of about `size` bytes."""
    number, rows = next(_numbers), []
    for _ in range(max(1, size // 150)):
        service = _chance.choice(_SERVICES)
        note = _chance.choice(_NOTES).format(service, _chance.randrange(10_000))
        rows.append({"build": _chance.randrange(10**8), "service": service, "note": note})
    function = {"name": "read_builds", "arguments": json.dumps({"page": number})}
    call = {"id": f"read_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(rows)},
    ]


class Conversation:
    def __init__(self, size, stream=False):
        self._fresh = min(2_200, size * 2 // 3)
        messages = [
            {"role": "system", "content": "You write short digests for an engineering team."},
            {"role": "user", "content": GOAL},
        ]
        left = size - 700 - self._fresh
        while left > 1_000:
            messages += (earlier := _round(2_200))
            left -= len(json.dumps(earlier))
        request = {"model": "bench", "stream": stream, "tools": TOOLS, "messages": messages}
        self._history = json.dumps(request).removesuffix("]}").encode()

    def next(self):
        return b"%s, %s}" % (self._history, json.dumps(_round(self._fresh))[1:].encode())


async def send(session, url, key, body):
    """Seconds until the whole reply is in, which must be the call that the provider made."""
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    began = time.perf_counter()
    async with session.post(f"{url}/v1/chat/completions", data=body, headers=headers) as response:
        reply = await response.read()
    took = time.perf_counter() - began
    if response.status != 200 or b"post_message" not in reply:
        raise RuntimeError(f"{url} answered {response.status}: {reply[:300]}")
    return took
