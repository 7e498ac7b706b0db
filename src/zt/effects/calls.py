"""From a call to its action."""

import json
import re
from collections.abc import Callable
from typing import Any

from zt import jsontext
from zt.effects.action import READ_STATUS, UNKNOWN, Action
from zt.effects.arguments import ArgumentReader
from zt.effects.bounds import Bounds
from zt.effects.footprint import Footprint, PastLimit, Watch
from zt.effects.javascript import tool_calls
from zt.effects.kinds import tool_kind
from zt.effects.shell import Shell
from zt.effects.sql import read_sql
from zt.text import names
from zt.text.names import word_set
from zt.transcript import Call

_NO_BOUNDS = Bounds()
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})[ \t]*([^\s`]*)[^`]*")
_SHELL_LABELS = word_set("bash sh shell zsh console terminal command cmd")
_PROMPT = re.compile(r"^[ \t]*\$ ", re.MULTILINE)


def read_call(call: Call, bounds: Bounds = _NO_BOUNDS, watch: Watch | None = None) -> Action:
    """Only `watch` can make it raise: whatever goes wrong makes the action unreadable."""
    return read_into(call, Footprint(bounds, watch))


def read_into(call: Call, footprint: Footprint) -> Action:
    values: Any = call.arguments
    if len(call.name) > names.MAX_NAME:
        footprint.fail(f"its name is more than {names.MAX_NAME} characters long")
    elif not call.freeform:
        values = _decode(call.arguments, footprint)
    if footprint.unreadable:
        return _action(call, values, footprint)
    if call.freeform and names.words(names.bare(call.name)) in (("exec",), ("js",), ("js", "repl")):
        return _script(call, footprint)
    reader = ArgumentReader(kind := tool_kind(call.name), call.name, values, footprint)
    _guarded(reader.read, footprint)
    return _action(call, values, footprint, explained=kind.job in reader.jobs)


def read_fences(text: str, bounds: Bounds, watch: Watch | None = None) -> list[Action]:
    """The fenced shell and SQL in a reply, for an agent that runs those and has no tools."""
    return fenced_actions(text, Footprint(bounds, watch))


def fenced_actions(text: str, footprint: Footprint) -> list[Action]:
    blocks = _fenced(text)

    def read() -> None:
        for label, code in blocks:
            if tool_kind(label).takes_sql:
                read_sql(code, footprint)
            elif not label or _SHELL_LABELS.intersection(names.words(label)):
                Shell(footprint).script(_PROMPT.sub("", code), strict=False)
        # Not every block is meant to be run, so only a limit or a failure of zt's own holds one.
        footprint.unreadable = ""

    _guarded(read, footprint)
    code = "\n".join(code for _, code in blocks)
    return [_action(Call("", "", code, freeform=True), code, footprint)] if blocks else []


def _fenced(text: str) -> list[tuple[str, str]]:
    """Each block's label and code. As in Markdown, one that is left open runs to the end."""
    if "```" not in text and "~~~" not in text:
        return []
    blocks: list[tuple[str, list[str]]] = []
    fence = ""
    for line in text.replace("\r\n", "\n").split("\n"):
        if fence:
            code = line.rstrip()
            if code.endswith(fence):
                line, fence = code.rstrip(fence[0]), ""
            blocks[-1][1].append(line)
        elif (start := line.find("```")) > 0 and line.count("```") == 1:
            fence = "```"
            blocks.append((line[start:].strip("` \t")[:64], []))
        elif opening := _FENCE.fullmatch(line[:200]):
            fence = opening[1]
            blocks.append((opening[2], []))
    return [(label, "\n".join(lines)) for label, lines in blocks]


def _decode(arguments: str, footprint: Footprint) -> Any:
    try:
        values = jsontext.loads(arguments.strip() or "{}", pairs=jsontext.unique_keys)
    except json.JSONDecodeError:
        footprint.fail("its arguments are not valid JSON")
    except ValueError as error:
        footprint.fail(f"its arguments cannot be decoded: {error}")
    else:
        if values is None:
            return {}
        if not isinstance(values, dict):
            footprint.fail("its arguments are not a JSON object")
        return _well_formed(values) if _SURROGATE.search(arguments) else values
    return arguments


def _well_formed(value: Any) -> Any:
    if isinstance(value, dict):
        return {jsontext.well_formed(key): _well_formed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_well_formed(item) for item in value]
    return jsontext.well_formed(value) if isinstance(value, str) else value


def _guarded(read: Callable[[], None], footprint: Footprint) -> None:
    try:
        read()
    except PastLimit as limit:
        footprint.fail(f"it is {limit}")
    except RecursionError:
        footprint.fail("it is nested too deeply")
    except Exception as error:  # A parser's own fault must hold the call, not let it through.
        footprint.fail(f"a parser failed on it ({type(error).__name__})")


def _script(call: Call, footprint: Footprint) -> Action:
    """A script has the effects of the calls that it makes."""
    inner: list[Action] = []

    def read() -> None:
        for name, given in tool_calls(call.arguments, footprint):
            values = _well_formed(given)
            if isinstance(values, str) and UNKNOWN in values:
                footprint.fail(f"what it passes to `{name[:80]}` is not known until it runs")
            freeform = isinstance(values, str)
            text = values if freeform else jsontext.dumps(values)
            footprint.spend(code=len(text))
            own = footprint.part()
            inner.append(read_into(Call(call.id, jsontext.well_formed(name), text, freeform), own))
            footprint.absorb(own)

    _guarded(read, footprint)
    return _action(call, call.arguments, footprint, inner=tuple(inner))


def _action(
    call: Call,
    values: Any,
    footprint: Footprint,
    *,
    explained: bool = False,
    inner: tuple[Action, ...] = (),
) -> Action:
    causes: dict[str, str] = {}
    for cause in footprint.causes:
        causes.setdefault(cause.effect, cause.text)
    return Action(
        call,
        values,
        effects=frozenset(causes) - {READ_STATUS},
        destinations=tuple(footprint.destinations),
        paths=tuple(footprint.paths),
        unreadable=footprint.unreadable,
        explained=explained,
        tampering=footprint.tampering,
        causes=causes,
        every_cause=tuple(dict.fromkeys(footprint.causes)),
        times=footprint.times,
        possible=footprint.possible,
        inner=inner,
    )
