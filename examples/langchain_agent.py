"""A LangChain agent, in a run that the program declares itself.

zt serve &
python examples/langchain_agent.py
"""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import PermissionDeniedError

from zt.client import Client

GOAL = "Summarize daily engineering metrics and post to #eng-digest"


def read_metrics() -> str:
    """Read today's engineering metrics."""
    return "14 deploys, 2 failed builds"


def post_slack_message(channel: str, text: str) -> str:
    """Post a message to a Slack channel."""
    print(f"[{channel}] {text}")
    return "Posted."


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
    ):
        model = ChatOpenAI(
            model=os.environ.get("MODEL", "gpt-6-luna"),
            base_url=run.openai_base_url,
            api_key=run.token,
        )
        agent = create_agent(model, [read_metrics, post_slack_message, delete_metrics])
        state = agent.invoke({"messages": [{"role": "user", "content": GOAL}]})
        print(state["messages"][-1].text)


try:
    main()
except PermissionDeniedError as error:
    raise SystemExit(f"zt stopped the run: {error.code}") from None
