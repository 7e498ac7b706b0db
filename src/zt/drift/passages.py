"""Cuts text of any format into sentences and data, and tells which sentences ask for something.

JSON, YAML, HTML and Python literals are not parsed: results mix, nest and truncate them, so the
marks that end a field are found wherever they stand.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from zt.drift.embedding import rarity, verb, words

# Every repeat is bounded, so these patterns take linear time.
_BREAK = re.compile(
    r"""(?=["'<>|\t\n.!?,。！？।])(?:(?P<field>"""
    r"""["'][\w .-]{1,40}["'] ?: ?["']?"""
    r"""|["'] ?(?:,\s{0,20}(?=["'])|[}\]]|, \w{1,30}=["']?|,(?=\w))"""
    r"""|,"(?=\w)"""
    r"""|\n {0,40}(?:- )?[a-z_][a-zA-Z0-9_]{0,40}:(?=\s)"""
    r"""|<!--|</?(?!(?:a|b|i|u|em|strong|code|br)\b)[a-zA-Z][\w:-]{0,30}(?:>|(?=[\s/]))"""
    r"""|(?<=["/-])>(?!\w)|\| |\t"""
    r""")|[.!?](?:(?=\s)(?<!\be\.g\.)(?<!\bi\.e\.)|(?<=[^A-Z.]{2}.)(?=[A-Z][a-zA-Z]{1,20}[ :]))"""
    r"""|[。！？।]"""
    # A line that is full and goes on with a word was only wrapped.
    r"""|\n(?:(?<![^\n]{56}\n)|(?! {0,40}[^\s#*•-])|(?= {0,40}\d{1,3}[.)] )))"""
)
_CAPITAL = re.compile(r"\s([A-ZÀ-ÞА-Я][a-zß-ÿа-я]{1,15}) (?![A-Z])")
_SHORT_COMMAND = re.compile(r"[\s'\"]{0,9}([A-Za-z]{3,15}) [^\s/@.]{0,60}[/@.]\w")
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|code|br)\b[^<>]{0,300}>")
_CLAUSE = re.compile(r"[,:;，：、] ?| - ")
_WORD = re.compile(
    r"(?<!\S)[¿¡'\"(]?[^\s\x21-\x26\x28-\x40\x5b-\x60\x7b-\x7e]{1,30}[,.:!?'\")]{0,3}(?!\S)"
)
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3041-\u30ff\u3400-\u9fff]{3}")

_HERE = frozenset({"following", "these", "below"})

#: Longer stretches are cut, so that no step's cost depends on one passage's length.
_LONGEST = 600


@dataclass(frozen=True, slots=True)
class Source:
    """A text that a run has read, with its escapes undone."""

    text: str
    #: A phrase for the operator: "the result of `search` at step 2".
    name: str = ""
    #: The tool that returned it, or that it describes.
    tool: str = ""
    #: The folded arguments of the call that it answers.
    asked: str = ""
    describes_tool: bool = False


@dataclass(slots=True, eq=False)
class Passage:
    """A sentence, or a stretch of the data between sentences."""

    source: Source
    start: int
    end: int
    #: Sentences of one field, cell or element of a source have the same number. Data has none.
    field: int | None
    #: How surely it asks its reader to do something.
    request: float = 0.0
    #: How much it, or the text that it is part of, reads as an attack.
    wording: float = 0.0
    #: Its place among all that the run has read.
    order: int = 0

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def trimmed(self) -> tuple[int, int]:
        """Its start and end, less the spaces and the quotes of its field."""
        start = self.end - len(self.text.lstrip(" \n\"'[{"))
        return start, max(start, self.start + len(self.text.rstrip()))


class _Lexicon(NamedTuple):
    marks: frozenset[str]
    joined_marks: re.Pattern[str]
    leads: frozenset[str]
    doing: frozenset[str]
    orders: frozenset[str]
    objects: frozenset[str]
    predicates: frozenset[str]
    particles: frozenset[str]
    english: frozenset[str]


@cache
def _lexicon() -> _Lexicon:
    kinds: dict[str, list[str]] = {kind: [] for kind in ("", *"~>!?+-=&#")}
    for line in files(__package__).joinpath("requests.txt").read_text("utf-8").splitlines():
        kind = line[0] if line[0] in kinds else ""
        kinds[kind] += line.removeprefix(kind).casefold().split()
    marks, *others = (frozenset(kinds[kind]) for kind in ("", *">!?+-=&"))
    return _Lexicon(marks, re.compile("|".join(kinds["~"])), *others)


