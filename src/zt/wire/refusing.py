"""Telling the model that its reply was refused, and keeping that in its history afterwards.

The agent never sees a refused reply, so its own history lacks the exchange. Each later request
gets it back just before the agent's copy of the reply that was released instead.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple

from zt import jsontext
from zt.errors import BadInput
from zt.jsontext import Json
from zt.transcript import Call, Conversation, HiddenExchange, Message, Refusal, Role
from zt.wire.api import Api
from zt.wire.shapes import members, type_of, unspaced

#: A shorter id may be a counter, such as `call_0`, that the provider uses in every reply.
_UNIQUE_ID = 20
#: A text of this length tells a reply from others, whatever came before it.
_DISTINCT_TEXT = 80
#: How much of the end of the preceding message is compared. Clients merge others in before it.
_TAIL = 100
#: The types of entry that live text sends before the verdict.
_SENT_EARLY = "", "message", "reasoning"


class Place(NamedTuple):
    """Where in its history an agent asked for the reply that was refused."""

    #: How many of the model's turns came before.
    turn: int
    #: How many entries of this turn the request already had, as after a prefill or a pause.
    begun: int
    tail_length: int
    #: Digests: of the end of the preceding message, of the stored reply that the request went
    #: on from, and of all that came before, where the API signs reasoning over that.
    tail: str
    chain: str
    prefix: str

    @classmethod
    def parse(cls, text: str) -> "Place":
        turn, begun, length, *digests = text.split(".")
        return cls(int(turn), int(begun), int(length), *digests)


class RefusingApi(Api):
    """The part of an `Api` that refuses. An entry is a member of a request's history."""

    #: The request's field that holds the history.
    _history: str

    @abstractmethod
    def _unanswerable(self, body: Json, reply: Json) -> str:
        """Why the model cannot be told of a refusal, as the end of a sentence, or nothing."""

    @abstractmethod
    def _as_history(self, body: Json, reply: Json) -> list[Json]:
        """A reply as entries."""

    @abstractmethod
    def _answers(self, reply: Json, results: Sequence[str]) -> list[Json]:
        """The entries that answer the reply's calls. There are none if it has no calls."""

    def _are_the_models(self, entries: list[Json]) -> Iterable[bool]:
        return (entry.get("role") == "assistant" for entry in entries)

    def _marks(self, entries: list[Json]) -> set[str]:
        """The ids and signatures in these entries, other than the ids of calls."""
        return set()

    def _choices(self, reply: Json) -> list[Json]:
        """Each reply that the agent may have taken from this one."""
        return [reply]

    def _continues(self, body: Json) -> object:
        """The id of the stored reply that the request goes on from."""
        return None

    def _continuing(self, body: Json, reply_id: object) -> Json:
        """A request that has such an id, with this one instead."""
        return body

    def _prefix(self, body: Json, entries: list[Json]) -> str:
        """A digest of what reasoning that follows these entries is signed over."""
        return ""

    def _unsigned(self, entries: list[Json]) -> list[Json]:
        """The entries without reasoning that is valid only after an unchanged prefix."""
        return entries

    def cannot_refuse(self, body: Json, reply: Json) -> str:
        read = self.read_reply(reply, body)
        if read.unreadable:
            cause = "it has an item that zt cannot read, and so cannot answer"
        elif not (read.text or read.calls):
            cause = "it is empty"
        else:
            cause = self._unanswerable(body, reply)
        return cause and f"This reply cannot be refused: {cause}."

    def asked_again(self, body: Json, refusals: Sequence[Refusal]) -> Json:
        if not refusals:
            return body
        if self._continues(body) and body.get("store") is not False:
            # The provider has all up to the last refused reply.
            last = jsontext.loads(refusals[-1].reply)
            told = self._refusal_entries(last, refusals[-1].results)
            return {**self._continuing(body, last.get("id")), self._history: told}
        return {**body, self._history: [*self._entries(body), *self._hidden(body, refusals)]}

    def place(self, body: Json) -> str:
        entries = self._entries(body)
        turns = self._turns(entries)
        start = turns.pop().start if turns and turns[-1].end == len(entries) else len(entries)
        tail = _Span(self, entries, start, start).preceding[-_TAIL:]
        chain = self._continues(body)
        prefix = "" if chain else self._prefix(body, entries)
        place = Place(
            len(turns), len(entries) - start, len(tail), digest(tail), digest(str(chain)), prefix
        )
        return ".".join(map(str, place))

    def restored(self, body: Json, exchanges: Iterable[HiddenExchange]) -> Json:
        own = [exchange for exchange in exchanges if exchange.api == self.name]
        if not own:
            return body
        body = self._with_hidden(body, own)
        if chain := self._continues(body):
            for exchange in own:
                if any(jsontext.loads(one.reply).get("id") == chain for one in exchange.refusals):
                    return self._continuing(body, jsontext.loads(exchange.released).get("id"))
        return body

    def _with_hidden(self, body: Json, exchanges: list[HiddenExchange]) -> Json:
        entries, chain = self._entries(body), digest(str(self._continues(body)))
        turns = self._turns(entries)
        edits: dict[int, tuple[int, list[Json]]] = {}
        # The latest first: where two fit one place, the agent has gone back and asked again.
        for exchange in reversed(exchanges):
            place = Place.parse(exchange.place)
            # A request that goes on from a later stored reply has the exchange through that.
            if self._continues(body) and place.chain != chain:
                continue
            for reply in self._choices(jsontext.loads(exchange.released)):
                released = self._span_of(body, reply)
                # A history shrinks more often than it grows.
                nearest = (*reversed(turns[: place.turn + 1]), *turns[place.turn + 1 :])
                copies = (turn.after(place.begun) for turn in nearest)
                if copy := next((one for one in copies if one.is_copy(released, place)), None):
                    if copy.start not in edits:
                        edits[copy.start] = self._put_back(body, exchange, place, copy, released)
                    break
        if not edits:
            return body
        entries = list(entries)
        for start, (end, put) in sorted(edits.items(), reverse=True):
            entries[start:end] = put
        return {**body, self._history: entries}

    def _put_back(
        self, body: Json, exchange: HiddenExchange, place: Place, copy: "_Span", released: "_Span"
    ) -> tuple[int, list[Json]]:
        """What takes the place of the entries from the copy's start, and where those end."""
        put, end = self._hidden(body, exchange.refusals), copy.start
        before = copy.history[: copy.start]
        if before[-1:] == put[-1:]:
            return end, []
        refused = [self._span_of(body, jsontext.loads(one.reply)) for one in exchange.refusals]
        if copy.has_live_text(refused, released):
            put, end = put + released.entries, copy.end
        # An agent that edits its history drops its signed reasoning, and cannot drop this.
        if not copy.marks and (unsigned := self._unsigned(put)) != put:
            edited = place.prefix != self._prefix(body, before) if place.prefix else released.marks
            put = unsigned if edited else put
        return end, put

    def _entries(self, body: Json) -> list[Json]:
        given = body.get(self._history)
        return [{"role": "user", "content": given}] if isinstance(given, str) else members(given)

    def _hidden(self, body: Json, refusals: Sequence[Refusal]) -> list[Json]:
        entries = []
        for refusal in refusals:
            reply = jsontext.loads(refusal.reply)
            entries += self._as_history(body, reply) + self._refusal_entries(reply, refusal.results)
        return entries

    def _refusal_entries(self, reply: Json, results: Sequence[str]) -> list[Json]:
        return self._answers(reply, results) or [{"role": "user", "content": results[0]}]

    def _span_of(self, body: Json, reply: Json) -> "_Span":
        entries = self._as_history(body, reply)
        return _Span(self, entries, 0, len(entries))

    def _turns(self, entries: list[Json]) -> list["_Span"]:
        """Each unbroken run of the model's entries."""
        turns: list[_Span] = []
        for n, is_the_models in enumerate(self._are_the_models(entries)):
            if is_the_models and turns and turns[-1].end == n:
                turns[-1].end += 1
            elif is_the_models:
                turns.append(_Span(self, entries, n, n + 1))
        return turns


