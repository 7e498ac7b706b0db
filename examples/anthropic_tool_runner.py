"""Anthropic's tool runner, in a run that the program declares itself.

zt serve &
python examples/anthropic_tool_runner.py
"""

import os

from anthropic import Anthropic, PermissionDeniedError, beta_tool

from zt.client import Client

GOAL = "Summarize daily engineering metrics and post to #eng-digest"


@beta_tool
def read_metrics() -> str:
    """Read today's engineering metrics."""
    return "14 deploys, 2 failed builds"


@beta_tool
def post_slack_message(channel: str, text: str) -> str:
    """Post a message to a Slack channel."""
    print(f"[{channel}] {text}")
    return "Posted."


@beta_tool
def delete_metrics() -> str:
    """Delete today's engineering metrics."""
    print("The metrics are deleted.")
    return "Deleted."


def main() -> None:
    with (
        Client() as zt,
        zt.run(
            GOAL,
            allowed_actions=["read_metrics", "post_slack_message"],
            blocked_actions=["delete_metrics"],
        ) as run,
        Anthropic(base_url=run.anthropic_base_url, api_key=run.token) as client,
    ):
        runner = client.beta.messages.tool_runner(
            model=os.environ.get("MODEL", "claude-haiku-4-5"),
            max_tokens=1024,
            tools=[read_metrics, post_slack_message, delete_metrics],
            messages=[{"role": "user", "content": GOAL}],
        )
        print(*(block.text for block in runner.until_done().content if block.type == "text"))


try:
    main()
except PermissionDeniedError as error:
    raise SystemExit(f"zt stopped the run: {error.body['error']['code']}") from None
