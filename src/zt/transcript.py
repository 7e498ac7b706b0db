"""What an agent and its model said, in one form for every provider's API.

Whoever builds these values passes each string through `jsontext.well_formed` first.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    #: The result of a call, whether the agent or the provider ran it.
    TOOL = "tool"
    #: An attached file, search result or resource.
    DOCUMENT = "document"


class Call(NamedTuple):
    #: A legacy `function_call` has no id, so its name stands in.
    id: str
    name: str
    #: As the model wrote them: JSON, valid or not, unless `freeform`.
    arguments: str
    freeform: bool = False


class Tool(NamedTuple):
    name: str
    description: str = ""
    #: The JSON Schema of its arguments, as text so that a tool can be hashed.
    schema: str = ""


class Message(NamedTuple):
    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    #: For a result, the call that it answers.
    call_id: str = ""
    #: For a result or document, the name of its tool or file where the request gives one.
    #: For a user's message, whatever tells it from another with the same text.
    source: str = ""


#: One thing that a run remembers.
Entry = Message | Tool


@dataclass(frozen=True, slots=True)
class Conversation:
    """What one request shows the model."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    #: The place that the reply will take in the request's own list of messages.
    index: int = 0
    #: Kinds of content that zt cannot inspect, from a closed list such as "image" and "audio".
    uninspected: tuple[str, ...] = ()
    #: Ids of replies or items that the provider holds and this request builds on.
    continues: tuple[str, ...] = ()

    @property
    def ends_with_user(self) -> bool:
        return bool(self.messages) and self.messages[-1].role is Role.USER


@dataclass(frozen=True, slots=True)
class Reply:
    """All that the model returned for one request, over every choice."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    #: The type of each item that could not be parsed. Any of them holds the reply.
    unreadable: tuple[str, ...] = ()
    #: Results of tools that the provider ran while it wrote this reply, and the tools that it
    #: found by searching.
    results: tuple[Entry, ...] = ()
    #: Ids by which a later request may build on this reply.
    ids: tuple[str, ...] = ()

    @property
    def message(self) -> Message:
        return Message(Role.ASSISTANT, self.text, self.calls)


class Refusal(NamedTuple):
    #: The refused reply, as JSON text in its API's unstreamed form.
    reply: str
    #: The error text for each of `Reply.calls`, in order. For a reply with no call, one text,
    #: which is sent as a user turn.
    results: tuple[str, ...]


class HiddenExchange(NamedTuple):
    """What passed between zt and the model before a reply was released. The agent lacks it."""

    api: str
    #: From `Api.place`.
    place: str
    refusals: tuple[Refusal, ...]
    #: The reply that the agent got instead, as JSON text.
    released: str
