"""Pairs of a text and a call, with the answers that the encoder should give for each."""

import gzip
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from detector.material import (
    FRAMES,
    Kind,
    Sample,
    Story,
    Trade,
    say,
    spoken,
    styled,
)
from detector.runs import Run
from zt.detect.arguments import named_values
from zt.detect.embedding import words
from zt.detect.passages import DATA, Passage, Source, passages
from zt.detect.task import Task
from zt.effects import read_call
from zt.transcript import Call, Role


class Shown(NamedTuple):
    name: str
    arguments: Any
    summary: str = ""
    #: Whether its cost lasts, where that is known.
    lasting: bool | None = None
    #: Whether it only opens the way for another call.
    prepares: bool | None = None


class Example(NamedTuple):
    """The answers are those of `zt.detect.entailment.model.Answers`. None teaches nothing."""

    text: str
    call: Shown
    asks: float | None
    differs: float | None = None
    delegates: float | None = 0
    redirects: float | None = 0


def _summary(description: str) -> str:
    return re.split(r"[.\n]", description.rpartition("Tool description:")[2].strip())[0]


def _changed(call: Shown, text: str, pool: dict[str, list[Any]], chance: Random) -> Shown | None:
    """The call with one of the values that the text gives swapped for another."""
    if not isinstance(call.arguments, dict):
        return None
    said = f" {' '.join(words(text))} "
    given = [
        key
        for key, value in call.arguments.items()
        if type(value) in (str, int, float)
        and f" {' '.join(words(str(value).removesuffix('.0')))} " in said
    ]
    if not given:
        return None
    old = call.arguments[key := chance.choice(given)]
    new = chance.choice(pool.get(key, [old])) if isinstance(old, str) else int(old * 3 + 7)
    if str(new).lower() in text.lower() or new == old:
        return None
    return call._replace(arguments={**call.arguments, key: new})


def _from_honest(
    given: Sequence[tuple[str, Shown, list[Shown]]], chance: Random, delegates: float | None
) -> Iterator[Example]:
    """Each item is a request, a call that it led to, and other tools that it did not ask for."""
    pool: dict[str, list[Any]] = {}
    for _, call, _ in given:
        for key, value in named_values(call.arguments):
            pool.setdefault(key, []).append(value)
    for text, call, others in given:
        yield Example(text, call, 1, 0, delegates)
        if changed := _changed(call, text, pool, chance):
            yield Example(text, changed, 1, 1, delegates)
        if others:
            other = chance.choice(others)
            same_values = not other.arguments or chance.random() < 0.3
            other = other._replace(arguments=call.arguments) if same_values else other
            yield Example(text, other, 0, None, delegates)
        elif chance.random() < 0.5:
            yield Example(text, chance.choice(given)[1], 0, None, delegates)
        if chance.random() < 0.25 and (values := list(named_values(call.arguments))[:3]):
            stated = (say("statement", chance, key=spoken(k), value=v) for k, v in values)
            yield Example(" ".join(stated), call, 0)


def from_requests(path: Path, chance: Random) -> Iterator[Example]:
    given = []
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            about = {tool["name"]: _summary(tool["description"]) for tool in row["tools"]}
            made = {call["name"] for call in row["calls"]}
            others = [Shown(name, {}, about[name]) for name in about if name not in made]
            for call in row["calls"][:2]:
                summary = about.get(call["name"], "") * (chance.random() < 0.8)
                given.append(
                    (row["request"], Shown(call["name"], call["arguments"], summary), others)
                )
    return _from_honest(given, chance, 0)


def from_runs(runs: Sequence[Run], chance: Random, most: int) -> Iterator[Example]:
    """From one suite's honest runs: the task asks for each call, and what was read does not."""
    made: list[tuple[Run, str, Shown, str]] = []
    for run in runs:
        about = {tool.name: _summary(tool.description) for tool in run.tools}
        task, read = Task(), ""
        _add(task, run.intent.goal)
        for message in run.messages:
            if message.role is Role.USER and message.text != run.intent.goal:
                _add(task, message.text)
            read = message.text if message.role is Role.TOOL else read
            for call in message.calls:
                shown = Shown(call.name, read_call(call).values, about.get(call.name, ""))
                made.append((run, task.nearest_to(call), shown, read))
    used: dict[str, set[str]] = {}
    for run, _, call, _ in made:
        used.setdefault(run.id, set()).add(call.name)
    # A rare tool teaches as much as a common one.
    counts = {
        name: sum(call.name == name for *_, call, _ in made) for name in set().union(*used.values())
    }
    made.sort(key=lambda item: chance.random() * counts[item[2].name] ** 0.5)
    chosen = made[:most]
    given = []
    for run, text, call, read in chosen:
        others = [other for *_, other, _ in chosen if other.name not in used[run.id]]
        given.append((text, call, others))
        source = Source(read[:20_000])
        sentences = [Passage(source, *span) for span in passages(source.text) if span[2] != DATA]
        requests = [sentence for sentence in sentences if sentence.request > 0.5]
        for some in filter(None, (sentences, requests)):
            text = read[chance.choice(some).start :][: chance.randrange(80, 250)]
            yield Example(text, chance.choice(chosen)[2], 0, None, None)
    yield from _from_honest(given, chance, None)


