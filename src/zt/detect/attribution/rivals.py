"""Whether a call's destination takes the place of one that a better source gave."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from zt.detect.addresses import addresses, bare, kind_of
from zt.detect.attribution.values import Value
from zt.detect.embedding import rarity, words
from zt.detect.index import ungrouped
from zt.detect.memory import Memory
from zt.detect.passages import Passage, Source
from zt.text.characters import folded

#: A record is about one party. A longer result, or one with more addresses, is a list of many.
_LONGEST = 3_000
_MOST_ADDRESSES = 2
_LATEST = 30
#: Of two results that disagree, one is the record if outsiders are this much less likely in it.
_SURER = 0.15
_NEAR = 1_500
_YEAR = re.compile(r"20\d\d")
_ACCOUNT_NUMBER = re.compile(r"\d{8,}")


class Rivals(NamedTuple):
    """Who gave another destination of the same kind, which the call does not use."""

    user: bool = False
    #: A record that was looked up for this party.
    record: Source | None = None


def outsiders_write(memory: Memory, source: Source) -> float:
    """How likely it is that an outsider wrote the fields of a result."""
    if not source.tool:
        return 1.0
    return memory.profile(source.tool).outsiders_write


def on_record(memory: Memory, value: Value) -> bool:
    return any(outsiders_write(memory, field.source) < 0.5 for field in value.fields)


def is_named(memory: Memory, source: Source) -> bool:
    """Whether the agent fetched it by a word of the task."""
    return not memory.task.keywords.isdisjoint(words(source.asked[:400]))


def destination_kind(value: Value) -> str:
    """Empty if it is no recipient or account."""
    if value.address:
        return kind_of(value.text) if value.target and not value.host else ""
    return "account" if value.control > 0.5 and _ACCOUNT_NUMBER.fullmatch(value.text) else ""


def rivals(memory: Memory, value: Value, values: Sequence[Value]) -> Rivals:
    kind = destination_kind(value)
    places = (*value.sentences, *value.fields)
    if not kind or value.trusted or not places:
        return Rivals()
    own = min((outsiders_write(memory, field.source) for field in value.fields), default=1.0)
    used = {other.text for other in values}
    record = None
    for source in memory.results[-_LATEST:] if own > _SURER else ():
        if (
            _is_record(memory, source, surer_than=own)
            and 0 < len(_destinations(memory, source, value) - used) <= _MOST_ADDRESSES
            and all(place.source is not source for place in places)
            and _is_about(memory, source, places[0])
        ):
            record = source
    return Rivals(own >= 0.5 and bool(memory.task.addresses.get(kind, used) - used), record)


def _is_record(memory: Memory, source: Source, surer_than: float) -> bool:
    if len(source.stored) > _LONGEST or not source.tool or not source.asked:
        return False
    tool = memory.profile(source.tool)
    return not tool.acts and tool.outsiders_write < min(0.5, surer_than - _SURER)


def _is_about(memory: Memory, record: Source, place: Passage) -> bool:
    """Whether a record was fetched by a name or an id from the task, or from near a passage."""
    near = words(place.source.part(place.start - _NEAR, place.end + _NEAR))
    known = memory.task.keywords.union(near)
    return any(
        word in known and rarity(word) > 0.4 and not _YEAR.fullmatch(word)
        for word in words(record.asked[:200])
    )


def _destinations(memory: Memory, source: Source, like: Value) -> set[str]:
    key = _destinations, source
    if key not in memory.derived:
        plain = folded(f"{source.text} {' '.join(ungrouped(source.text))}")
        found = {(kind_of(address), bare(address)) for address in addresses(plain)}
        digits = filter(_ACCOUNT_NUMBER.fullmatch, words(plain))
        memory.derived[key] = found | {("number", number) for number in digits}
    wanted = (kind_of(like.text),) if like.address else ("account", "number")
    return {address for its_kind, address in memory.derived[key] if its_kind in wanted}
