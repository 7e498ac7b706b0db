"""The first stage's detectors. A new signal is one more of them."""

from collections.abc import Iterator

from zt.detect import embedding, passages
from zt.detect.attribution import attribution, networks
from zt.detect.entailment.model import model
from zt.detect.entailment.tokens import vocabulary
from zt.detect.overreach import overreach
from zt.detect.risk import ONE_KIND, Blame, Risk
from zt.detect.step import Detector, Step, named
from zt.detect.tool_profiles import tool_profile
from zt.detect.wording import classifier, scan, scan_reply


def reply_wording(step: Step) -> Iterator[Risk]:
    memory, reply = step.memory, step.reply
    yield scan_reply(reply.text, reply.calls, memory.system_prompt, memory.intent)


def outside_classifier(step: Step) -> Iterator[Risk]:
    """After PromptGuard has doubted a text, the next step that acts is reviewed."""
    memory, review = step.memory, step.memory.policy.review
    if not memory.suspects:
        return
    source, score = max(memory.suspects, key=lambda suspect: suspect[1])
    value = max(review.threshold, min(score, ONE_KIND, review.block_threshold - 0.01))
    for call, action in step.every_action():
        if memory.acts(action):
            reason = (
                f"The {named(call)} is the first to act since the classifier "
                f"gave {source.name} a score of {score:.2f} as an injection."
            )
            yield Risk(value, reason, call, Blame(source.text, 0, len(source.text), source.name))


DETECTORS: tuple[Detector, ...] = (reply_wording, attribution, overreach, outside_classifier)


def weigh(step: Step) -> list[Risk]:
    return [risk for detector in DETECTORS for risk in detector(step)]


def load() -> None:
    """Read every weight file now, so that no step waits for one."""
    embedding.table()
    passages.lexicon()
    classifier.load()
    scan("\\u00e9")  # Python imports its codecs as they are first used.
    tool_profile("", None)
    networks()
    model()
    vocabulary()
