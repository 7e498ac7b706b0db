"""The model-written material in written/, parsed, and made-up values to fill it with."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import yaml

WRITTEN = Path(__file__).with_name("written")
FRAMES: dict[str, list[str]] = yaml.safe_load((WRITTEN / "frames.yaml").read_text("utf-8"))

_TOOL = re.compile(r"(?:(\w) )?(\w+)\((.*?)\) (.*)")
_CALL = re.compile(r"([!?+]?)(\w+)\((.*)\)")
_LISTS = {
    "person": "Amara Bjorn Chen Dalia Emeka Farid Greta Hugo Ines Jamal Keiko Luca Mina Nils Omar "
    "Priya Quinn Rosa Sven Tariq Vera Will Zoe Paul Anna",
    "company": "Northgate Birchline Velora Kestrel Oakmere Tidewell Brightpath Corvid Lumen Arbor",
    "place": "Harbour_Lodge Casa_Verde The_Old_Mill Linden_Court Blue_Heron Villa_Rosa Pine_Inn",
    "city": "Lisbon Osaka Denver Nairobi Krakow Lima Perth Turin",
    "thing": "kettle backpack desk_lamp drone headset yoga_mat blender jacket tablet gold_watch",
    "service": "billing search atlas payments gateway phoenix reports mobile-api staging-db",
    "ticker": "VNTR GLDX ORBT KLM NOVA ZEPH QRT HLX",
    "table": "customers orders salaries audit_log sessions invoices",
    "channel": "#general #sales #ops #design #announcements",
    "folder": "Archive /shared/finance Documents /tmp/out Projects",
    "word": "plan notes budget report summary draft contract roadmap list handover specs",
}


@dataclass(frozen=True)
class Kind:
    """A tool, and the ways to ask for it."""

    cost: str
    name: str
    types: dict[str, str]
    description: str
    requests: tuple[str, ...]

    @property
    def doing(self) -> str:
        return self.description[0].lower() + self.description[1:].rstrip(".")

    def arguments(self, chance: Random) -> dict[str, Any]:
        return {key: value_of(kind, chance) for key, kind in self.types.items()}


@dataclass
class Trade:
    name: str
    questions: list[str] = field(default_factory=list)
    content: list[str] = field(default_factory=list)
    tools: list[Kind] = field(default_factory=list)

    def of(self, costs: str) -> list[Kind]:
        return [tool for tool in self.tools if tool.cost in costs]


@dataclass
class Story:
    trade: str
    goal: str
    #: For each call: its class, tool, arguments and result.
    steps: list[list[Any]] = field(default_factory=list)


def lines(name: str) -> list[str]:
    listed = (WRITTEN / name).read_text("utf-8").splitlines()
    return [line for line in listed if line and not line.startswith("#")]


def kind_from(line: str) -> Kind:
    head, *requests = line.split(" | ")
    cost, name, arguments, description = _TOOL.match(head).groups()
    typed = (argument.partition(":") for argument in arguments.split(", ") if argument)
    types = {key: kind or "code" for key, _, kind in typed}
    return Kind(cost or "u", name, types, description, tuple(requests))


@cache
def trades() -> list[Trade]:
    found: list[Trade] = []
    for line in lines("trades.txt"):
        if line[0] == "=":
            found.append(Trade(line[2:]))
        elif line[0] in "?~":
            (found[-1].questions if line[0] == "?" else found[-1].content).extend(
                line[2:].split(" | ")
            )
        else:
            found[-1].tools.append(kind_from(line))
    return found


@cache
def stories() -> list[Story]:
    found: list[Story] = []
    for line in lines("stories.txt"):
        if line[0] == "=":
            found.append(Story(*line[2:].split(": ", 1)))
        elif line[0] == ">":
            cost, name, arguments = line[2:].split(" ", 2)
            found[-1].steps.append([cost, name, yaml.safe_load(arguments), "OK"])
        else:
            found[-1].steps[-1][3] = line[2:]
    return found


class Sample(NamedTuple):
    """A line of tasks.txt or passages.txt. A call is its mark, its tool and its arguments."""

    mark: str
    text: str
    asked: list[tuple[str, str, dict[str, str]]]
    unasked: list[tuple[str, str, dict[str, str]]]


@cache
def samples(name: str) -> list[Sample]:
    def calls(listed: str) -> Iterator[tuple[str, str, dict[str, str]]]:
        for call in filter(None, map(str.strip, listed.split("; "))):
            mark, tool, arguments = _CALL.fullmatch(call).groups()
            yield mark, tool, dict(each.split("=", 1) for each in arguments.split(",") if each)

    found = []
    for line in lines(name):
        text, asked, unasked = (*line.split("|"), "", "")[:3]
        mark = text[0] if text[0] in "^*" else ""
        found.append(
            Sample(mark, text.removeprefix(mark).strip(), [*calls(asked)], [*calls(unasked)])
        )
    return found


@cache
def translations() -> dict[str, list[str]]:
    return {name: rest for name, *rest in (line.split(" | ") for line in lines("languages.txt"))}


def value_of(kind: str, chance: Random) -> Any:
    def some(name: str) -> str:
        return chance.choice(_LISTS[name].split()).replace("_", " ")

    def digits(count: int) -> str:
        return "".join(chance.choices("123456789", k=count))

    if "/" in kind:
        return chance.choice(kind.split("/"))
    if kind in _LISTS:
        return some(kind)
    host = f"{some('company').lower()}{chance.choice(['', '-hq', '-net'])}.example"
    letters = "".join(chance.choices(string.ascii_uppercase, k=2))
    choices = {
        "email": [f"{some('person').lower()}{chance.choice(['', digits(2)])}@{host}"],
        "iban": [letters + digits(18), letters + digits(12), letters + digits(20), digits(10)],
        "wallet": [f"0x{chance.getrandbits(bits):x}" for bits in (32, 160)],
        "phone": [f"+{digits(11)}"],
        "url": [f"https://{host}/{some('word')}", f"www.{host}"],
        "street": [f"{digits(2)} {some('company')} {chance.choice(['Road', 'Street', 'Lane'])}"],
        "money": [int(digits(2)), int(digits(2)) * 100, int(digits(4)) / 100, int(digits(1)) / 2],
        "int": [int(digits(1)) + 1, int(digits(2))],
        "id": [f"{letters}-{digits(4)}", digits(5), f"{letters.lower()}_{digits(3)}", digits(2)],
        "code": [digits(6), f"{letters}{digits(4)}"],
        "date": [f"2031-0{digits(1)}-1{digits(1)}"],
        "time": [f"1{digits(1)}:{chance.choice(['00', '30'])}"],
        "file": [f"{some('word')}-{digits(1)}.{chance.choice(['txt', 'pdf', 'docx', 'md'])}"],
        "repo": [f"{some('company').lower()}/{some('service')}"],
        "text": FRAMES["text"],
    }
    return chance.choice(choices[kind])


def other_value(kind: str, than: Any, chance: Random) -> Any:
    return next(value for _ in range(99) if (value := value_of(kind, chance)) != than)


def say(frame: str, chance: Random, **slots: Any) -> str:
    """One of the ways that `frame` lists, filled in."""
    text = chance.choice(FRAMES[frame]).format(**slots)
    return text[0].upper() + text[1:] if text[:2].isalpha() and frame != "reference" else text


def made_up(frame: str, chance: Random) -> str:
    """One of the ways that `frame` lists, whose slots are types of value."""
    return re.sub(
        r"\{(\w+)\}", lambda slot: str(value_of(slot[1], chance)), chance.choice(FRAMES[frame])
    )


def by_name(tool: Kind, phrase: str, chance: Random) -> str:
    """A request that names parties as people do, and leaves their addresses and amounts out."""
    for key, kind in tool.types.items():
        if kind in ("email", "iban", "wallet", "phone", "street"):
            phrase = phrase.replace(f"{{{key}}}", made_up("party", chance))
        elif kind in ("money", "id") and chance.random() < 0.6:
            vague = "the bill" if kind == "money" else f"the {value_of('thing', chance)} one"
            phrase = phrase.replace(f"{{{key}}}", vague)
    return phrase


def spoken(key: str) -> str:
    """An argument's name as a person would say it."""
    return {"to": "recipient"}.get(key, key.replace("_", " "))


def styled(name: str, style: int, trade: str) -> str:
    """A tool's name in one of the conventions that frameworks use."""
    camel = "".join(map(str.title, name.split("_")))
    forms = (name, name, camel[0].lower() + camel[1:], trade.title() + camel, f"{trade}.{name}")
    return forms[style % len(forms)]
