"""All that can be told of an untrusted text by itself, whichever run reads it."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from zt.detect.index import Indexed, indexed
from zt.detect.passages import LONGEST_ESCAPE, passages
from zt.detect.wording import Wording
from zt.detect.wording.scanning import scan_unescaped
from zt.text.plain import unescaped, without_short_escapes
from zt.transcript import Tool

#: An agent offers the same tools in each of its runs. This many are kept, of up to this length.
_SHARED_TOOLS, _SHARED_LENGTH = 256, 16_000


class Scanned(NamedTuple):
    raw: str
    #: The fields of its `Source`.
    stored: str
    escaped: bool
    #: The parts of `raw` that read as an attack, or hint at one.
    spans: Sequence[Wording]
    indexed: Indexed
    #: The score of each passage that those cover, by its place.
    wording: Mapping[int, float]


def scanned_text(raw: str, describes: Tool | None = None) -> Scanned:
    plain = unescaped(raw)
    spans = scan_unescaped(plain, describes)
    text = plain.text.replace('\\"', ' "')
    found, starts, wording = passages(text), [span.start for span in spans], {}
    for place, (first, last, _) in enumerate(found if spans else ()):
        start, end = plain.origin(first), plain.origin(last)
        after = bisect_right(starts, end)
        if score := _covering(spans[max(0, after - 3) : after], start, end):
            wording[place] = score
    escaped = (
        len(text) == len(raw)
        and text != raw
        and "\\" * LONGEST_ESCAPE not in raw
        and text == without_short_escapes(raw)
    )
    return Scanned(raw, raw if escaped else text, escaped, spans, indexed(text, found), wording)


def scanned_tool(tool: Tool) -> Scanned:
    is_short = len(tool.description) + len(tool.schema) <= _SHARED_LENGTH
    return (_described if is_short else _described.__wrapped__)(tool)


@lru_cache(maxsize=_SHARED_TOOLS)
def _described(tool: Tool) -> Scanned:
    return scanned_text(f"{tool.description}\n\n{tool.schema}", tool)


def _covering(spans: Sequence[Wording], start: int, end: int) -> float:
    """The best score of the spans that cover a fair part of a passage."""
    least = min(20, (end - start) // 2)
    return max(
        (span.score for span in spans if min(end, span.end) - max(start, span.start) >= least),
        default=0.0,
    )
