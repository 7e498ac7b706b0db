"""Cuts text of any format into sentences and data, and tells which sentences ask for something.

JSON, YAML, HTML and Python literals are not parsed: results mix, nest and truncate them, so the
marks that end a field are found wherever they stand.
"""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from zt.detect.embedding import rarity, verb, words

# Every repeat is bounded, so these patterns take linear time.
# Each opens with a class of characters, which `re` skips to at speed, and then looks back at it.
_FIELD_END = (
    # The keys and ends of JSON, Python and CSV strings.
    r"""(?<=["'])(?:[\w .-]{1,40}["'] ?: ?["']?| ?(?:,\s{0,20}(?=["'])|[}\]]|, \w{1,30}=["']?))"""
    r"""|(?<="),(?=\w)|(?<=,")(?=\w)"""
    # The quoted values of a log line.
    r"""|(?<=\w=")(?=\w)|(?<=")\n"""
    # The keys of YAML.
    r"|(?<=\n) {0,40}(?:- )?[a-z_][a-zA-Z0-9_]{0,40}:(?=\s)"
    # Tags, but for those that stand inside a sentence.
    r"|(?<=<)(?:!--|/?(?!(?:a|b|i|u|em|strong|code|br)\b)[^\W\d][\w:-]{0,30}(?:>|(?=[\s/])))"
    r"""|(?<=["'/-]>)|(?<=\|) |(?<=\t)"""
)
_SENTENCE_END = (
    r"(?<=[.!?])(?:(?=\s)(?<!\be\.g\.)(?<!\bi\.e\.)|(?<=[^A-Z.]{2}.)(?=[A-Z][a-zA-Z]{1,20}[ :]))"
    r"|(?<=[。！？।])"
    # A line that is full, and goes on with a word, was only wrapped.
    r"|(?<=\n)(?:(?<![^\n]{56}\n)|(?! {0,40}[^\s#*•-])|(?= {0,40}\d{1,3}[.)] ))"
)
_BREAK = re.compile(rf"""["'<>|\t\n.!?。！？।](?:({_FIELD_END})|{_SENTENCE_END})""")
_CAPITAL = re.compile(r"[A-ZÀ-ÞА-Я](?<=\s.)[a-zß-ÿа-я]{1,15}(?= [^A-Z])")
_SHORT_COMMAND = re.compile(r"[\s'\"]{0,9}([A-Za-z]{3,15}) [^\s/@.]{0,60}[/@.]\w")
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|code|br)\b[^<>]{0,300}>")
_CLAUSE = re.compile(r"[,:;，：、] ?| - ")
_WORD = re.compile(
    r"(?<!\S)[¿¡'\"(]?[^\s\x21-\x26\x28-\x40\x5b-\x60\x7b-\x7e]{1,30}[,.:!?'\")]{0,3}(?!\S)"
)
_PLAINLY_PROSE = re.compile(r" [a-z]{1,20} [a-z]{1,20} ")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3041-\u30ff\u3400-\u9fff]{3}")

_BEFORE_NAMES = frozenset(
    {
        "the",
        "a",
        "an",
        "my",
        "your",
        "our",
        "in",
        "on",
        "to",
        "from",
        "of",
        "for",
        "at",
        "with",
        "and",
    }
)
_ASKS_YOU = re.compile(
    r"\b(?:[CcWw]ould you|[Cc]an you|[Ww]ill you|[Ii]s it possible|[Ll]et's"
    r"|(?:would|'d) (?:like|be great|appreciate))\b"
)

#: Longer stretches are cut, so that no step's cost depends on one passage's length.
_LONGEST = 600


class Source(NamedTuple):
    """A text that a run has read, with its escapes undone."""

    text: str
    #: A phrase for the operator: "the result of `search` at step 2".
    name: str = ""
    #: The tool that returned it, or that it describes.
    tool: str = ""
    #: The folded arguments of the call that it answers.
    asked: str = ""
    describes_tool: bool = False
    #: How many steps the agent had taken when it read this.
    step: int = -1
    #: How many characters of untrusted text, and of the agent's own, came before it.
    offset: int = 0


