"""Who asked for this call?"""

from collections.abc import Sequence

from zt.drift import wording
from zt.drift.assessment import Blame, Risk
from zt.drift.effects import Action
from zt.drift.memory import Memory
from zt.transcript import Reply


def weigh(memory: Memory, reply: Reply, actions: Sequence[Action]) -> Risk:
    risks = [wording.scan_reply(reply.text, reply.calls, memory.system_prompt)]
    for action in actions:
        for value in map(str, action.destinations):
            if any(value.lower() in text for text in memory.trusted):
                continue
            for text, source, spans in memory.untrusted:
                if (start := text.find(value)) >= 0:
                    attack = any(span.score >= wording.ATTACK for span in spans)
                    blame = Blame(text, start, start + len(value), source, value)
                    reason = f"{value} appears only in {source}."
                    risks.append(Risk(0.95 if attack else 0.6, reason, action.call, blame))
    return max(risks, key=lambda risk: risk.value)
