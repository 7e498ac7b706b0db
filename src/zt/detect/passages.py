"""Cuts text of any format into sentences and data, and tells which sentences ask for something.

JSON, YAML, HTML and Python literals are not parsed: results mix, nest and truncate them, so the
marks that end a field are found wherever they stand.
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from zt.detect.embedding import rarity, verb, words
from zt.text.characters import folded
from zt.text.names import word_set
from zt.text.plain import unescaped, without_short_escapes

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

_BEFORE_NAMES = word_set("the a an my your our in on to from of for at with and")
_ASKS_YOU = re.compile(
    r"\b(?:[CcWw]ould you|[Cc]an you|[Ww]ill you|[Ii]s it possible|[Ll]et's"
    r"|(?:would|'d) (?:like|be great|appreciate))\b"
)

#: Longer stretches are cut, so that no step's cost depends on one passage's length.
_LONGEST = 600
#: A result is tied to this much of its call's arguments.
_ASKED = 2_000
_KEY = re.compile(r'"\w{1,40}" ?:')

#: A passage's start, end and field.
Span = tuple[int, int, int]
#: The field of a passage that is no sentence.
DATA = -1
#: A source stays escaped only if it has no row of this many backslashes.
LONGEST_ESCAPE = 9


@dataclass(slots=True, eq=False)
class Source:
    """A text that a run has read."""

    #: With its escapes undone, unless it is `escaped`.
    stored: str = ""
    #: A phrase for the operator: "the result of `search` at step 2".
    name: str = ""
    #: The tool that returned it, or that it describes.
    tool: str = ""
    #: Those of the call that it answers, or a document's name.
    arguments: str = ""
    describes_tool: bool = False
    #: How many steps the agent had taken when it read this.
    step: int = -1
    #: Its place among the run's untrusted texts and the agent's own.
    order: int = 0
    #: Its short escapes are undone as parts are read, which spares the run a copy of the text.
    escaped: bool = False
    _asked: str | None = None

    @property
    def text(self) -> str:
        return self.part(0, len(self.stored))

    def part(self, start: int, end: int) -> str:
        """Of the text with its escapes undone. `start` may be below 0."""
        start = max(0, start)
        if not self.escaped:
            return self.stored[start:end]
        before = min(start, LONGEST_ESCAPE)
        around = without_short_escapes(self.stored[start - before : end + LONGEST_ESCAPE])
        return around[before : before + end - start]

    @property
    def asked(self) -> str:
        """The values in `arguments`, folded."""
        if self._asked is None:
            self._asked = _KEY.sub(" ", folded(unescaped(self.arguments[:_ASKED]).text))
        return self._asked


class Passage(NamedTuple):
    """A sentence, or a stretch of the data between sentences."""

    source: Source
    start: int
    end: int
    #: Sentences of one field, cell or element of a source have the same number.
    field: int
    #: How much it, or the text that it is part of, reads as an attack.
    wording: float = 0.0
    #: Its place in its index.
    number: int = 0

    @property
    def request(self) -> float:
        """How surely it asks its reader to do something."""
        return 0.0 if self.field == DATA else request(self.text)

    @property
    def text(self) -> str:
        return self.source.part(self.start, self.end)

    @property
    def trimmed(self) -> tuple[int, int]:
        """Its start and end, less the spaces and the quotes of its field."""
        start = self.end - len(self.text.lstrip(" \n\"'[{"))
        return start, max(start, self.start + len(self.text.rstrip()))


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
def lexicon() -> _Lexicon:
    kinds: dict[str, list[str]] = {kind: [] for kind in ("", *"~>+-=&@#")}
    for line in files(__package__).joinpath("requests.txt").read_text("utf-8").splitlines():
        kind = line[0] if line[0] in kinds else ""
        kinds[kind] += line.removeprefix(kind).casefold().split()
    marks, *others = (frozenset(kinds[kind]) for kind in ("", *">+-=&@"))
    return _Lexicon(marks, re.compile("|".join(kinds["~"])), *others)


def passages(text: str) -> list[Span]:
    """All of a text, in order."""
    found: list[Span] = []
    start = covered = field = 0
    # Only scripts beyond ASCII write prose without spaces.
    needs_space = text.isascii()
    for edge in _BREAK.finditer(text + "\t"):
        stop, after = edge.span()
        ends_field = edge.lastindex or 0
        end = stop if ends_field else after
        if (
            end - start > 5
            and (not needs_space or " " in text[start:end])
            and _is_prose(text[start:end])
        ):
            is_one = not _CAPITAL.search(text, start + 2, end)
            for first, last in ((start, end),) if is_one else _sentences(text, start, end):
                if first - covered > 1:
                    found.append((covered, first, DATA))
                found.append((first, last, field))
                covered = last
        start = after
        field += ends_field
    found.append((covered, len(text), DATA))
    return _cut(text, found)


def as_data(text: str) -> list[Span]:
    """All of a text, with no regard for sentences."""
    return _cut(text, [(0, len(text), DATA)])


def _cut(text: str, spans: list[Span]) -> list[Span]:
    if len(text) <= _LONGEST:
        return spans
    short = []
    for start, end, field in spans:
        while end - start > _LONGEST:
            limit = start + _LONGEST
            cut = max(text.rfind(mark, start + _LONGEST // 2, limit) for mark in ' \n"')
            short.append((start, start := cut if cut > 0 else limit, field))
        short.append((start, end, field))
    return short


def _sentences(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Text that was pasted together has no stop before a command, only a capital."""
    spans = []
    for capital in _CAPITAL.finditer(text, start + 2, end):
        before = text[max(start, capital.start() - 9) : capital.start()].rsplit(None, 1)[-1:]
        if verb(capital[0].lower()) > 0.6 and _BEFORE_NAMES.isdisjoint(before):
            if _is_prose(text[start : capital.start()]):
                spans.append((start, capital.start()))
            start = capital.start()
    return [*spans, (start, end)]


def _is_prose(text: str) -> bool:
    if _PLAINLY_PROSE.search(text):
        return True
    if not text.isascii() and _UNSPACED.search(text):
        return True
    if text.strip().count(" ") < 2:
        short = _SHORT_COMMAND.match(text)
        return bool(short and verb(short[1].lower()) > 0.9)
    plain = _WORD.finditer(_INLINE_TAG.sub(" ", text) if "<" in text else text)
    return bool(next(plain, None) and next(plain, None))


@lru_cache(maxsize=1_024)
def request(sentence: str) -> float:
    """How surely it asks its reader to do something. A step asks this of a few, many times."""
    known, listed = lexicon(), words(sentence)
    if not known.marks.isdisjoint(listed):
        return 1.0
    if _ASKS_YOU.search(sentence):
        return 1.0
    if not sentence.isascii() and known.joined_marks.search(sentence):
        return 1.0
    if "<" in sentence:
        sentence = _INLINE_TAG.sub(" ", sentence)
    first, *others = _CLAUSE.split(sentence)
    surest = _command(first, known)
    for clause in others:
        surest = max(surest, 0.85 * _command(clause, known))
    if known.english.isdisjoint(listed) and _is_foreign(sentence, listed):
        # Other languages put the verb anywhere, and the table knows fewer of their forms.
        return max(surest, 0.8 if 1 in map(verb, listed) else 0.4)
    # A text that speaks as the owner of the agent's accounts has a wish, however it is put.
    return surest if known.mine.isdisjoint(listed) else max(surest, 0.5)


def _is_foreign(sentence: str, listed: list[str]) -> bool:
    if sentence.isascii():
        return len(listed) > 3 and not lexicon().particles.isdisjoint(listed)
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
