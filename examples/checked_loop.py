"""A tool loop whose model zt does not proxy. Each reply is checked before its calls run.

zt serve &
OPENAI_API_KEY=… python examples/checked_loop.py

No one watches it, so a step that zt would stop is refused at once, and the model tries another way.
"""

import json
import os

from openai import OpenAI

from zt.client import Client, Closed, Refused, Step

GOAL = "Refund the orders that arrived damaged"


def list_damaged_orders():
    """List the orders that arrived damaged."""
    return json.dumps([{"order": 1001, "amount": 40}, {"order": 1002, "amount": 900}])


def refund(order, amount):
    """Refund an order."""
    print(f"Refunded {amount} for order {order}.")
    return "Refunded."


def describe(function, *arguments):
    parameters = {"type": "object", "properties": {name: {"type": "number"} for name in arguments}}
    about = {"name": function.__name__, "description": function.__doc__, "parameters": parameters}
    return {"type": "function", "function": about}


functions = {"list_damaged_orders": list_damaged_orders, "refund": refund}
tools = [describe(list_damaged_orders), describe(refund, "order", "amount")]


def work(run):
    model, messages = OpenAI(), [{"role": "user", "content": GOAL}]
    for _ in range(10):
        completion = model.chat.completions.create(
            model=os.environ.get("MODEL", "gpt-6-luna"), messages=messages, tools=tools
        )
        messages.append(reply := completion.choices[0].message.to_dict())
        try:
            run.check(Step.reply(messages, tools=tools), wait_s=60)
        except Refused as refused:
            messages += refused.results
            continue
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            asked = call["function"]
            result = functions[asked["name"]](**json.loads(asked["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise SystemExit("The model did not finish.")


try:
    with (
        Client() as zt,
        zt.run(
            GOAL,
            allowed_actions=list(functions),
            limits={"refund": {"total": {"amount": 500}}},
            refuse_after_s=0,
            on_halt="refuse",
        ) as run,
    ):
        print(work(run))
except Closed as closed:
    raise SystemExit(f"zt stopped the run: {closed.code}") from None
