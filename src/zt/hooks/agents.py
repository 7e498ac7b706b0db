"""Each agent's settings, events and answers."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from zt.jsontext import Json

#: How long the agent waits for a hook. After that, some run the call.
TIMEOUT_S = 3_600
#: Tells a user's hook from a project's in Codex, which runs both. The others run equal ones once.
INSTALLED_FOR = "ZT_HOOK_INSTALLED_FOR"

#: Parts of a result that the agent keeps for its display, and does not show the model.
_UNSHOWN = "type", "originalFile", "structuredPatch", "returnDisplay"
_MEDIA = "[A-Za-z0-9+/=]{4096,}"


class Agent(NamedTuple):
    name: str
    title: str
    #: Its folder in a project or a home, and the variable that moves the one in the home.
    folder: str
    variable: str
    user_file: str
    project_file: str
    #: From its names for events to the kinds that a session handles.
    events: dict[str, str]
    #: What its settings say of each hook, besides the command.
    options: Json
    #: What the user must do before it runs the hooks.
    trust: str
    #: Finds where a prompt stops being the user's words, and carries a file or a task's output.
    carried: str = "(?!)"

    def split(self, prompt: str) -> tuple[str, str]:
        found = re.search(self.carried, prompt)
        return (prompt[: found.start()], prompt[found.start() :]) if found else (prompt, "")

    def asks_a_person(self, event: Json) -> bool:
        """Codex cannot ask for a hook, and Gemini CLI does not say whether anyone is there."""
        attended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"
        prompts = event.get("permission_mode") != "bypassPermissions"
        return self.name == "claude-code" and attended and prompts

    def deny(self, kind: str, reason: str) -> Json:
        if kind == "prompt" or "PreToolUse" not in self.events:
            return {"decision": "block", "reason": reason}
        return permission("deny", reason)


def permission(decision: str, reason: str) -> Json:
    said = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}}


def texts(value: object, unshown: tuple[str, ...] = _UNSHOWN) -> Iterator[str]:
    """The strings in a result that could reach the model. Below its top, the keys are a tool's."""
    if isinstance(value, dict):
        shown = {key: item for key, item in value.items() if key not in unshown}
        value = [*(key for key in shown if not key.isidentifier()), *shown.values()]
    if isinstance(value, list):
        for item in value:
            yield from texts(item, ())
    elif isinstance(value, str) and value and not re.fullmatch(_MEDIA, value):
        yield value


_EVENTS = {"UserPromptSubmit": "prompt", "PreToolUse": "call", "PostToolUse": "result"}
_STATUS = "zt is checking. If this lasts, run `zt holds`"
_OPTIONS = {"timeout": TIMEOUT_S, "onFailure": "block", "statusMessage": _STATUS}
_CLAUDE_CODE = Agent(
    *("claude-code", "Claude Code", ".claude", "CLAUDE_CONFIG_DIR"),
    *("settings.json", "settings.local.json"),
    events=_EVENTS | {"PostToolUseFailure": "result", "PostToolBatch": "batch_end"},
    options=_OPTIONS,
    trust="Start a new session. Hooks run once you have trusted the folder; /hooks lists them.",
    carried=r"\A\s*<(?:[a-z]+-[a-z-]+|channel)[ >]",
)
_CODEX = Agent(
    *("codex", "Codex", ".codex", "CODEX_HOME", "hooks.json", "hooks.json"),
    events=_EVENTS,
    options=_OPTIONS,
    trust="Codex skips hooks until you trust them, and `codex exec` does not say so. "
    "Start `codex`, trust the folder, then trust zt's three hooks when it asks.",
)
_GEMINI = Agent(
    *("gemini", "Gemini CLI", ".gemini", "GEMINI_CLI_HOME", "settings.json", "settings.json"),
    events={"BeforeAgent": "prompt", "BeforeTool": "call", "AfterTool": "result"},
    options={"timeout": TIMEOUT_S * 1000, "name": _STATUS},
    trust="Gemini CLI skips hooks in a folder that you have not trusted. "
    "Start `gemini` and trust it; /hooks lists them.",
    carried="--- Content from referenced files ---",
)
AGENTS = {agent.name: agent for agent in (_CLAUDE_CODE, _CODEX, _GEMINI)}
