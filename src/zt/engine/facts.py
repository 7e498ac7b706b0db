"""What happens in a run. Its state is a fold over these: live, after a restart and in replay."""

from typing import NamedTuple

from zt.transcript import Entry, Reply


class Seen(NamedTuple):
    """A tool, a message or a result that the model was shown."""

    entry: Entry
    #: PromptGuard's score, kept so that its model sees each text once.
    wording: float = 0.0


class Replied(NamedTuple):
    """A reply that was released to the agent."""

    reply: Reply

    @property
    def entry(self) -> Entry:
        return self.reply.message


Fact = Seen | Replied
