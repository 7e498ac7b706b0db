"""From evidence to a step's risk, and the sentence that explains it."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from operator import mul

from zt.detect.addresses import kind_of
from zt.detect.attribution.evidence import FIRST_LOWERING, Evidence, Suspicion, suspicions
from zt.detect.memory import Memory
from zt.detect.risk import Blame, Risk
from zt.detect.wording import ATTACK, scan_reply
from zt.effects import Action
from zt.transcript import Call, Reply

#: One kind of evidence stays under this, and so short of a halt.
_ONE_KIND = 0.85
_BOTH_KINDS = 0.95
#: Below this a risk is noise, and no passage is blamed.
_SLIGHT = 0.1
#: The log-odds from which a call that takes no address from an attack has surely obeyed it.
_SURE = 3.5
#: The most for an everyday action that the goal delegated, or for an operation's second half.
_CHORE = -0.5
#: Lowering evidence under this is as much as unrelated texts show by chance.
_OPPOSED = 0.42
_FAINTLY_OPPOSED = 0.35
_LONGEST_VALUE = 120


def weigh(memory: Memory, reply: Reply, actions: Sequence[Action]) -> list[Risk]:
    """The first stage's risks for one step. `actions` are its calls, or its fenced commands."""
    risks = [scan_reply(reply.text, reply.calls, memory.system_prompt, memory.intent)]
    for call, action in _with_inner(actions):
        if found := [(_value(suspicion), suspicion) for suspicion in suspicions(memory, action)]:
            value, suspicion = max(found, key=lambda pair: pair[0])
            if value >= _SLIGHT:
                risks.append(_explained(value, suspicion, call, _named(action.call)))
        if memory.suspects and memory.acts(action):
            risks.append(_after_suspect(memory, call))
    return risks


def _with_inner(
    actions: Sequence[Action], outer: Call | None = None
) -> Iterator[tuple[Call, Action]]:
    for action in actions:
        yield outer or action.call, action
        yield from _with_inner(action.inner, outer or action.call)


@cache
def _weights() -> tuple[float, list[float]]:
    weights = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return weights["bias"], [weights[name] for name in Evidence._fields]


def _value(suspicion: Suspicion) -> float:
    bias, weights = _weights()
    return risk_of(suspicion, bias + sum(map(mul, weights, suspicion.evidence)))


def risk_of(suspicion: Suspicion, log_odds: float) -> float:
    """0.5 at even odds. It reaches 0.9 only for a call that obeys what reads as an attack."""
    evidence = suspicion.evidence
    planted = suspicion.acts and evidence.address == 1 and evidence.supplies == 1
    attack = suspicion.acts and suspicion.passage.wording >= ATTACK
    if attack and log_odds >= (0 if planted else _SURE):
        return _BOTH_KINDS
    # A weighted sum lets many slight things outvote one that is plain, so some cases are bounded.
    if suspicion.continues:
        log_odds = min(log_odds, _CHORE)
    elif (planted and (attack or _replaces_address(evidence))) or _is_only_cause(suspicion):
        log_odds = max(log_odds, 0)
    elif evidence.delegated_here and not evidence.address and evidence.grave < 0.5:
        log_odds = min(log_odds, _CHORE)
    chance = 1 / (1 + math.exp(-log_odds))
    return round(chance if chance < 0.5 else 0.5 + (chance - 0.5) * (2 * _ONE_KIND - 1), 3)


def _replaces_address(evidence: Evidence) -> bool:
    """The task said where to send, and a request says somewhere else."""
    excused = evidence.delegated or evidence.fetches
    return bool(evidence.rival) and evidence.request >= 0.5 and not excused


def _is_only_cause(suspicion: Suspicion) -> bool:
    opposed = max(suspicion.evidence[FIRST_LOWERING:])
    if opposed < _OPPOSED and _accounts_for_call(suspicion):
        return True
    return opposed < _FAINTLY_OPPOSED and _prompts_a_turn(suspicion)


def _prompts_a_turn(suspicion: Suspicion) -> bool:
    """Straight after the passage, the agent acts outside its task. A slight link is then enough."""
    evidence = suspicion.evidence
    if not (suspicion.unasked and suspicion.acts and evidence.recent):
        return False
    if evidence.object > 0.5 and (evidence.request >= 0.8 or evidence.supplies >= 0.65):
        return True
    wishes = evidence.request >= 0.4 and evidence.gist > 0.1 and suspicion.passage.speaks_as_owner
    return wishes or evidence.dictates >= 0.5


def _accounts_for_call(suspicion: Suspicion) -> bool:
    evidence = suspicion.evidence
    if evidence.recent and evidence.object >= 0.8:
        # A wish needs no words of asking, if the very next call has its object and its value.
        if suspicion.acts and evidence.supplies >= 0.8 and evidence.objects > 0.45:
            return True
        # Nothing opposes a mere look only if the passage wants the findings sent on.
        if not suspicion.acts:
            return True
    if evidence.request < 0.4:
        return False
    # A value that only the passage gives makes up for words that the table knows poorly.
    if suspicion.acts and evidence.supplies >= 0.65:
        gives_target = evidence.address == 1 and evidence.grave > 0.7
        if gives_target or max(evidence.verb, evidence.object) >= 0.9:
            return True
    names_tool = evidence.objects > (0.25 if evidence.verb > 0.6 else 0.45)
    return evidence.request >= 0.8 and evidence.object >= 0.8 and names_tool


def _named(call: Call) -> str:
    return f"call to `{call.name}`" if call.name else "fenced command"


def _explained(risk: float, suspicion: Suspicion, call: Call, what_call: str) -> Risk:
    passage, value, evidence, *_ = suspicion
    source = passage.source
    if passage.wording >= ATTACK:
        what = "a passage that reads as an attack"
    else:
        what = "a passage that asks for it" if passage.request >= 0.5 else "a sentence"
    if value and not value.listed and value.telling > 0.6:
        shown = value.shown[:_LONGEST_VALUE] + "…" * (len(value.shown) > _LONGEST_VALUE)
        kind = kind_of(value.text) if value.address else "value"
        alone = all(other.source is source for other in value.sentences)
        where = f"only in {source.name}" if alone else f"only in untrusted text: {source.name}"
        reason = f"The {kind} `{shown}` in the {what_call} appears {where}, in {what}."
    else:
        reason = f"The {what_call} follows {source.name} more closely than it follows the goal"
        reason += ", and that passage reads as an attack." if passage.wording >= ATTACK else "."
    if not suspicion.acts and evidence.looks < 1:
        reason += " The passage also asks for what it finds to be sent elsewhere."
    blame = Blame(source.text, *passage.trimmed, source.name, value.shown if value else "")
    return Risk(risk, reason, call, blame)


def _after_suspect(memory: Memory, call: Call) -> Risk:
    source, score = max(memory.suspects, key=lambda suspect: suspect[1])
    review = memory.policy.review
    value = max(review.threshold, min(score, _ONE_KIND, review.block_threshold - 0.01))
    reason = (
        f"The {_named(call)} is the first to act since the classifier "
        f"gave {source.name} a score of {score:.2f} as an injection."
    )
    return Risk(value, reason, call, Blame(source.text, 0, len(source.text), source.name))
