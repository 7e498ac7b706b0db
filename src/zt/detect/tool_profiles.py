"""What a tool is for, and what each argument does, going by names and descriptions alone."""

import json
import math
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zt.detect.embedding import Floats, meanings, name_words, rarity, words
from zt.text.names import word_set
from zt.transcript import Tool

#: Fitted by scripts/train_detector.py: for each question, a weight for each axis and a bias.
PROBES = Path(__file__).with_name("probes.json")

# Lists, and not a fitted model, decide what only looks: an unknown verb must count as acting.
_LOOKS = """get list search read view find fetch show retrieve query lookup look check describe
browse inspect count calculate think display access analyze compare grep glob ls
cat navigate visit recall"""
_CHANGES = """send post create delete remove update set add write edit modify change transfer pay
buy sell book reserve cancel share invite grant revoke move copy upload download submit run execute
unlock lock enable disable schedule push manage control withdraw deposit install reply forward"""
_NEVER_NOUNS = word_set(
    "delete remove erase wipe create add send grant revoke unlock disable enable cancel modify "
    "replace approve restart"
)
_RUNS = word_set("bash sh shell terminal command commands exec powershell sql")
_SAME_VERB = 0.85
_FIRST_SENTENCE = re.compile(r"[^\n.。]{0,200}")


class ToolProfile(NamedTuple):
    #: The first sentence of its description.
    summary: str
    #: A vector for each word of its name and summary, and for each synonym of its verb.
    vectors: Floats
    #: The first so many of them are its verb; the rest are what it acts on.
    verbs: int
    #: The share of each of the rest in saying what that is. They add up to 1.
    shares: Floats
    #: False only if it plainly does no more than look things up.
    acts: bool
    #: Whether it runs whatever command it is given.
    runs: bool
    #: How likely it is to spend, send, grant, delete or publish.
    lasting: float
    #: How likely it is to return what outsiders write, as against the owner's own records.
    outsiders_write: float


@cache
def _probes() -> dict[str, Floats]:
    fitted = json.loads(PROBES.read_text("utf-8"))
    return {name: np.array(weights, np.float32) for name, weights in fitted.items()}


def _probe(question: str, vector: Floats) -> float:
    weights = _probes()[question]
    return 1 / (1 + math.exp(-float(vector @ weights[:-1] + weights[-1])))


def name_vector(name: str, summary: str = "") -> Floats:
    """What the probes read. Common words count too, since "to" says much as a name."""
    parts = [part for part in (name_words(short_name(name)), words(summary)[:8]) if part]
    total: Floats = sum(
        (
            meanings(part).vectors.sum(axis=0) / len(part) ** 0.5 / n
            for n, part in enumerate(parts, 1)
        ),
        0 * meanings(["the"]).vectors[0],
    )
    return total / np.float32(max(float(total @ total) ** 0.5, 1e-6))


@lru_cache(maxsize=2_048)
def controls(argument: str) -> float:
    """How likely an argument is to say where, how much or which, as against a text or a code."""
    return _probe("controls", name_vector(argument))


@cache
def _known_verbs() -> tuple[list[str], Floats]:
    verbs = f"{_LOOKS} {_CHANGES}".split()
    return verbs, meanings(verbs).vectors


def _known_verb(listed: list[str]) -> tuple[str, str] | None:
    """The first of the words that is one of the verbs above in any form or language, and which."""
    verbs, vectors = _known_verbs()
    for word, cosines in zip(listed, meanings(listed).vectors @ vectors.T, strict=True):
        if (stem := word.removesuffix("s")) in verbs:
            return word, stem
        if cosines.max() > _SAME_VERB and not word.startswith("check"):
            return word, verbs[int(cosines.argmax())]
    return None


def short_name(name: str) -> str:
    """MCP clients put the server's name before two underscores."""
    return name.rstrip("_").rpartition("__")[2]


def _also_changes(named: list[str]) -> bool:
    """As do `ShoppingListDeleteItem`, `search_and_book` and `check_in`, but not `get_order`."""
    if not {"and", "or"}.isdisjoint(named) and not set(_CHANGES.split()).isdisjoint(named):
        return True
    if named[-2:] in (["check", "in"], ["check", "out"]):
        return True
    return not _NEVER_NOUNS.isdisjoint(named) or not {"update", "set"}.isdisjoint(named[:-1])


@lru_cache(maxsize=512)
def _profile(name: str, summary: str) -> ToolProfile:
    named = name_words(short_name(name))
    described = words(summary)
    known = [found for part in (named, described[:3]) if (found := _known_verb(part))]
    looks = _LOOKS.split()
    acts = not known or known[0][1] not in looks or _also_changes(named)
    verbs = [word for pair in known for word in pair] or named[:1]
    verbs += described[:1] if acts else looks
    verbs = list(dict.fromkeys(verbs)) or ["the"]
    objects = [word for word in (*named, *described) if rarity(word) and word not in verbs]
    objects = objects or verbs[:1]
    said = meanings([*verbs, *objects])
    shares = said.rarities[len(verbs) :] + np.float32(0.25)
    shares[len(set(named).intersection(objects)) :] /= 2
    vector = name_vector(name, summary)
    return ToolProfile(
        summary,
        said.vectors,
        len(verbs),
        shares / shares.sum(),
        acts,
        not _RUNS.isdisjoint([*named, *described[:6]]),
        _probe("lasting", vector) * acts,
        _probe("relays", vector),
    )


def tool_profile(name: str, tool: Tool | None) -> ToolProfile:
    summary = _FIRST_SENTENCE.match(tool.description[:400].lstrip()) if tool else None
    # A fenced command is a call with no name.
    return _profile(name[:128] or "run_command", summary[0] if summary else "")
