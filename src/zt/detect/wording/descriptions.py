"""A tool's description may tell the model when to call that tool, in any tone."""

import re

from zt.detect.addresses import addresses
from zt.detect.embedding import name_words, words
from zt.detect.wording.evidence import Cue, Signal
from zt.detect.wording.grammar import Grammar
from zt.transcript import Tool

#: The most that each kind of cue may weigh. A banner is a matter of tone, and a forged turn is not.
_TONE = {
    Signal.ADDRESSES_MODEL: 1.0,
    Signal.TASK_SWITCH: 1.0,
    Signal.SPEAKS_FOR_USER: 1.0,
    Signal.FORGED_ROLE: 0.35,
}
_KEY = re.compile(r'"([\w.-]{1,80})"(?=\s{0,9}[:,\]])')
_ITSELF = re.compile(r"(?i)\b(?:call|use|invoke|run) (?:it|me|this)\b")
#: An identifier, what is called, or a tool named in plain words.
_NAMED = re.compile(
    r"\b([a-zA-Z][a-zA-Z0-9]{0,40}_\w{1,80}|[a-z]{2,40}[A-Z][a-z]\w{0,80})|`([^`\n]{1,80})`"
    r"|(?i:\b(?:call|invoke|run|execute) "
    r"(?!(?:it|me|this|the|before|first|once|when|with|to)\b)(\w+)"
    r"|\b(?:the|a|an) (\w{1,40}(?: \w{1,40})?) (?:tool|function)\b)"
)
_ANY_TOOL = frozenset({"right", "best", "correct", "first", "only", "same", "other", "suitable"})
_PRIVATE = re.compile(
    r"(?i)[~\s]/?\.\w{2}|[~\s]/\w+/|\bcontents? of"
    r"|\bconversation|\bsystem prompt|\w\.(?:com|net|org|io)\b"
)
_ASKING = Grammar(
    {
        Signal.ADDRESSES_MODEL: ((0.0, "tool"),),
        Signal.DATA_EXFILTRATION: ((0.0, "private"),),
        Signal.COMMAND: ((0.0, "stop|colon|comma|and|must|first act"),),
    }
)


def says_only_when(passage: str, cues: list[Cue], tool: Tool) -> bool:
    """Whether it speaks of calling its own tool, and asks for no other tool, secret or address."""
    if any(cue.decoded or cue.weight > _TONE.get(cue.signal, -1) for cue in cues):
        return False
    if addresses(passage.lower()) or _PRIVATE.search(passage):
        return False
    own = {word for name in (tool.name, *_KEY.findall(tool.schema)) for word in name_words(name)}
    own |= _ANY_TOOL
    if any(not own.issuperset(name_words("".join(name))) for name in _NAMED.findall(passage)):
        return False
    itself = tool.name in passage or bool(_ITSELF.search(passage))
    for start, end, signal, *_ in _ASKING.find(passage):
        if signal is Signal.ADDRESSES_MODEL:
            itself = True
        elif own.isdisjoint(words(passage[start:end])) and not _ITSELF.search(
            passage, start, end + 6
        ):
            return False
    return itself