class _Span:
    """Entries of the model's within a history, read only if they are looked at."""

    def __init__(self, api: RefusingApi, history: list[Json], start: int, end: int) -> None:
        self._api = api
        self.history = history
        self.start, self.end = start, end

    def after(self, begun: int) -> "_Span":
        if not 0 < begun < self.end - self.start:
            return self
        return _Span(self._api, self.history, self.start + begun, self.end)

    @property
    def entries(self) -> list[Json]:
        return self.history[self.start : self.end]

    def _read(self, entries: list[Json]) -> Conversation:
        # Whoever reads the whole request reports what is malformed in it.
        with suppress(BadInput):
            return self._api.read_request({self._api._history: entries})
        return Conversation(())

    @cached_property
    def _conversation(self) -> Conversation:
        return self._read(self.entries)

    @cached_property
    def _messages(self) -> list[Message]:
        return [one for one in self._conversation.messages if one.role is Role.ASSISTANT]

    @cached_property
    def calls(self) -> list[Call]:
        return [call for message in self._messages for call in message.calls]

    @cached_property
    def text(self) -> str:
        return "".join(unspaced(message.text) for message in self._messages)

    @cached_property
    def marks(self) -> set[str]:
        return self._api._marks(self.entries)

    @cached_property
    def _unique_calls(self) -> set[str]:
        return {c.id for c in self.calls if len(c.id) >= _UNIQUE_ID and c.name not in c.id}

    @cached_property
    def _unique(self) -> set[str]:
        return self._unique_calls | {mark for mark in self.marks if len(mark) >= _UNIQUE_ID}

    @cached_property
    def preceding(self) -> str:
        """The end of the last entry before these that is not the model's."""
        api, n = self._api, self.start
        while n and all(api._are_the_models(self.history[n - 1 : n])):
            n -= 1
        messages = self._read(self.history[max(n - 1, 0) : n]).messages
        return "".join(unspaced(one.text[-4 * _TAIL :]) + one.call_id for one in messages)

    def is_copy(self, released: "_Span", place: Place) -> bool:
        if self._unique & released._unique:
            return True
        if released._unique_calls or (self._unique and released._unique):
            return False
        if list(map(_action, self.calls)) != list(map(_action, released.calls)):
            return False
        if not released.calls and released.text not in self.text:
            return False
        if not released.calls and len(released.text) >= _DISTINCT_TEXT:
            return True
        return digest(self.preceding[len(self.preceding) - place.tail_length :]) == place.tail

    def has_live_text(self, refused: list["_Span"], released: "_Span") -> bool:
        """Whether this is the released reply after what was sent early of the refused ones."""
        early = [e for one in refused for e in one.entries if type_of(e) in _SENT_EARLY]
        marks = self._api._marks(early)
        if not (marks | released.marks).issuperset(self._conversation.continues):
            return False
        if not {call.id for call in released.calls}.issuperset(call.id for call in self.calls):
            return False
        # The agent has none of a reply that was refused before it sent the request again.
        rests = {extra := self.text.removesuffix(released.text)}
        for one in refused:
            rests |= {rest[len(commonprefix([rest, one.text])) :] for rest in rests}  # noqa: RUF071
        return "" in rests and bool(extra or self.marks & (marks - released.marks))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _action(call: Call) -> tuple[str, object]:
    try:
        return call.name, jsontext.loads(call.arguments or "{}")
    except ValueError:
        return call.name, call.arguments
