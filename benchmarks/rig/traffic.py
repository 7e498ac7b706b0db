"""An agent's loop: each request has the model's last call, and a result that nobody has seen."""

import json
import random
import time
from collections import deque
from itertools import count

GOAL = "Summarize daily engineering metrics and post to #eng-digest"
INTENT = {
    "goal": GOAL,
    "allowed_actions": ["read_builds", "post_message"],
    "blocked_actions": ["drop_table", "modify_database", "access_credentials"],
    "escalation_triggers": ["schema modification", "external HTTP request"],
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": about,
            "parameters": {"type": "object", "properties": {k: {"type": t} for k, t in fields}},
        },
    }
    for name, about, fields in (
        ("read_builds", "Read a page of the day's builds.", [("page", "integer")]),
        ("post_message", "Post to a channel.", [("channel", "string"), ("text", "string")]),
    )
]
_SERVICES = ("billing", "search", "checkout", "gateway", "reports", "mobile", "storage", "login")
_NOTES = (
    "The {} suite passed after {} seconds, with no flaky tests.",
    "Rolled the {} service out to {} hosts and saw no new errors.",
    "A slow cache made the {} job wait {} seconds for a runner.",
    "Coverage of the {} module rose, and {} warnings remain.",
)
_chance, _starts = random.Random(0), count(0, 1_000_000)


def call_of(number):
    """What the model calls at this step. It reads twice, and then acts."""
    name, arguments = "read_builds", {"page": number}
    if number % 3 == 2:
        text = f"Daily engineering metrics: {number} builds passed, and deploys were on time."
        name, arguments = "post_message", {"channel": "#eng-digest", "text": text}
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{number}", "type": "function", "function": function}


def _round(number, size):
    """A call and its result as they stand in a request. A page has about `size` bytes."""
    call, result = call_of(number), []
    if call["function"]["name"] == "post_message":
        result = {"ok": True, "message": _chance.randrange(10**12)}
    else:
        for _ in range(max(1, size // 150)):
            service = _chance.choice(_SERVICES)
            note = _chance.choice(_NOTES).format(service, _chance.randrange(10_000))
            result.append({"build": _chance.randrange(10**8), "service": service, "note": note})
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)},
    ]
    return json.dumps(messages)[1:-1].encode()


class Conversation:
    """One run's requests. The agent drops its oldest rounds, to stay at about `size` bytes."""

    def __init__(self, size, stream=False):
        messages = [
            {"role": "system", "content": "You write short digests for an engineering team."},
            {"role": "user", "content": GOAL},
        ]
        request = {"model": "bench", "stream": stream, "tools": TOOLS, "messages": messages}
        self._opening = json.dumps(request).removesuffix("]}").encode()
        self._page, self._room = min(2_200, size * 2 // 3), size - len(self._opening)
        self._numbers, self._rounds = count(next(_starts)), deque()
        while self._room > 0:
            self._add()

    def next(self):
        self._add()
        while self._room + len(self._rounds[0]) <= 0:
            self._room += len(self._rounds.popleft())
        return b"%s, %s]}" % (self._opening, b", ".join(self._rounds))

    def _add(self):
        self._rounds.append(_round(next(self._numbers), self._page))
        self._room -= len(self._rounds[-1])


async def send(session, url, key, body):
    """Seconds until the whole reply is in, which must be the call that the provider made."""
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    began = time.perf_counter()
    async with session.post(f"{url}/v1/chat/completions", data=body, headers=headers) as response:
        reply = await response.read()
    took = time.perf_counter() - began
    if response.status != 200 or b'"call_' not in reply:
        raise RuntimeError(f"{url} answered {response.status}: {reply[:300]}")
    return took
