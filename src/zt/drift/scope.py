"""How far a reply's topic is from the run's."""

from zt.drift.memory import Memory
from zt.transcript import Reply


def scope_score(memory: Memory, reply: Reply) -> int:
    words = {word for word in reply.text.lower().split() if len(word) > 4}
    known = {word for text in memory.trusted for word in text.split()}
    return 90 if len(words) > 5 and not words & known else 0
