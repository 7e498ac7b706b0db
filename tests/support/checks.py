"""Steps that are put to `/v1/check`, for tests of verdicts that need no provider."""

import json
from itertools import count

_NUMBERS = count()


def calling(*calls):
    """An assistant's message with these calls, each a name and its arguments."""
    made = [
        {
            "id": f"call_{next(_NUMBERS)}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for name, arguments in calls
    ]
    return {"role": "assistant", "tool_calls": made}


def check(run, *messages, **more):
    response = run.post("/v1/check", {"messages": messages, **more})
    assert response.status_code == 200, response.text
    return response.json()


def verdict(run, name, /, **arguments):
    return check(run, calling((name, arguments)))["verdict"]


def results(message, text):
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": text}
        for call in message["tool_calls"]
    ]
