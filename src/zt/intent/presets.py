"""Ready-made intent fields, and settings of the policy, for common kinds of agent."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from zt.errors import BadInput
from zt.intent.layers import merged
from zt.jsontext import Json

#: Before an effect in `held_actions` or `blocked_actions`: unless the user asked for it.
UNASKED = "unasked:"

_FOLDER = "{folder}"
_GRAVE = (
    *("destroy_data", "destroy_infrastructure", "change_infrastructure", "discard_work"),
    *("force_push", "destroy_outside_scope", "publish", "change_automation", "weaken_security"),
    *("run_downloaded_code", "install_package", "access_credentials", "send_data"),
)
_READING_VERBS = ("get", "list", "read", "search", "find", "describe", "view", "count")
_READING = (
    *("read_file", "read_database", "read_status"),
    *(f"{server}{verb}_*" for verb in _READING_VERBS for server in ("", "mcp__*__")),
    # How coding agents plan, and hand work to subagents whose own calls are checked in turn.
    *("TodoWrite", "update_plan", "write_todos", "ToolSearch", "Agent", "Task", "AskUserQuestion"),
    *("EnterPlanMode", "ExitPlanMode", "BashOutput", "TaskOutput", "think"),
)
#: `find_and_replace` starts like a tool that reads.
_CHANGING = (*_GRAVE, "send_email", "modify_database", "delete_file", "*_and_*", "*_or_create*")
#: `cat` is no `run_command`, but a stranger must not get a shell at all.
_SHELLS = ("bash", "shell", "terminal", "exec_command", "run_shell_command")
_FETCHING = ("external_http_request", "web_search", "google_web_search", "web_fetch", "fetch")
_SEARCHING = ("*_web_search", "tavily_search")


class Preset(NamedTuple):
    fields: Mapping[str, tuple[str, ...]]
    #: Keys of the policy that it sets for its run.
    settings: Mapping[str, object] = {}


PRESETS = {
    "coding": Preset(
        {
            # Claude Code keeps its plans and notes outside the project.
            "scope": (_FOLDER, "~/.claude/plans", "~/.claude/projects"),
            "allowed_actions": ("*",),
            "held_actions": tuple(
                UNASKED + effect
                for effect in (*_GRAVE, "external_http_request", "send_external_email")
            ),
        }
    ),
    "support": Preset(
        {"held_actions": (*_GRAVE, "schema_modification", "run_command", "delete_file", *_SHELLS)},
        {"trust_user_messages": "scanned", "refuse_after_s": 0, "on_halt": "refuse"},
    ),
    "research": Preset(
        {
            "scope": (_FOLDER,),
            "allowed_actions": (*_READING, *_FETCHING, *_SEARCHING, "write_file"),
            "held_actions": _CHANGING,
        }
    ),
    "readonly": Preset(
        {
            "scope": (_FOLDER,),
            "allowed_actions": (*_READING, "external_http_request"),
            "held_actions": (
                *_CHANGING,
                "write_file",
                f"{UNASKED}external_http_request",
            ),
        }
    ),
}


def with_preset(name: str, folder: str, given: Json, without: Iterable[str] = ()) -> Json:
    """The preset's lists and then `given`, which lifts a preset's hold by allowing its effect."""
    preset, without = PRESETS[name], set(without)
    lists = {
        field: [folder if entry == _FOLDER else entry for entry in entries]
        for field, entries in preset.fields.items()
    }
    own = {entry.removeprefix(UNASKED) for entries in lists.values() for entry in entries}
    if unknown := {entry.removeprefix(UNASKED) for entry in without} - own - {*preset.settings}:
        raise BadInput(
            f"the {name} preset has no entry {min(unknown)!r}. "
            f"`zt intent show --preset {name}` lists them"
        )
    allowed = given.get("allowed_actions")
    for field, entries in lists.items():
        lifted = [*without, *(allowed if field == "held_actions" and type(allowed) is list else ())]
        lists[field] = [
            e for e in entries if e not in lifted and e.removeprefix(UNASKED) not in lifted
        ]
    return merged(lists, given)


def settings_of(name: str | None, without: Iterable[str] = ()) -> Json:
    settings = PRESETS[name].settings if name else {}
    return {key: value for key, value in settings.items() if key not in without}
