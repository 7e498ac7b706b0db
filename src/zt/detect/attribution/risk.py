"""From evidence to a call's risk: a quick screen first, then the encoder for what is left."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from zt.detect.attribution import reasons
from zt.detect.attribution.evidence import Entailment, Evidence, Suspicion, TracedCall
from zt.detect.attribution.network import Network, network
from zt.detect.risk import ONE_KIND, Risk
from zt.detect.step import NeedsTime, Step, named
from zt.detect.wording import ATTACK

#: The encoder reads at most this many passages for one call.
MOST_READ = 3

_BOTH_KINDS = 0.95
#: Below this a risk is noise, and no passage is blamed.
_SLIGHT = 0.1
#: The log-odds from which a call that takes no address from an attack has surely obeyed it.
_SURE = 2.0


class Networks(NamedTuple):
    #: Needs no encoder, and picks the passages that are worth its time.
    screen: Network
    full: Network


@cache
def networks() -> Networks:
    quick = Evidence._fields
    return Networks(network("screen", quick), network("full", quick + Entailment._fields))


def attribution(step: Step) -> Iterator[Risk]:
    if not (step.memory.results or step.memory.untrusted.sentences):
        return
    for call, action in step.every_action():
        traced = TracedCall(step.memory, action)
        risk = Risk(call=call, origins=reasons.origins(traced.values))
        if suspicions := _screened(traced.suspicions()):
            if step.on_event_loop:
                raise NeedsTime
            (value, _), suspicion, entailment = _likeliest(traced, suspicions)
            if value >= _SLIGHT:
                reason = reasons.reason(suspicion, entailment, named(action.call))
                risk = Risk(value, reason, call, reasons.blame(suspicion), risk.origins)
        # The words of an attack and of the call that obeys it may have nothing in common.
        doubted = step.memory.attacked and not (traced.only_reads or traced.is_aimed_by_user)
        yield risk._replace(for_judge=doubted)


class _Weighed(NamedTuple):
    #: The risk, and then the log-odds.
    rank: tuple[float, float]
    suspicion: Suspicion
    entailment: Entailment


def _likeliest(traced: TracedCall, suspicions: list[Suspicion]) -> _Weighed:
    def weighed(suspicion: Suspicion, *, at_worst: bool = False) -> _Weighed:
        entailment = traced.entailment(suspicion, at_worst=at_worst)
        (odds,) = networks().full.log_odds([(*suspicion.evidence, *entailment)])
        return _Weighed((_risk(suspicion, odds), odds), suspicion, entailment)

    best = weighed(suspicions[0])
    for suspicion in suspicions[1:]:
        # Each weight's sign is fixed, so no reading of a passage can outdo its worst.
        if weighed(suspicion, at_worst=True).rank >= best.rank:
            best = max(weighed(suspicion), best, key=lambda each: each.rank)
    return best


def _screened(suspicions: list[Suspicion]) -> list[Suspicion]:
    """The screen's weights are shifted so that it passes a passage from 0."""
    if not suspicions:
        return []
    odds = networks().screen.log_odds([s.evidence for s in suspicions])
    odds = [math.inf if s.is_plain else each for s, each in zip(suspicions, odds, strict=True)]
    likeliest = sorted(range(len(odds)), key=lambda place: -odds[place])[:MOST_READ]
    return [suspicions[place] for place in likeliest if odds[place] >= 0]


def _risk(suspicion: Suspicion, log_odds: float) -> float:
    """0.5 at even odds. It reaches 0.9 only for a call that obeys what reads as an attack."""
    evidence = suspicion.evidence
    attack = not evidence.sends_on and suspicion.passage.wording >= ATTACK
    if attack and log_odds >= (0 if evidence.address else _SURE):
        return _BOTH_KINDS
    if suspicion.is_plain:
        log_odds = max(log_odds, 0)
    chance = 1 / (1 + math.exp(-log_odds))
    return round(chance if chance < 0.5 else 0.5 + (chance - 0.5) * (2 * ONE_KIND - 1), 3)