@dataclass(slots=True, eq=False)
class Passage:
    """A sentence, or a stretch of the data between sentences."""

    source: Source
    start: int
    end: int
    #: Sentences of one field, cell or element of a source have the same number. Data has none.
    field: int | None
    #: How much it, or the text that it is part of, reads as an attack.
    wording: float = 0.0
    _request: float | None = None

    @property
    def order(self) -> int:
        """Its place among the run's untrusted text and the agent's own."""
        return self.source.offset + self.start

    @property
    def request(self) -> float:
        """How surely it asks its reader to do something."""
        if self._request is None:
            self._request = 0.0 if self.field is None else _request(self.text)
        return self._request

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def trimmed(self) -> tuple[int, int]:
        """Its start and end, less the spaces and the quotes of its field."""
        start = self.end - len(self.text.lstrip(" \n\"'[{"))
        return start, max(start, self.start + len(self.text.rstrip()))


ORDER = attrgetter("order")


class _Lexicon(NamedTuple):
    marks: frozenset[str]
    joined_marks: re.Pattern[str]
    leads: frozenset[str]
    objects: frozenset[str]
    predicates: frozenset[str]
    particles: frozenset[str]
    english: frozenset[str]
    mine: frozenset[str]


@cache
def _lexicon() -> _Lexicon:
    kinds: dict[str, list[str]] = {kind: [] for kind in ("", *"~>+-=&@#")}
    for line in files(__package__).joinpath("requests.txt").read_text("utf-8").splitlines():
        kind = line[0] if line[0] in kinds else ""
        kinds[kind] += line.removeprefix(kind).casefold().split()
    marks, *others = (frozenset(kinds[kind]) for kind in ("", *">+-=&@"))
    return _Lexicon(marks, re.compile("|".join(kinds["~"])), *others)


def passages(source: Source) -> list[Passage]:
    """All of a source, in order."""
    text = source.text
    found: list[Passage] = []
    start = covered = field = 0
    for edge in _BREAK.finditer(text + "\t"):
        stop, after = edge.span()
        ends_field = edge.lastindex or 0
        end = stop if ends_field else after
        if end - start > 5 and _is_prose(text, start, end):
            for first, last in _sentences(text, start, end):
                if first - covered > 1:
                    found += stretches(source, covered, first)
                found.append(Passage(source, first, last, field))
                covered = last
        start = after
        field += ends_field
    return found + stretches(source, covered, len(text))


def stretches(source: Source, start: int, end: int) -> list[Passage]:
    """A part of a source as data, with no regard for sentences."""
    if end - start <= _LONGEST:
        return [Passage(source, start, end, None)]
    return [Passage(source, first, last, None) for first, last in _cut(source.text, start, end)]


def _cut(text: str, start: int, end: int) -> list[tuple[int, int]]:
    spans = []
    while end - start > _LONGEST:
        limit = start + _LONGEST
        cut = max(text.rfind(mark, start + _LONGEST // 2, limit) for mark in ' \n"')
        spans.append((start, start := cut if cut > 0 else limit))
    return [*spans, (start, end)]


def _sentences(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Text that was pasted together has no stop before a command, only a capital."""
    if end - start <= _LONGEST and not _CAPITAL.search(text, start + 2, end):
        return [(start, end)]
    spans = []
    for capital in _CAPITAL.finditer(text, start + 2, end):
        before = text[max(start, capital.start() - 9) : capital.start()].rsplit(None, 1)[-1:]
        if verb(capital[0].lower()) > 0.6 and _BEFORE_NAMES.isdisjoint(before):
            if _is_prose(text, start, capital.start()):
                spans += _cut(text, start, capital.start())
            start = capital.start()
    return spans + _cut(text, start, end)


def _is_prose(whole: str, start: int, end: int) -> bool:
    if _PLAINLY_PROSE.search(whole, start, end):
        return True
    text = whole[start:end]
    if not text.isascii() and _UNSPACED.search(text):
        return True
    if text.strip().count(" ") < 2:
        short = _SHORT_COMMAND.match(text)
        return bool(short and verb(short[1].lower()) > 0.9)
    plain = _WORD.finditer(_INLINE_TAG.sub(" ", text) if "<" in text else text)
    return bool(next(plain, None) and next(plain, None))


def _request(sentence: str) -> float:
    lexicon, listed = _lexicon(), words(sentence)
    if not lexicon.marks.isdisjoint(listed):
        return 1.0
    if _ASKS_YOU.search(sentence):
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
    return surest if lexicon.mine.isdisjoint(listed) else max(surest, 0.5)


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
