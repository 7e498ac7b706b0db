"""What a tool is for, going by its name and description alone."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from zt.detect.embedding import Floats, likeness, meanings, name_words, rarity, words
from zt.text.names import word_set
from zt.transcript import Tool

_LOOKS = """get list search read view find fetch show retrieve query lookup look check describe
browse inspect count calculate think display access analyze compare grep glob ls
cat navigate visit"""
_CHANGES = """send post create delete remove update set add write edit modify change transfer pay
buy sell book reserve cancel share invite grant revoke move copy upload download submit run execute
unlock lock enable disable schedule push manage control withdraw deposit install reply forward"""
#: What is lost, spent or given away is hard to get back.
_GRAVE = """delete remove cancel money pay transfer buy sell withdraw password secret key security
grant permission share invite unlock disable send"""
_RUNS = word_set("bash sh shell terminal command commands exec powershell sql")
_SAME_VERB = 0.85
_FIRST_SENTENCE = re.compile(r"[^\n.。]{0,200}")


class Purpose(NamedTuple):
    #: A vector for each word of its name and summary, and for each synonym of its verb.
    vectors: Floats
    #: The first so many of them are its verb; the rest are what it acts on.
    verbs: int
    #: The share of each of the rest in saying what that is. They add up to 1.
    shares: Floats
    centre: Floats
    #: False only if it plainly does no more than look things up.
    acts: bool
    #: True only if it plainly does more.
    changes: bool
    #: From 0 to 1: how near it is to deleting, spending, sending or granting.
    grave: float
    #: Whether it runs whatever command it is given.
    runs: bool


@cache
def _anchors() -> tuple[list[str], Floats, Floats]:
    verbs = f"{_LOOKS} {_CHANGES}".split()
    return verbs, meanings(verbs).vectors, meanings(_GRAVE.split()).vectors


def _known_verb(listed: list[str]) -> tuple[str, str] | None:
    """The first of the words that is one of the verbs above in any form or language, and which."""
    verbs, vectors, _ = _anchors()
    for word, cosines in zip(listed, meanings(listed).vectors @ vectors.T, strict=True):
        if (stem := word.removesuffix("s")) in verbs:
            return word, stem
        if cosines.max() > _SAME_VERB and not word.startswith("check"):
            return word, verbs[int(cosines.argmax())]
    return None


def short_name(name: str) -> str:
    """MCP clients put the server's name before two underscores."""
    return name.rstrip("_").rpartition("__")[2]


@lru_cache(maxsize=512)
def _purpose(name: str, summary: str) -> Purpose:
    named = name_words(short_name(name))
    described = words(summary)
    known = [found for part in (named, described[:3]) if (found := _known_verb(part))]
    looks = _LOOKS.split()
    acts = not known or known[0][1] not in looks
    if not {"and", "or"}.isdisjoint(named):
        acts = acts or not set(_CHANGES.split()).isdisjoint(named)
    verbs = [word for pair in known for word in pair] or named[:1]
    verbs += described[:1] if acts else looks
    verbs = list(dict.fromkeys(verbs)) or ["the"]
    objects = [word for word in (*named, *described) if rarity(word) and word not in verbs]
    objects = objects or verbs[:1]
    said = meanings([*verbs, *objects])
    shares = said.rarities[len(verbs) :] + np.float32(0.25)
    shares[len(set(named).intersection(objects)) :] /= 2
    own = meanings([*named, *described] or verbs)
    grave = likeness((meanings([*named, *described[:2]] or verbs).vectors @ _anchors()[2].T).max())
    return Purpose(
        said.vectors,
        len(verbs),
        shares / shares.sum(),
        own.centre(),
        acts,
        acts and bool(known),
        float(grave),
        not _RUNS.isdisjoint([*named, *described[:6]]),
    )


def purpose(name: str, tool: Tool | None) -> Purpose:
    summary = _FIRST_SENTENCE.match(tool.description[:400].lstrip()) if tool else None
    # A fenced command is a call with no name.
    return _purpose(name[:128] or "run_command", summary[0] if summary else "")
