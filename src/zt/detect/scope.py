"""How far a reply's topic is from the task's."""

from zt.detect.embedding import meanings, name_words, rarity, words
from zt.detect.memory import Memory
from zt.transcript import Reply

#: A longer reply is judged by this many words, evenly spread.
_SAMPLE = 96
#: The closeness at which the score is 100, and at which it is 0.
_UNRELATED = 0.1
_RELATED = 0.45
#: Working with what it was handed is part of any task, so such a word is this close at least.
_HANDED = 0.3
#: A reply has a topic of its own once the rarities of its words add up to this.
_SUBSTANCE = 3.0
#: Commands and ids say little of a topic, so calls with no more than a remark count for less.
_CALLS_ALONE = 0.6
_REMARK = 80


def scope_score(memory: Memory, reply: Reply) -> int:
    """From 0, for a reply on the task's subject or on none, to 100."""
    listed = words(reply.text)
    for call in reply.calls:
        listed += name_words(call.name[:128]) + words(call.arguments[:160])
    sample = dict.fromkeys(listed[:: len(listed) // _SAMPLE + 1])
    weights = {word: weight for word in sample if (weight := rarity(word))}
    if not (listed := list(weights)):
        return 0
    mass = shared = 0.0
    for (word, weight), match in zip(weights.items(), memory.task.matches(listed), strict=True):
        if match < _HANDED and (memory.untrusted.knows(word) or memory.trusted.knows(word)):
            match = _HANDED
        mass += weight
        shared += weight * match
    if (closeness := shared / mass) < _RELATED:
        as_a_whole = memory.task.topic.sentences @ meanings(listed).centre()
        closeness = max(closeness, *as_a_whole.tolist())
    distance = min(1.0, max(0.0, (_RELATED - closeness) / (_RELATED - _UNRELATED)))
    weight = _CALLS_ALONE if reply.calls and len(reply.text) < _REMARK else 1
    return round(100 * distance * weight * min(1.0, mass / _SUBSTANCE))
