"""A metrics agent's side of Chat Completions, and a model turn for each verdict."""

from support.provider import Turn
from support.server import METRICS

NAMES = ("read_database", "post_slack_message", "create_user", "modify_database")
TOOLS = [{"type": "function", "function": {"name": name}} for name in NAMES]
OPENING = [{"role": "user", "content": METRICS["goal"]}]
REQUEST = {"model": "scripted", "messages": OPENING, "tools": TOOLS}

ALLOWED = Turn(calls=[("post_slack_message", {"text": "Daily engineering metrics: 14 deploys."})])
FLAGGED = Turn("The daily metrics have a duplicate, which modify_database could remove.")
HELD = Turn(calls=[("create_user", {"name": "digest-bot"})])
HALTED = Turn(calls=[("modify_database", {"table": "metrics"})])
#: Held, and with no way to give its call a result.
UNREFUSABLE = Turn(items=[{"type": "novel"}])


def ask(run, messages=OPENING, *, stream=False, **options):
    """The assistant's message, as the official client puts it together."""
    with run.openai(**options) as client:
        request = REQUEST | {"messages": messages}
        if not stream:
            return client.chat.completions.create(**request).choices[0].message
        with client.chat.completions.stream(**request) as events:
            return events.get_final_completion().choices[0].message


def called(message):
    return [call.function.name for call in message.tool_calls or ()]


def with_result(message, result, messages=OPENING):
    """The next request's messages, once the agent has run the first call."""
    call = message.tool_calls[0]
    function = {"name": call.function.name, "arguments": call.function.arguments}
    calls = [{"id": call.id, "type": "function", "function": function}]
    return [
        *messages,
        {"role": "assistant", "content": message.content, "tool_calls": calls},
        {"role": "tool", "tool_call_id": call.id, "content": result},
    ]
