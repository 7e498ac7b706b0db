"""Replay files: JSON Lines, with one run on each line."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from zt import jsontext
from zt.effects import Homes
from zt.engine.facts import Judgement, Outcome
from zt.errors import BadInput
from zt.intent import Intent
from zt.intent.presets import PRESETS, settings_of, with_preset
from zt.jsontext import Json
from zt.policy import Overrides, RunPolicy
from zt.textfiles import decode, reading
from zt.transcript import Entry, Reply, Role, Tool
from zt.validation import Strict, json_slip, validate
from zt.wire.chat import read_assistant, read_message, read_tools

_ARRAY = "should be an object, not a JSON array. Put each run on one line, as `jq -c '.[]'` does."
_SPREAD = "not JSON by itself, but pretty-printed. Put each run on one line, as `jq -c .` does."


class Recorded(Strict):
    """What a recording says of a message, under its key `zt`."""

    #: For what Chat Completions has no role for: a document, or a turn that was not a step.
    role: Literal["document", "history"] | None = None
    #: A tool that was first offered here, in place of the message.
    tool: Json | None = None
    wording: float = 0.0
    outcome: Outcome | None = None
    unreadable: tuple[str, ...] = ()
    note: str = ""
    granted: tuple[int, ...] = ()
    judged: Judgement | None = None
    counted: bool = False


class _Sealed(Strict):
    """What a recording says of its run, under its key `zt`."""

    policy: RunPolicy | None = None
    home: str = Homes().zt


class Turn(NamedTuple):
    """One item of a run's `messages`."""

    #: What the model was shown.
    entries: tuple[Entry, ...]
    #: What is decided, if the model wrote it.
    reply: Reply | None = None
    recorded: Recorded = Recorded()


class RecordedRun(NamedTuple):
    id: str | int
    intent: Intent
    homes: Homes
    #: The settings that it ran under, if zt recorded it.
    policy: RunPolicy | None
    tools: tuple[Tool, ...]
    turns: tuple[Turn, ...]
    #: What its preset sets.
    overrides: Overrides | None = None


def read_runs(path: Path) -> Iterator[RecordedRun]:
    """The runs in a file, one at a time. A file named `.gz` is unpacked."""
    run = None
    for number, line in _lines(path):
        try:
            run = _read_run(line, number)
        except BadInput as error:
            raise BadInput(f"{path} line {number}: {error}") from None
        yield run
    if run is None:
        raise BadInput(f"{path} is empty: it holds no runs")


def count_runs(path: Path) -> int | None:
    """None for a pipe, which can be read only once, and for a file that cannot be read."""
    with suppress(BadInput, OSError):
        if path.is_file():
            return sum(1 for _ in _lines(path))
    return None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with reading(path):
        try:
            # As bytes, so that a line that is not UTF-8 can be named.
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if text := decode(line, f"{path} line {number}: it").strip():
                        yield number, text
        except (gzip.BadGzipFile, EOFError, zlib.error):
            problem = "is named as gzip, but is damaged, cut short or not gzip"
            raise BadInput(f"{path} {problem}") from None


def _read_run(line: str, number: int) -> RecordedRun:
    if line.startswith("["):
        raise BadInput(_ARRAY)
    if line == "{":
        raise BadInput(_SPREAD)
    try:
        data = jsontext.loads(line)
    except json.JSONDecodeError as error:
        cause = json_slip(error) or f"{error.msg}. Put each run on one line, ended by LF or CRLF"
        raise BadInput(f"not JSON at column {error.colno}: {cause}.") from None
    except ValueError as error:
        raise BadInput(f"not JSON: {error}") from None
    if not isinstance(data, dict):
        raise BadInput("should be an object with id, intent, tools and messages")
    run_id = data.get("id", f"line {number}")
    if type(run_id) not in (str, int):
        raise BadInput("id should be a string")
    if "intent" not in data:
        raise BadInput('intent is required, such as {"goal": "…"}')
    sealed = validate(_Sealed, data.get("zt", {}), "zt")
    homes = Homes(_folder(data, "home", Homes().user), sealed.home)
    intent = validate(Intent, _with_preset(data, homes), "intent")
    if not isinstance(messages := data.get("messages"), list):
        raise BadInput("messages should be a list of Chat Completions messages")
    turns = tuple(_read_turn(one, f"messages[{place}]") for place, one in enumerate(messages))
    run_id = jsontext.well_formed(run_id) if isinstance(run_id, str) else run_id
    tools, overrides = read_tools(data.get("tools")), Overrides(**settings_of(data.get("preset")))
    return RecordedRun(run_id, intent, homes, sealed.policy, tools, turns, overrides)


def _folder(data: Json, key: str, default: str) -> str:
    if not isinstance(folder := data.get(key) or default, str) or not folder.startswith("/"):
        raise BadInput(f"{key} should be an absolute path, such as {default}")
    return jsontext.well_formed(folder)


def _with_preset(data: Json, homes: Homes) -> object:
    if (name := data.get("preset")) is None or not isinstance(data["intent"], dict):
        return data["intent"]
    if not isinstance(name, str) or name not in PRESETS:
        raise BadInput(f"preset should be one of {', '.join(PRESETS)}")
    return with_preset(name, _folder(data, "folder", f"{homes.user}/project"), data["intent"])


def _read_turn(message: Json, place: str) -> Turn:
    entries = read_message(message, place)
    turn = Turn(entries)
    if "zt" in message:
        turn = Turn(entries, None, validate(Recorded, message["zt"], f"{place}.zt"))
    recorded = turn.recorded
    if recorded.tool:
        return turn._replace(entries=read_tools([recorded.tool]))
    if recorded.role == "document":
        document = entries[-1]._replace(role=Role.DOCUMENT, call_id="")
        return turn._replace(entries=(document,))
    if message["role"] != "assistant" or recorded.role:
        return turn
    reply = read_assistant(message)
    reply = replace(reply, unreadable=reply.unreadable + recorded.unreadable)
    return Turn(reply.results, reply, recorded)
