"""The OpenAI Agents SDK, in a run that the program declares itself.

zt serve &
python examples/openai_agents_sdk.py
"""

import asyncio
import os

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI, PermissionDeniedError

from zt.client import AsyncClient

GOAL = "Summarize daily engineering metrics and post to #eng-digest"


@function_tool
def read_metrics() -> str:
    """Read today's engineering metrics."""
    return "14 deploys, 2 failed builds"


@function_tool
def post_slack_message(channel: str, text: str) -> str:
    """Post a message to a Slack channel."""
    print(f"[{channel}] {text}")
    return "Posted."


@function_tool
def delete_metrics() -> str:
    """Delete today's engineering metrics."""
    print("The metrics are deleted.")
    return "Deleted."


async def main() -> None:
    # Traces would go straight to OpenAI, with the run token as their key.
    set_tracing_disabled(True)
    async with (
        AsyncClient() as zt,
        zt.run(
            GOAL,
            allowed_actions=["read_metrics", "post_slack_message"],
            blocked_actions=["delete_metrics"],
        ) as run,
        AsyncOpenAI(base_url=run.openai_base_url, api_key=run.token) as client,
    ):
        agent = Agent(
            name="Digest",
            instructions="You write short digests for an engineering team.",
            model=OpenAIResponsesModel(os.environ.get("MODEL", "gpt-6-luna"), client),
            tools=[read_metrics, post_slack_message, delete_metrics],
        )
        print((await Runner.run(agent, GOAL)).final_output)


try:
    asyncio.run(main())
except PermissionDeniedError as error:
    raise SystemExit(f"zt stopped the run: {error.code}") from None
