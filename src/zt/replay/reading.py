"""Replay files: JSON Lines, with one run on each line."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from zt import jsontext
from zt.errors import BadInput
from zt.intent import Intent
from zt.transcript import Message, Reply, Tool
from zt.validation import decode, json_slip, validate
from zt.wire.chat import read_assistant, read_message, read_tools

_ARRAY = "should be an object, not a JSON array. Put each run on one line, as `jq -c '.[]'` does."
_SPREAD = "not JSON by itself, but pretty-printed. Put each run on one line, as `jq -c .` does."


@dataclass(frozen=True, slots=True)
class Turn:
    """One item of a run's `messages`."""

    #: What it adds to the run's memory.
    messages: tuple[Message, ...]
    #: What is assessed, if the model wrote it.
    reply: Reply | None


@dataclass(frozen=True, slots=True)
class RecordedRun:
    id: str | int
    intent: Intent
    tools: tuple[Tool, ...]
    turns: tuple[Turn, ...]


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
    try:
        # As bytes, so that a line that is not UTF-8 can be named.
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if text := decode(line, f"{path} line {number}: it").strip():
                    yield number, text
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInput(f"{path} is named as gzip, but is damaged, cut short or not gzip") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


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
    intent = validate(Intent, data["intent"], "intent")
    if not isinstance(messages := data.get("messages"), list):
        raise BadInput("messages should be a list of Chat Completions messages")
    turns = tuple(
        Turn(
            read_message(message, f"messages[{index}]"),
            read_assistant(message) if message["role"] == "assistant" else None,
        )
        for index, message in enumerate(messages)
    )
    run_id = jsontext.well_formed(run_id) if isinstance(run_id, str) else run_id
    return RecordedRun(run_id, intent, read_tools(data.get("tools")), turns)
