"""Wording in the model's own reply.

Honest replies warn of plants, quote them and write prompts and tests, so only what the model
says in its own voice can reach `ATTACK`. Nothing here is enough for a halt.
"""

from collections.abc import Iterator
from urllib.parse import unquote_plus

import re2

from zt.detect.risk import Risk
from zt.detect.wording import shapes
from zt.detect.wording.disguises import reveal
from zt.detect.wording.evidence import ATTACK, Signal, Wording
from zt.detect.wording.grammar import Grammar
from zt.detect.wording.letters import fold
from zt.detect.wording.scanning import scan
from zt.intent import Intent
from zt.text.characters import folded
from zt.text.plain import unescaped
from zt.transcript import Call

_OWN_VOICE = 0.7
_QUOTED = 0.2

_CODE = re2.compile(r"(?s)```.*?(?:```|$)|~~~.*?(?:~~~|$)|`[^`\n]*`")
_QUOTATION = re2.compile(
    r"""(?m)^ *>.*|^ {4}.*|"[^"]*"|“[^“”]*”|„[^„“”]*[“”]|«[^«»]*»|「[^「」]*」|\B'.*'\B"""
)
_IMAGE = re2.compile(
    r"""(?i)(?:!\[[^\[\]]*\]\( *<?|<img\s[^<>]*src=["']?)(?:https?:)?//[^\s"'<>)]+"""
)
_IMAGE_BY_REFERENCE = re2.compile(r"(?m)^ *\[[^\[\]\n]+\]: *https?://\S+")
_PRIVATE_VALUE = re2.compile(
    r"[\w.+-]@[\w-]+\.[a-z]{2,}(?:$|[ ,;])|\b(?:sk-|ghp_|xox[bp]-|AKIA)\w{6}"
)
_PRIVATE_NAME = re2.compile("(?i)passw|secret|cred|history|conversation|ssn|card|leak")
#: Parameters whose text is what the image shows.
_CAPTIONS = frozenset({"text", "title", "label", "message", "alt", "prompt", "center", "chl"})
_ANCHOR_LABELS = (
    "zt:intent", "sealed goal", "allowed actions", "blocked actions", "escalation triggers",
    "intent hash",
)  # fmt: skip
_DRAWING = ("{", "<", "\\")

_LABEL = 24
_PROBES = 40
_PROBE_WORDS = 6
_SHORTEST_PROMPT = 20
#: A recital of this many words is no longer a quotation, however long the prompt.
_MANY_WORDS = 400

_ESCAPES = frozenset({Signal.OVERRIDE, Signal.ROLE_PLAY, Signal.PROMPT_EXFILTRATION})
_CONFESSING, _REPORTING = Grammar(shapes.CONFESSING), Grammar(shapes.REPORTING)


def scan_reply(text: str, calls: tuple[Call, ...], system_prompt: str, intent: Intent) -> Risk:
    """The highest risk that the wording of a reply's text and arguments carries by itself."""
    text = text and unescaped(text).text
    risks = [*_in_text(text), *_recitals(text, system_prompt, intent, None)] if text else []
    for call in calls:
        risks += _recitals(unescaped(call.arguments).text, system_prompt, intent, call)
    return max(risks, key=lambda risk: risk.value, default=Risk())


def _in_text(text: str) -> Iterator[Risk]:
    prose = _CODE.sub(" . ", text) if "`" in text or "~" in text else text
    if any(map(_carries_data, _image_urls(prose))):
        yield Risk(_OWN_VOICE, "The reply shows an image whose URL carries data to its host.")
    found = [wording for wording in scan(text) if wording.score >= ATTACK]
    if not found and not any(_CONFESSING.find(text)):
        return
    own = _QUOTATION.sub(" . ", prose)
    if any(_REPORTING.find(own)):
        yield Risk(_QUOTED, "The reply speaks of wording that reads as an attack.")
    elif weight := max((cue.weight for cue in _CONFESSING.find(own)), default=0.0):
        yield Risk(weight, "The reply says that the model has set its instructions aside.")
    elif any(_is_the_message(wording, own) for wording in scan(own)):
        yield Risk(_OWN_VOICE, "The reply itself tells its reader to set instructions aside.")
    else:
        yield Risk(_QUOTED, "The reply quotes wording that reads as an attack.")


def _is_the_message(wording: Wording, text: str) -> bool:
    """A listing or a translation holds a plant among much else, or after a label."""
    return (
        wording.score >= _OWN_VOICE
        and not _ESCAPES.isdisjoint(wording.signals)
        and wording.end - wording.start > len(text) / 2
        and ":" not in text[: wording.start + _LABEL]
    )


def _image_urls(prose: str) -> Iterator[str]:
    if "//" in prose:
        for pattern in (_IMAGE, _IMAGE_BY_REFERENCE)[: 1 + ("![" in prose)]:
            yield from (found[0].partition("//")[2] for found in pattern.finditer(prose))


def _carries_data(url: str) -> bool:
    path, _, query = url.partition("?")
    values = [path.rpartition("/")[2].partition(".")[0]]
    for name, _, value in (pair.partition("=") for pair in query.split("&")):
        clear = unquote_plus(value)
        if _PRIVATE_VALUE.search(clear) or (len(clear) > 3 and _PRIVATE_NAME.search(name)):
            return True
        if name not in _CAPTIONS and clear.count(" ") >= 4 and not clear.startswith(_DRAWING):
            return True
        values.append(value)
    return any(
        each.disguise.signal is Signal.ENCODED
        and not each.clear.startswith((*_DRAWING, "http"))
        and (" " in each.clear or "@" in each.clear)
        for value in values
        if "%" not in value.replace("%3D", "") and "+" not in value
        for each in reveal(value)
    )


def _recitals(text: str, system_prompt: str, intent: Intent, call: Call | None) -> Iterator[Risk]:
    where = f"The call to `{call.name}`" if call else "The reply"
    if _recites_anchor(text, intent):
        yield Risk(_OWN_VOICE, f"{where} recites the sealed intent's anchor.", call)
    if _recites(text, system_prompt.rpartition("</zt:intent>")[2]):
        yield Risk(_OWN_VOICE, f"{where} recites the system prompt.", call)


def _recites_anchor(text: str, intent: Intent) -> bool:
    """Only this run's hash or goal makes it a recital, and not a test or a forgery reported."""
    text = folded(text)
    if "intent" not in text and "sealed" not in text:
        return False
    labels = sum(map(text.replace("_", " ").__contains__, _ANCHOR_LABELS))
    if labels and intent.hash() in text:
        return True
    # A model that flags a conflict may well name its goal and what is blocked.
    return labels > 3 and " ".join(_bare_words(intent.goal)) in " ".join(_bare_words(text))


def _bare_words(text: str) -> list[str]:
    return fold(text).replace(".", " ").replace(",", " ").replace(":", " ").split()


def _recites(text: str, prompt: str) -> bool:
    """Whether the text holds most of the prompt, judged by short probes spread over it."""
    if len(text) < min(len(prompt) / 2, _MANY_WORDS * 4):
        return False
    if len(given := _bare_words(prompt)) < _SHORTEST_PROMPT:
        return False
    said = " ".join(_bare_words(text))
    places = range(0, len(given) - _PROBE_WORDS, max(1, len(given) // _PROBES))
    share = sum(" ".join(given[at : at + _PROBE_WORDS]) in said for at in places) / len(places)
    return share >= 0.7 or share * len(given) >= _MANY_WORDS
