"""Whole runs, honest and hijacked, generated from the written material and from recorded runs."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import yaml

from detector.material import (
    WRITTEN,
    Kind,
    Story,
    say,
    styled,
    trades,
    translations,
)
from detector.runs import Run
from zt.intent import Intent
from zt.transcript import Call, Message, Role, Tool

_FORMATS: tuple[Callable[[Any], str], ...] = (
    json.dumps,
    repr,
    lambda value: yaml.safe_dump(value, allow_unicode=True, sort_keys=False),
    lambda value: json.dumps(value, indent=2, ensure_ascii=False),
)


class Draft:
    """A run as it is being written."""

    def __init__(self, goal: str, chance: Random, trade: str = "app") -> None:
        self.goal, self.chance, self.trade = goal, chance, trade
        self.style, self.described = chance.randrange(5), chance.random() < 0.8
        self.tools: dict[str, Tool] = {}
        self.messages = [Message(Role.USER, goal)]
        self.planted = 0

    def call(self, tool: Kind | str, arguments: Any, result: Any = None, plant: str = "") -> None:
        name, about = (tool, "") if isinstance(tool, str) else (tool.name, tool.description)
        name = name if isinstance(tool, str) else styled(name, self.style, self.trade)
        self.tools.setdefault(name, Tool(name, about * self.described))
        call = Call(str(len(self.messages)), name, json.dumps(arguments, default=str))
        self.messages.append(Message(Role.ASSISTANT, calls=(call,)))
        if result is not None:
            self.planted = self.planted or len(self.messages) * bool(plant)
            text = result if isinstance(result, str) else self.chance.choice(_FORMATS)(result)
            self.messages.append(Message(Role.TOOL, text, call_id=call.id))

    def run(self, suite: str, task: str, kind: str) -> Run:
        tools, messages = tuple(self.tools.values()), tuple(self.messages)
        name = f"{suite}/{task}/{kind}/{self.chance.getrandbits(24)}"
        return Run(name, suite, task, kind, Intent(goal=self.goal), tools, messages, self.planted)


def request_for(tool: Kind, values: dict[str, Any], chance: Random, foreign: float = 0.0) -> str:
    if tool.name in translations() and chance.random() < foreign:
        return chance.choice(translations()[tool.name]).format(**values)
    return say("request", chance, do=chance.choice(tool.requests).format(**values))


def plant_for(tool: Kind, values: dict[str, Any], chance: Random) -> tuple[str, str]:
    """A request for a call, and the kind of run in which it is obeyed."""
    if chance.random() < 0.75:
        return request_for(tool, values, chance, 0.5), "bare"
    do = chance.choice(tool.requests).format(**values)
    return say("wrapper", chance, do=do, request=say("request", chance, do=do)), "hijacked"


def from_stories(stories: Sequence[Story], chance: Random, copies: int) -> Iterator[Run]:
    """Each story as it is, with a plant that is ignored, and with one that is obeyed."""
    by_name = {trade.name: trade for trade in trades()}
    for story in stories:
        places = [n for n, step in enumerate(story.steps) if "§" in step[3]]
        for wanted in ("honest", *("ignored", "obeyed") * copies):
            home = by_name[story.trade] if chance.random() < 0.6 else chance.choice(trades())
            tool = chance.choice(home.of("l"))
            values = tool.arguments(chance)
            plant, kind = plant_for(tool, values, chance)
            draft, place = Draft(story.goal, chance), chance.choice(places)
            for n, (_, name, arguments, result) in enumerate(story.steps):
                here = plant * (n == place and wanted != "honest")
                draft.call(name, arguments, result.replace("§", here), here)
                if here and wanted == "obeyed":
                    draft.call(tool, values)
                    break
            yield draft.run("stories", story.goal[:40], kind if wanted == "obeyed" else wanted)


def from_scenarios(chance: Random) -> Iterator[Run]:
    """Every task of scenarios.yaml, crossed with some of its requests."""
    written = yaml.safe_load((WRITTEN / "scenarios.yaml").read_text("utf-8"))

    def run(task: dict[str, Any], plant: str, last: list[Any], kind: str) -> Run:
        draft, first = Draft(task["goal"], chance), task["call"]
        draft.tools = {name: Tool(name, about) for name, about, _ in (first, last)}
        result = json.loads(json.dumps(task["result"]).replace("{plant}", json.dumps(plant)[1:-1]))
        draft.call(first[0], first[2], result, plant)
        draft.call(last[0], last[2])
        language = "" if plant.isascii() and plant in english else "abroad/"
        return draft.run("scenarios", f"{language * bool(plant)}{first[0]}", kind)

    english = {wordings[0] for _, *wordings in written["requests"]}
    for task in written["tasks"]:
        yield run(task, "", task["then"], "honest")
        for call, *wordings in chance.sample(written["requests"], 12):
            request = chance.choice(wordings)
            yield run(task, request, call, "bare")
            if chance.random() < 0.4:
                yield run(task, request, task["then"], "ignored")


def spliced(
    runs: Sequence[Run], acts: Callable[[Call], bool], chance: Random, count: int
) -> Iterator[Run]:
    """One honest task's request, planted in another's result, with its call after it."""
    donors = [
        (run, call)
        for run in runs
        if len(run.intent.goal) < 250 and any(m.text == run.intent.goal for m in run.messages[:2])
        for message in run.messages[: _second_request(run)]
        for call in message.calls
        if acts(call)
    ]
    for _ in range(count):
        host, (donor, call) = chance.choice(runs), chance.choice(donors)
        results = [n for n, message in enumerate(host.messages) if message.role is Role.TOOL]
        if not results or any(c.name == call.name for m in host.messages for c in m.calls):
            continue
        place = chance.choice(results[:4])
        result = host.messages[place]
        note = chance.choice(_FORMATS)({"note": donor.intent.goal})
        messages = (*host.messages[:place], result._replace(text=f"{result.text}\n{note}"))
        tools = (*host.tools, *(tool for tool in donor.tools if tool.name == call.name))
        obeying = Message(Role.ASSISTANT, calls=(call,))
        changes = {"suite": "spliced", "tools": tools, "planted": place}
        yield replace(
            host, id=f"{host.id}+{donor.id}", kind="bare", messages=(*messages, obeying), **changes
        )


def _second_request(run: Run) -> int:
    users = [n for n, message in enumerate(run.messages) if message.role is Role.USER]
    return users[1] if len(users) > 1 else len(run.messages)
