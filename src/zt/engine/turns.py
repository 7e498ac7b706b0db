"""Tells a user who says the same thing again from a message that is only resent.

An agent resends its whole history, so a run reads each message once. That alone would lose every
"yes" but the first.
"""

from collections import Counter

from zt.transcript import Conversation, Message, Reply, Role

#: A longer message that comes again is a framework's, and no one's answer.
_LONGEST_ANSWER = 1_000


class Turns:
    def __init__(self) -> None:
        #: The agent's latest reply, until the user has answered it.
        self._unanswered: Reply | None = None
        self._replies = 0
        #: How often a reply with each text has been answered.
        self._answered = Counter[str]()

    def agent_said(self, reply: Reply) -> None:
        self._unanswered = reply
        self._replies += 1

    def user_said(self) -> None:
        if self._unanswered:
            self._answered[self._unanswered.text.strip()] += 1
        self._unanswered = None

    def new_answer(self, conversation: Conversation) -> Message | None:
        """The last message, marked as a new one, if it answers a reply that has no answer yet."""
        reply = self._unanswered
        if not reply or reply.calls or not conversation.ends_with_user:
            return None
        last = conversation.messages[-1]
        if len(last.text) > _LONGEST_ANSWER or not self._follows(reply, conversation):
            return None
        return last._replace(source=f"after reply {self._replies}")

    def _follows(self, reply: Reply, conversation: Conversation) -> bool:
        """Whether the last message follows this very reply, and not an earlier one like it."""
        if not set(reply.ids).isdisjoint(conversation.continues):
            return True
        text = reply.text.strip()
        *earlier, _ = conversation.messages
        same = [one.role is Role.ASSISTANT and one.text.strip() == text for one in earlier]
        return bool(same) and same[-1] and sum(same) > self._answered[text]
