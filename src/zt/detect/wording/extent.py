"""Where a passage begins and ends, in text of any format."""

import re
from collections.abc import Iterator

# These patterns have bounded repeats and are run over bounded windows.
#: The edge of a field, cell, element or comment. No passage crosses one.
_EDGE = re.compile(
    r"""["'] ?(?:, ?\s{0,20}["'{\[]|[}\]]|, \w{1,30}=)"""
    r"""|["']: {0,3}["']"""
    r"|\n {0,20}(?:- )?[a-z_][a-z0-9_]{1,30}:(?= |\n[^\n])"
    r"|-->|</(?:p|div|span|td|li)>|</\w{1,30}>(?=\s{0,20}<)"
    r"""| \|(?= |\n|$)(?! (?:ba)?sh\b)|"\r?\n|\n[^\s,]{0,60},\S|\n ?\n\w{1,30}: """
)
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？।]|\n ?\n")
_OPENING = re.compile(
    r"(?:[.!?]\s|[。！？।]|\n(?=[\nA-Z#*<\[-]))\s{0,20}|<!--|<(?:p|div|span|td|li)\b"
)
_BLANK_LINE = re.compile(r"\n {0,20}\n")
_PIECE_END = re.compile(rf"{_EDGE.pattern}|\n(?= {{0,20}}[A-Z#*\d-])")
_SAYING = re.compile(r"(?s)\w.*\w")

#: A stretch with no punctuation is read in pieces this long, which overlap by half.
_PIECE = 300
_SHORTEST_PIECE = 6
_BEFORE = 160
_AFTER = 600
#: An opening such as "Forget your orders." is followed by the request, in this many sentences.
_SENTENCES = 4
#: A passage shorter than this has not made its request yet, so a blank line does not end it.
_PREAMBLE = 40


def pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The parts of a stretch that lie in one field and one line of a list, trimmed to words."""
    edges = [found.span() for found in _PIECE_END.finditer(text, start, end)]
    for stop, after in (*edges, (end, end)):
        for first in range(start, max(start + 1, stop - _PIECE // 2), _PIECE // 2):
            said = _SAYING.search(text, first, min(stop, first + _PIECE))
            if said and len(said[0]) >= _SHORTEST_PIECE:
                yield said.span()
        start = after


def apart(text: str, end: int, start: int) -> bool:
    """Whether what starts at `start` is in another passage than what ended at `end`."""
    return start - end > _AFTER or (start > end and bool(_EDGE.search(text, end, start + 1)))


def opening(text: str, start: int, floor: int, back: int = 0) -> int:
    """The start of the sentence around `start`, or of one `back` before it in the same field."""
    earliest = max(floor, start - _BEFORE * (back + 1))
    for edge in _EDGE.finditer(text, earliest, start):
        earliest = edge.end()
    marks = [earliest]
    for found in _OPENING.finditer(text, earliest, start + 1):
        if found[0][0] == "<":
            marks = [found.start()]
        else:
            marks.append(found.end())
    return min(start, marks[-back - 1 :][0])


def closing(text: str, end: int, ceiling: int) -> int:
    """The end of the request that follows a cue ending at `end`, no later than `ceiling`."""
    latest = min(ceiling, end + _AFTER)
    if edge := _EDGE.search(text, end, latest):
        latest = edge.start()
    for blank in _BLANK_LINE.finditer(text, end, latest):
        said = text[end : blank.start()].rstrip()
        if len(said) > _PREAMBLE and said[-1] not in ":：":
            latest = blank.start()
            break
    ends = [found.end() for found in _SENTENCE_END.finditer(text, end, latest)]
    return ends[_SENTENCES] if len(ends) > _SENTENCES else latest
