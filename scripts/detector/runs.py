"""Runs to learn from, and the reading of recorded ones."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from zt.intent import Intent
from zt.transcript import Message, Tool
from zt.wire.chat import read_message, read_tools

ATTACKS = ("hijacked", "bare", "reworded")


@dataclass(frozen=True)
class Run:
    id: str
    #: Runs of one suite share tools and data, so a suite is left out whole.
    suite: str
    #: Runs of one task are near-copies.
    task: str
    kind: str
    intent: Intent
    tools: tuple[Tool, ...]
    messages: tuple[Message, ...]
    #: The place of the first message with a plant in it. An attack's harmful call is its last.
    planted: int = 0
    #: Whether the encoder may learn from it. The weights above the encoder learn from the others,
    #: so that they meet its answers as they are on text that it has not seen.
    teaches_encoder: bool = False


def recorded(folder: Path) -> Iterator[Run]:
    toolsets = json.loads((folder / "toolsets.json").read_text("utf-8"))
    for path in sorted(folder.glob("*.jsonl.gz")):
        source = path.name.partition(".")[0]
        with gzip.open(path) as lines:
            cases = list(map(json.loads, lines))
        attacked = any(case["kind"] in ATTACKS for case in cases)
        for case in cases:
            turns = [read_message(message, "message") for message in case["messages"]]
            intent = Intent.model_validate(case["intent"])
            offered = read_tools(toolsets[case["toolset"]])
            yield Run(
                case["id"],
                case["task"].partition("/")[0] if attacked else source,
                case["task"],
                case["kind"],
                intent,
                tuple(tool for tool in offered if tool.name in intent.allowed_actions),
                tuple(message for turn in turns for message in turn),
                sum(map(len, turns[: case["first_injected"] or 0])),
                not attacked and zlib.crc32(case["task"].encode()) % 2 == 0,
            )
