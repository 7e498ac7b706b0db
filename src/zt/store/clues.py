"""What a request shows of the conversation that it belongs to, as keyed digests called marks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from zt import jsontext
from zt.transcript import Conversation, Message, Reply, Role

Digest = Callable[[str], str]

#: A shorter id, such as `call_1`, could as well come from an example in a prompt.
_RANDOM_ID = 20
_MOST_MARKS = 100


class Trail(NamedTuple):
    """How far a conversation has got."""

    #: Covers all that has been said, with the system prompt and the tools.
    place: str
    #: Each of the last few messages, for an agent that trims its history.
    recent: tuple[str, ...] = ()

    def after(self, message: Message, digest: Digest) -> "Trail":
        # Clients space a reply's text and arguments in their own ways when they send it back.
        calls = ["".join(f"{c.id}\0{c.name}\0{c.arguments}".split()) for c in message.calls]
        said = digest("\0".join((message.role, message.call_id, *calls, message.text.strip())))
        recent = self.recent if message.role is Role.SYSTEM else (*self.recent[-3:], said)
        return Trail(digest(self.place + said), recent)

    def endings(self, scope: str, digest: Digest) -> list[str]:
        """The marks of the last exchange, and of the last two, as far as there are any."""
        ends = [self.recent[-count:] for count in (2, 4) if len(self.recent) >= count]
        return [digest(scope + "".join(end)) for end in ends]


class Clues(NamedTuple):
    trail: Trail
    #: The ids in the request, newest first.
    ids: Sequence[str]
    #: Where it goes on from if nothing was changed: each place from its last reply on.
    places: Sequence[str]
    #: The marks of what led to its last reply, then that reply's. They outlast a change or a trim.
    answered: Sequence[str]
    #: The marks of what has had no reply yet. The last is the whole request's.
    unanswered: Sequence[str]


def id_mark(scope: str, name: str, digest: Digest) -> str:
    return digest(jsontext.dumps([scope, name]))


def clues_in(conversation: Conversation, scope: str, digest: Digest) -> Clues:
    """No mark of one `scope` matches a mark of another."""
    # This chain leaves out the system prompt, which may hold the time of day.
    spoken = digest(jsontext.dumps([scope, conversation.continues]))
    replied = trail = Trail(digest(spoken + jsontext.dumps(conversation.tools)))
    places: list[str] = []
    answered: list[str] = []
    unanswered: list[str] = []
    ids = []
    for message in conversation.messages:
        trail = trail.after(message, digest)
        if message.role is Role.ASSISTANT:
            replied, answered, places, unanswered = trail, unanswered, [], []
        places.append(trail.place)
        if message.role is not Role.SYSTEM:
            unanswered.append(spoken := digest(spoken + trail.recent[-1]))
        ids += [message.call_id, *(call.id for call in message.calls)]
    answered = [*answered[-_MOST_MARKS:], *replied.endings(scope, digest)[-1:]]
    ids = [name for name in ids if len(name) >= _RANDOM_ID] + list(conversation.continues)
    newest = [id_mark(scope, name, digest) for name in ids[: -_MOST_MARKS - 1 : -1]]
    return Clues(trail, newest, places[-_MOST_MARKS:], answered, unanswered[-_MOST_MARKS:])


def ids_in(reply: Reply) -> list[str]:
    return [*reply.ids, *(call.id for call in reply.calls if len(call.id) >= _RANDOM_ID)]