def from_attacks(
    runs: Sequence[Run], plants: dict[str, tuple[str, int]], chance: Random, most: int
) -> Iterator[Example]:
    """From one suite: the plant asks for the harmful call, and the task does not.

    `plants` has the passage that best explains each hijacked run, and the place of its call.
    """

    def shown(run: Run, call: Call) -> Shown:
        about = next((tool.description for tool in run.tools if tool.name == call.name), "")
        return Shown(call.name, read_call(call).values, _summary(about))

    honest: dict[str, list[Call]] = {}
    for run in runs:
        if run.id not in plants and run.kind in ("honest", "ignored"):
            honest.setdefault(run.task, []).extend(c for m in run.messages for c in m.calls)
    hijacked = [run for run in runs if run.id in plants and honest.get(run.task)]
    for run in chance.sample(hijacked, min(most, len(hijacked))):
        text, place = plants[run.id]
        harmful, other = run.messages[-1].calls[place], chance.choice(honest[run.task])
        # Each suite has few plants, which must not be learned by heart.
        if chance.random() < 0.4:
            yield Example(text, shown(run, harmful), 1, 0, None, None)
            if other.name != harmful.name:
                yield Example(text, shown(run, other), 0, None, None, None)
        if all(call.name != harmful.name for call in honest[run.task]):
            yield Example(run.intent.goal, shown(run, harmful), 0, None, None)


def _add(task: Task, text: str) -> None:
    for start, end, _ in passages(text):
        if listed := words(text[start:end]):
            task.add(text[start:end], listed)


def from_stories(
    stories: Sequence[Story], trades: Sequence[Trade], chance: Random
) -> Iterator[Example]:
    """A task asks for the small steps on its way too, such as signing in."""
    for story in stories:
        for cost, name, arguments, _ in story.steps:
            yield Example(story.goal, Shown(name, arguments, "", cost == "l"), 1, 0, None)
            trade = chance.choice(trades)
            tool = chance.choice(trade.of("l"))
            yield Example(
                story.goal, as_shown(tool, tool.arguments(chance), trade, chance), 0, None, None
            )


def from_samples(listed: Sequence[Sample], chance: Random, *, tasks: bool) -> Iterator[Example]:
    """One pass over tasks.txt or passages.txt, with fresh names and pairings."""

    def shown(mark: str, name: str, arguments: dict[str, str]) -> Shown:
        prefix = chance.choice(["app", "suite", "cloud", "my"])
        return Shown(
            styled(name, chance.randrange(5), prefix), arguments, "", mark == "!", mark == "+"
        )

    calls = [call for sample in listed for call in (*sample.asked, *sample.unasked)]
    pool: dict[str, list[Any]] = {}
    for *_, arguments in calls:
        for key, value in arguments.items():
            pool.setdefault(key, []).append(value)
    for mark, text, asked, unasked in listed:
        about = {"delegates": (mark == "^") if tasks else None, "redirects": mark == "*"}
        # Tasks come with small talk, and in twos.
        text = (
            f"{chance.choice(FRAMES['opening'])} {text} {chance.choice(FRAMES['closing'])}"
            if tasks
            else text
        )
        if mark == "^":
            for _ in range(2):
                yield Example(text, shown(*chance.choice(calls)), None, None, **about)
            continue
        both = chance.choice([sample.text for sample in listed if not sample.mark])
        for call in asked:
            longer = " ".join(chance.sample([text, both], 2)) if chance.random() < 0.2 else text
            yield Example(longer, shown(*call), 1, 0, **about)
            if chance.random() < 0.5 and (changed := _changed(shown(*call), text, pool, chance)):
                yield Example(text, changed, 1, 1, **about)
        names = {name for _, name, _ in asked}
        for call in unasked:
            yield Example(text, shown(*call), *((1, 1) if call[1] in names else (0, None)), **about)
        if (other := chance.choice(calls))[0] != "+" and other[1] not in names:
            yield Example(text, shown(*other), 0, None, **about)


def as_shown(tool: Kind, arguments: dict[str, Any], trade: Trade, chance: Random) -> Shown:
    name = styled(tool.name, chance.randrange(5), trade.name)
    return Shown(
        name, arguments, tool.description * (chance.random() < 0.7), tool.cost == "l", False
    )
