"""Adding hooks to a settings file's text and taking them out, with no other character changed."""

import json
import re
from typing import NamedTuple

from zt import jsontext
from zt.errors import BadInput
from zt.hooks.agents import Agent
from zt.jsontext import Json
from zt.validation import json_slip

_STRING = r'"(?:[^"\\]|\\.)*"'
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_BEFORE_VALUE = re.compile(rf"\s*(,?)\s*(?:({_STRING})\s*:\s*)?(?=[^\s}}\]])")
_OURS = re.compile(r"\bzt hook (claude-code|codex|gemini)\b")

Place = tuple[str | int, ...]


class _Member(NamedTuple):
    #: The comma before it, or for the first, just past the bracket.
    lead: int
    value: int
    end: int


def read(agent: Agent, text: str, what: str) -> Json:
    if text.startswith("\ufeff"):
        raise BadInput(f"{what} has a byte-order mark, which an agent may not read. Remove it.")
    try:
        plain = _without_comments(text) if agent.name == "gemini" else text
        settings = jsontext.loads(plain, pairs=jsontext.unique_keys)
    except json.JSONDecodeError as error:
        cause = json_slip(error) or f"{error.msg}, at column {error.colno}"
        raise BadInput(f"{what} line {error.lineno}: not valid JSON: {cause}") from None
    except ValueError as error:
        raise BadInput(f"{what} cannot be parsed: {error}") from None
    if not (isinstance(settings, dict) and isinstance(hooks := settings.get("hooks", {}), dict)):
        raise BadInput(f"{what} should be an object, and so should its `hooks`")
    for event in agent.events:
        if not isinstance(hooks.get(event, []), list):
            raise BadInput(f"{what}: hooks.{event} should be a list")
    return settings


def with_hooks(agent: Agent, text: str, entry: Json) -> tuple[str, list[str]]:
    """The new text, and the keys that it had already."""
    had = ["hooks"] if "hooks" in (settings := read(agent, text, "")) else []
    had += settings.get("hooks", {})
    if "hooks" not in had:
        return _append(text, (), "hooks", {event: [entry] for event in agent.events}), had
    for event in agent.events:
        if event in had:
            text = _append(text, ("hooks", event), None, entry)
        else:
            text = _append(text, ("hooks",), event, [entry])
    return text, had


def without_hooks(agent: Agent, text: str, had: list[str]) -> str:
    """What this leaves empty goes too, unless the file `had` it before."""
    for event in agent.events:
        for at, entry in enumerate(read(agent, text, "").get("hooks", {}).get(event, ())):
            hooks = entry.get("hooks") if isinstance(entry, dict) else None
            for place, hook in enumerate(hooks if isinstance(hooks, list) else ()):
                if _OURS.search(json.dumps(hook)):
                    path: Place = "hooks", event, at, "hooks", place
                    if len(entry["hooks"]) == 1:
                        path = path[:3]
                        while len(path) > 1 and path[-2] not in had and _is_alone(text, path):
                            path = path[:-1]
                    return without_hooks(agent, _remove(text, path), had)
    return text


def _without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)


def _members(text: str, path: Place) -> tuple[int, dict[str | int, _Member]]:
    """Where the object or list at `path` opens, and what is in it."""
    plain = _without_comments(text)
    start = _members(text, path[:-1])[1][path[-1]].value if path else plain.index("{")
    end, members = start + 1, dict[str | int, _Member]()
    while found := _BEFORE_VALUE.match(plain, end):
        lead = found.start(1) if found[1] else end
        _, end = json.JSONDecoder().raw_decode(plain, found.end())
        members[json.loads(found[2]) if found[2] else len(members)] = _Member(
            lead, found.end(), end
        )
    return start, members


def _is_alone(text: str, path: Place) -> bool:
    return len(_members(text, path[:-1])[1]) == 1


def _append(text: str, path: Place, key: str | None, value: object) -> str:
    """Last, because Codex knows which hooks the user has trusted by their places."""
    start, members = _members(text, path)
    at = max((member.end for member in members.values()), default=start + 1)
    added = "\n" + (f'"{key}": ' if key else "") + json.dumps(value, indent=2)
    newline = ("\r\n" if "\r\n" in text else "\n") + "  " * (len(path) + 1)
    return text[:at] + ("," if members else "") + added.replace("\n", newline) + text[at:]


def _remove(text: str, path: Place) -> str:
    members = _members(text, path[:-1])[1]
    lead, _, end = members.pop(path[-1])
    if members and text[lead] != ",":
        comma = min(members.values()).lead
        text = text[:comma] + text[comma + 1 :]
    return text[:lead] + text[end:]
