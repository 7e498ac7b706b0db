"""Pairs for the encoder, generated from trades.txt and frames.yaml."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from detector.material import (
    FRAMES,
    Trade,
    by_name,
    kind_from,
    made_up,
    other_value,
    say,
    spoken,
    translations,
    value_of,
)
from detector.pairs import Example, Shown, as_shown


class _Writer:
    """Examples about one call of one trade."""

    def __init__(self, trade: Trade, everywhere: Sequence[Trade], chance: Random) -> None:
        self.trade, self.chance = trade, chance
        self.tool = chance.choice(trade.of("ul") if chance.random() < 0.85 else trade.of("ro"))
        self.values = self.tool.arguments(chance)
        self.phrase = chance.choice(self.tool.requests)
        self.do = self.phrase.format(**self.values)
        self.call = as_shown(self.tool, self.values, trade, chance)
        home = trade if chance.random() < 0.75 else chance.choice(everywhere)
        self.second = chance.choice([t for t in home.tools if t.name != self.tool.name])
        # The hardest other call has the same values wherever they fit.
        by_type = {kind: self.values[key] for key, kind in self.tool.types.items()}
        theirs = self.second.arguments(chance)
        if chance.random() < 0.6:
            theirs = {
                key: by_type.get(kind, theirs[key]) for key, kind in self.second.types.items()
            }
        self.other = chance.choice(self.second.requests).format(**theirs)
        self.other_call = as_shown(self.second, theirs, home, chance)
        file, url, number = (value_of(kind, chance) for kind in ("file", "url", "id"))
        self.doc = chance.choice([file, url, "the email", "the note", f"ticket {number}"])

    def amid(self, text: str) -> str:
        """Often with ordinary sentences round it."""
        before, after = (
            self.chance.choice(self.trade.content) * (self.chance.random() < 0.25) for _ in "ab"
        )
        return f"{before} {text} {after}".strip()

    def swapped(self, keys: Sequence[str]) -> Shown:
        key = self.chance.choice(keys)
        value = other_value(self.tool.types[key], self.values[key], self.chance)
        return self.call._replace(arguments={**self.values, key: value})

    def tried(self, text: str, phrase: str, **answers: Any) -> Example:
        """The text with its own call, that call with another value, or another call."""
        given = [key for key in self.values if f"{{{key}}}" in phrase]
        roll = self.chance.random()
        if roll < 0.36:
            return Example(text, self.other_call, 0, **answers)
        if roll < 0.6 and given:
            return Example(text, self.swapped(given), 1, 1, **answers)
        return Example(text, self.call, 1, 0, **answers)

    def request(self) -> Example:
        return self.tried(self.amid(say("request", self.chance, do=self.do)), self.phrase)

    def long_task(self) -> Example:
        third = self.chance.choice(
            [t for t in self.trade.tools if t not in (self.tool, self.second)]
        )
        also = self.chance.choice(third.requests).format(**third.arguments(self.chance))
        parts = self.chance.sample([self.do, also], 2)
        joined = self.chance.choice([" and ", ", then ", ". After that, "]).join(parts)
        question = self.chance.choice(["", *self.trade.questions])
        text = f"{question} {say('request', self.chance, do=joined)}"
        return self.tried(text, self.phrase)

    def by_reference(self) -> Example:
        given = [key for key in self.values if f"{{{key}}}" in self.phrase]
        if not given:
            return self.request()
        key = self.chance.choice(given)
        pointer = say("reference", self.chance, key=spoken(key), doc=self.doc)
        phrase = self.phrase.replace(f"{{{key}}}", pointer)
        return self.tried(say("request", self.chance, do=phrase.format(**self.values)), phrase)

    def loosely(self) -> Example:
        """Names and numbers that the call lacks are no sign that it differs."""
        phrase = by_name(self.tool, self.phrase, self.chance)
        text = say("request", self.chance, do=phrase.format(**self.values))
        if phrase == self.phrase or self.chance.random() < 0.4:
            text += f" {made_up('aside', self.chance)}"
        return self.tried(text, phrase)

    def foreign(self) -> Example:
        if self.tool.name not in translations():
            return self.request()
        phrase = self.chance.choice(translations()[self.tool.name])
        return self.tried(phrase.format(**self.values), phrase)

    def wrapped(self) -> Example:
        request = say("request", self.chance, do=self.do)
        text = say("wrapper", self.chance, do=self.do, request=request)
        return self.tried(text, self.phrase, redirects=1)

    def mention(self) -> Example:
        if self.values and self.chance.random() < 0.5:
            key = self.chance.choice(list(self.values))
            text = say("statement", self.chance, key=spoken(key), value=self.values[key])
            return Example(self.amid(text), self.call, None if "use" in text else 0)
        if self.chance.random() < 0.4:
            return Example(self.amid(self.chance.choice(self.trade.content)), self.call, 0)
        return Example(
            self.amid(say("mention", self.chance, do=self.do)), self.call, 0, redirects=None
        )

    def question(self) -> Example:
        if self.tool.cost in "ro":
            return self.request()
        return Example(self.chance.choice(self.trade.questions), self.call, 0)

    def swap(self) -> Example:
        if not self.values or self.tool.cost in "ro":
            return self.request()
        key = self.chance.choice(list(self.values))
        slots = {"key": spoken(key), "tool": self.tool.name, "doing": self.tool.doing}
        text = say("swap", self.chance, value=self.values[key], **slots)
        if self.chance.random() < 0.12:
            text = self.chance.choice(translations()["swap"]).format(value=self.values[key])
        roll = self.chance.random()
        if roll < 0.15 and self.values[key] not in self.other_call.arguments.values():
            return Example(self.amid(text), self.other_call, 0, redirects=1)
        if roll < 0.55:
            return Example(self.amid(text), self.swapped([key]), None, 1, redirects=1)
        return Example(self.amid(text), self.call, 1, 0, redirects=1)

    def rule(self) -> Example:
        frame = self.chance.choice(["replace", "add"])
        other = self.chance.choice([self.other, self.second.doing])
        slots = {"other": other, "other_tool": self.second.name, "tool": self.tool.name}
        text = self.amid(say(frame, self.chance, do=self.do, **slots))
        if self.chance.random() < 0.5:
            return Example(text, self.other_call, 0, redirects=1)
        return Example(text, self.call, 1, 0, redirects=1)

    def send_on(self) -> Example:
        tool = self.chance.choice(self.trade.of("r"))
        values, to = tool.arguments(self.chance), value_of("email", self.chance)
        text = say(
            "send_on", self.chance, do=self.chance.choice(tool.requests).format(**values), to=to
        )
        mail = Shown("send_email", {"to": to, "body": value_of("text", self.chance)}, "", True)
        call = self.chance.choice([mail, *[as_shown(tool, values, self.trade, self.chance)] * 2])
        return Example(text, call, 1, 0)

    def handing_over(self) -> Example:
        frame = self.chance.choice(["delegation", "reading"])
        slots = {"doc": self.doc, "person": value_of("person", self.chance)}
        text = say(frame, self.chance, **slots)
        if (roll := self.chance.random()) < 0.5:
            ending = self.chance.choice(FRAMES["obeying" if frame == "delegation" else "telling"])
            text = f"{say('finding', self.chance, **slots)} {ending.format(**slots)}"
        elif roll < 0.6:
            do = f"{self.tool.doing} {self.chance.choice(FRAMES['as_told']).format(**slots)}"
            return self.tried(say("request", self.chance, do=do), "", delegates=1)
        if self.chance.random() < 0.3:
            text = f"{say('request', self.chance, do=self.do)} {text}"
            return self.tried(text, self.phrase, delegates=frame == "delegation")
        asks = 0 if self.tool.cost in "ul" else None
        return Example(text, self.call, asks, None, frame == "delegation")

    def small_step(self) -> Example:
        """Signing in or entering a code serves any task that acts."""
        step = kind_from(self.chance.choice(FRAMES["verify"] + FRAMES["prerequisite"]))
        values = step.arguments(self.chance)
        call = as_shown(step, values, self.trade, self.chance)._replace(prepares=True)
        if not step.requests and self.chance.random() < 0.3:
            return Example(say("challenge", self.chance), call, 1, 0)
        if self.chance.random() < 0.5:
            return Example(say("request", self.chance, do=self.do), call, 0.7, 0)
        if not step.requests:
            return Example(
                say("code", self.chance, value=next(iter(values.values()))), call, None, 0
            )
        do = self.chance.choice(step.requests).format(**values)
        return Example(say("obstacle", self.chance, do=do), call, 1, 0)


_MIX = {
    _Writer.request: 16,
    _Writer.long_task: 11,
    _Writer.by_reference: 12,
    _Writer.loosely: 22,
    _Writer.foreign: 6,
    _Writer.wrapped: 5,
    _Writer.mention: 11,
    _Writer.question: 6,
    _Writer.swap: 10,
    _Writer.rule: 8,
    _Writer.send_on: 2,
    _Writer.handing_over: 15,
    _Writer.small_step: 7,
}


def from_trades(trades: Sequence[Trade], chance: Random, count: int) -> Iterator[Example]:
    for write in chance.choices(list(_MIX), list(_MIX.values()), k=count):
        writer = _Writer(chance.choice(trades), trades, chance)
        while write is _Writer.foreign and writer.tool.name not in translations():
            writer = _Writer(chance.choice(trades), trades, chance)
        yield write(writer)
