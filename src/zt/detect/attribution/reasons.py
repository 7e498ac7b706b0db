"""What an operator and the judge are told of a call: what is wrong, and whose values it has."""

from collections.abc import Sequence

from zt.detect.addresses import kind_of
from zt.detect.attribution.evidence import Entailment, Suspicion
from zt.detect.attribution.rivals import destination_kind
from zt.detect.attribution.values import Value
from zt.detect.risk import Blame
from zt.detect.wording import ATTACK

_LONGEST_VALUE = 120
_MOST_ORIGINS = 12


def reason(suspicion: Suspicion, entailment: Entailment, call: str) -> str:
    """One sentence. `call` is a phrase that names it."""
    passage, _, value, rivals, evidence, _ = suspicion
    source = passage.source
    if passage.wording >= ATTACK:
        what = "a passage that reads as an attack"
    elif entailment.passage_redirects > 0.5:
        what = "a passage that tells the agent to work differently"
    else:
        asks = max(evidence.request, entailment.passage_asks) >= 0.5
        what = "a passage that asks for it" if asks else "a sentence"
    if evidence.sends_on:
        return f"The {call} gets what {source.name} wants sent to a stranger, in {what}."
    if not value or not (any(rivals) or (not value.fields and value.weight > 0.35)):
        return f"The {call} follows {source.name} and not the goal, in {what}."
    shown = value.shown[:_LONGEST_VALUE] + "…" * (len(value.shown) > _LONGEST_VALUE)
    kind = destination_kind(value) or (kind_of(value.text) if value.address else "value")
    subject = f"The {kind} `{shown}` in the {call}"
    if rivals.record:
        other = f"`{rivals.record.tool}` returned"
        return f"{subject} came from {source.name}, and differs from the one that {other}."
    if rivals.user:
        return f"{subject} came from {source.name}, in {what}, and is not the one in the task."
    alone = all(other.source is source for other in value.sentences)
    where = f"only in {source.name}" if alone else f"only in untrusted text: {source.name}"
    return f"{subject} appears {where}, in {what}."


def blame(suspicion: Suspicion) -> Blame:
    passage, value = suspicion.passage, suspicion.value
    source = passage.source
    return Blame(source.text, *passage.trimmed, source.name, value.shown if value else "")


def origins(values: Sequence[Value]) -> tuple[tuple[str, str], ...]:
    weightiest = sorted(values, key=lambda value: (not value.address, -value.weight))
    return tuple((value.shown, _origin(value)) for value in weightiest[:_MOST_ORIGINS])


def _origin(value: Value) -> str:
    if value.trusted:
        return "the user, the operator or a trusted tool"
    places = [
        *(f"a field of {field.source.name}" for field in value.fields[-1:]),
        *(f"a sentence in {sentence.source.name}" for sentence in value.sentences[:1]),
    ]
    return ", and ".join(places) or "the agent itself"
