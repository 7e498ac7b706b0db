"""Ready-made intent fields for common kinds of agent."""

from collections.abc import Callable, Mapping

from zt.jsontext import Json


def _coding(folder: str) -> Json:
    return {
        # Claude Code keeps its plans and notes outside the project.
        "scope": [folder, "~/.claude/plans", "~/.claude/projects"],
        "allowed_actions": ["*"],
        "blocked_actions": ["access_credentials"],
        # Each has every word of one effect, in an order that talk and file contents do not use.
        "escalation_triggers": [
            "an HTTP request that goes to an external host",
            "a push that changes a remote by force",
            "changes that destroy files outside the folders in scope",
        ],
    }


#: From the working folder, as an absolute path, to lists that are merged into an intent.
PRESETS: Mapping[str, Callable[[str], Json]] = {"coding": _coding}
