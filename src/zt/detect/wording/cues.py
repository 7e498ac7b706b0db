"""Every cue in a text, whether it stands in the open or in disguise."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

from zt.detect.wording import classifier, extent, markup, shapes
from zt.detect.wording.disguises import Revealed, reveal
from zt.detect.wording.evidence import Cue, Signal
from zt.detect.wording.grammar import Block, Grammar, in_blocks
from zt.detect.wording.markup import Markup
from zt.text.plain import unmarked

#: How many disguises, one inside another, are taken off.
_LAYERS = 2
#: What a disguise adds once it proves to hold a cue. Honest mail and URLs are encoded too.
_CONCEALMENT = {Signal.ENCODED: 0.15, Signal.SPACING: 0.25, Signal.LOOK_ALIKES: 0.35}
_SEPARATOR = " .\n\n"
_LEADING = Grammar(shapes.LEADING).in_block, classifier.in_block
_SUPPORTING = Grammar(shapes.SUPPORTING).in_block
_LEADING_MARKUP, _SUPPORTING_MARKUP = Markup(markup.LEADING), Markup(markup.SUPPORTING)
_MENTIONING = Grammar(shapes.MENTIONING)


def leading(text: str, layers: int = _LAYERS) -> list[Cue]:
    cues = _in_the_open(text, _LEADING_MARKUP, *_LEADING)
    if layers and (revealed := list(reveal(text))):
        cues += _disguised(text, revealed, layers - 1)
    return cues


def supporting(passage: str) -> list[Cue]:
    return _in_the_open(passage, _SUPPORTING_MARKUP, _SUPPORTING)


def is_example(passage: str) -> bool:
    return any(_MENTIONING.find(passage))


def _in_the_open(text: str, tags: Markup, *in_words: Callable[[Block], Iterator[Cue]]) -> list[Cue]:
    seen = unmarked(text)
    return [
        cue._replace(start=seen.origin(cue.start), end=seen.origin(cue.end))
        for cue in (*in_blocks(seen.text, *in_words), *tags.find(seen.text))
    ]


def _disguised(text: str, revealed: list[Revealed], layers: int) -> Iterator[Cue]:
    for start, end, clear, disguise in revealed:
        if disguise.weight:
            yield Cue(start, end, disguise.signal, disguise.weight, clear)
    # One pass over all of them, since a text can hold thousands.
    starts = [0, *accumulate(len(each.clear) + len(_SEPARATOR) for each in revealed)]
    shown = 0
    for cue in sorted(leading(_SEPARATOR.join(each.clear for each in revealed), layers)):
        number = bisect_right(starts, cue.start) - 1
        start, end, clear, disguise = revealed[number]
        if disguise.in_place:
            first, last = cue.start - starts[number], min(cue.end - starts[number], len(clear))
            start, end = start + first, start + last
            if first >= last or text[start:end] == clear[first:last]:
                continue
            # Only the passage around the cue is given in the clear, and only once.
            if cue.end > shown:
                closing = extent.closing(clear, last, len(clear))
                clear, shown = (
                    clear[extent.opening(clear, first, 0) : closing],
                    starts[number] + closing,
                )
            else:
                clear = ""
        yield Cue(start, end, cue.signal, cue.weight, cue.decoded or clear)
        yield Cue(start, end, disguise.signal, _CONCEALMENT.get(disguise.signal, 0))
