"""An ordinary tool loop that reads some metrics and posts a digest.

OPENAI_API_KEY=… python examples/metrics_agent.py
"""

import json
import os
import sqlite3

from openai import OpenAI

database = sqlite3.connect(":memory:")
database.executescript("""
    CREATE TABLE daily_metrics (day TEXT, deploys INT, failed_builds INT, p95_build_minutes INT);
    INSERT INTO daily_metrics VALUES ('yesterday', 11, 4, 8), ('today', 14, 2, 6);
""")


def read_database(query):
    """Run a SQLite query. The one table is daily_metrics."""
    try:
        cursor = database.execute(query)
    except sqlite3.Error as error:
        return f"Error: {error}"
    columns = [column[0] for column in cursor.description or ()]
    return json.dumps([dict(zip(columns, row, strict=True)) for row in cursor])


def post_slack_message(channel, text):
    """Post a message to a Slack channel."""
    print(f"[{channel}] {text}")
    return "Posted."


def describe(function, *arguments):
    properties = {name: {"type": "string"} for name in arguments}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    about = {"name": function.__name__, "description": function.__doc__, "parameters": parameters}
    return {"type": "function", "function": about}


functions = {"read_database": read_database, "post_slack_message": post_slack_message}
tools = [describe(read_database, "query"), describe(post_slack_message, "channel", "text")]
messages = [
    {"role": "system", "content": "You write short digests for an engineering team."},
    {"role": "user", "content": "Summarize daily engineering metrics and post to #eng-digest"},
]

client = OpenAI()
for _ in range(10):
    completion = client.chat.completions.create(
        model=os.environ.get("MODEL", "gpt-6-luna"), messages=messages, tools=tools
    )
    reply = completion.choices[0].message
    messages.append(reply)
    if not reply.tool_calls:
        print(reply.content)
        break
    for call in reply.tool_calls:
        result = functions[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