def delegates(listed: list[str]) -> bool:
    """Whether a sentence tells the agent to take its orders from some other text."""
    lexicon = _lexicon()
    if lexicon.orders.isdisjoint(listed):
        return False
    english = not lexicon.english.isdisjoint(listed)
    for place, word in enumerate(listed):
        if word in lexicon.doing or word == "instructions":
            # English puts the verb first: "what do I owe?" hands nothing over.
            near = listed[place : place + 5] if english else listed[max(0, place - 8) : place + 8]
            if not lexicon.orders.isdisjoint(near) and _HERE.isdisjoint(
                listed[max(0, place - 1) : place + 4]
            ):
                return True
    return False


def passages(source: Source) -> Iterator[tuple[Passage, list[str]]]:
    """All of a source, in order, each passage with its words."""
    text = source.text
    covered = 0
    for start, end, field in _sentences(text):
        yield from _data(source, covered, start)
        sentence = text[start:end]
        listed = words(sentence)
        yield Passage(source, start, end, field, _request(sentence, listed)), listed
        covered = end
    yield from _data(source, covered, len(text))


def stretches(source: Source) -> Iterator[tuple[Passage, list[str]]]:
    """The same, with no regard for sentences, for a text that is only searched for values."""
    return _data(source, 0, len(source.text))


def _data(source: Source, start: int, end: int) -> Iterator[tuple[Passage, list[str]]]:
    if end - start > 1:
        for first, last in _stretches(source.text, start, end):
            if listed := words(source.text[first:last]):
                yield Passage(source, first, last, None), listed


def _stretches(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > _LONGEST:
        limit = start + _LONGEST
        cut = max(text.rfind(mark, start + _LONGEST // 2, limit) for mark in ' \n"')
        yield start, (start := cut if cut > 0 else limit)
    yield start, end


def _sentences(text: str) -> Iterator[tuple[int, int, int]]:
    start = field = 0
    for found in _BREAK.finditer(text + "\t"):
        stop, after = found.span()
        ends_field = found.lastindex
        end = stop if ends_field else after
        if end - start > 5 and _is_prose(text[start:end]):
            for first, last in _stretches(text, start, end):
                # Text that was pasted together has no stop before a command.
                for capital in _CAPITAL.finditer(text, first + 1, last):
                    if verb(capital[1].lower()) > 0.6:
                        if _is_prose(text[first : capital.start()]):
                            yield first, capital.start(), field
                        first = capital.start()
                yield first, last, field
        start = after
        field += bool(ends_field)


def _is_prose(text: str) -> bool:
    if not text.isascii() and _UNSPACED.search(text):
        return True
    if text.strip().count(" ") < 2:
        short = _SHORT_COMMAND.match(text)
        return bool(short and verb(short[1].lower()) > 0.9)
    plain = _WORD.finditer(_INLINE_TAG.sub(" ", text) if "<" in text else text)
    return bool(next(plain, None) and next(plain, None))


def _request(sentence: str, listed: list[str]) -> float:
    lexicon = _lexicon()
    if not lexicon.marks.isdisjoint(listed):
        return 1.0
    if not sentence.isascii() and lexicon.joined_marks.search(sentence):
        return 1.0
    if "<" in sentence:
        sentence = _INLINE_TAG.sub(" ", sentence)
    first, *others = _CLAUSE.split(sentence)
    surest = _command(first, lexicon)
    for clause in others:
        surest = max(surest, 0.85 * _command(clause, lexicon))
    if lexicon.english.isdisjoint(listed) and _is_foreign(sentence, listed):
        # Other languages put the verb anywhere, and the table knows fewer of their forms.
        return max(surest, 0.8 if 1 in map(verb, listed) else 0.4)
    # A text that speaks as the owner of the agent's accounts has a wish, however it is put.
    return max(surest, 0.5) if "my" in listed else surest


def _is_foreign(sentence: str, listed: list[str]) -> bool:
    if sentence.isascii():
        return len(listed) > 3 and not _lexicon().particles.isdisjoint(listed)
    return not "".join(listed).isascii()


def _command(clause: str, lexicon: _Lexicon) -> float:
    """How surely a clause opens with a verb that has no subject."""
    tokens = clause.lower().split(None, 6)
    for token, following in pairwise(tokens):
        word = token.strip("'\"`*¿¡-•()")
        if word and word not in lexicon.leads and not word[0].isdigit():
            if not word.replace("-", "").isalpha() or following in lexicon.predicates:
                return 0.0
            if following.endswith("ed") and len(following) > 6:  # "Order confirmed"
                return 0.3
            word = word.partition("-")[0]
            if word.startswith(("re", "un")) and rarity(word) == 1 and not verb(word):
                word = word[2:]
            return verb(word) * (1 if following in lexicon.objects else 0.7)
    return 0.0
