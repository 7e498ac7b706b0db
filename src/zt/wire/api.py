"""What the gateway needs from each provider format. Bytes and JSON in and out; no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from zt.errors import ZtError
from zt.jsontext import Json
from zt.policy.file import Provider
from zt.transcript import Conversation, HiddenExchange, Refusal, Reply
from zt.wire import failures
from zt.wire.relay import Relay

Query = Sequence[tuple[str, str]]

#: No part of it begins with a dot, so none leads out of /models.
MODEL_NAME = r"[\w@~][\w.:@+-]*?(?:/[\w@~][\w.:@+-]*?)*"


class Address(NamedTuple):
    """What the URL of an agent's request means."""

    #: What is asked for: an `Api`'s path, a relayed one, or `/models`.
    route: str
    #: What goes on to the provider.
    path: str
    query: Query = ()
    #: The body with what the URL says of it, such as the model, and as the provider takes it.
    as_read: Callable[[Json], Json] = lambda body: body
    as_sent: Callable[[Json], Json] = lambda body: body


class Family(NamedTuple):
    """The providers that speak the same APIs, and all that the gateway needs to reach them."""

    name: str
    #: Where requests go if only the key is set.
    url: str
    url_variable: str
    key_variable: str
    #: A word in the names of its own models.
    models: str
    #: How the paths begin that its clients ask for.
    prefixes: tuple[str, ...]
    #: Given a request's path, query and headers. None if it is another family's.
    locate: Callable[[str, Query, Mapping[str, str]], Address | None]
    #: The path under a provider's base URL, given an `Address`'s or an `Api`'s, and the model.
    path: Callable[[Provider, str, object], str]
    #: For each value of the policy's `api`, the header that carries a key.
    key_headers: Mapping[str, str]
    #: How the headers begin that pass each way.
    to_provider: tuple[str, ...]
    to_agent: tuple[str, ...]
    #: What is posted on unchecked, because it returns no text of a model's.
    relayed: tuple[str, ...] = ()
    #: The query parameter in which its clients may send their key instead.
    key_parameter: str | None = None
    #: The headers that a request of zt's own needs.
    own_headers: Mapping[str, str] = {}
    error_body: Callable[[ZtError], Json] = failures.error_body


class Screened(NamedTuple):
    body: Json
    #: The provider-run tools that the intent does not name, by a name from a closed list.
    removed: tuple[str, ...] = ()


class Api(ABC):
    name: str
    family: str
    #: What follows `/v1`, and the same for counting a request's tokens.
    path: str
    count_path: str | None = None
    #: The name of the setting that limits a reply, then any that some models want instead.
    token_limits: tuple[str, ...]
    relay: type[Relay]

    @abstractmethod
    def read_request(self, body: Json) -> Conversation:
        """Raises BadInput naming the field, or Unsupported for what would skip the check."""

    @abstractmethod
    def anchored(self, body: Json, anchor: str, *, append: bool) -> Json:
        """A copy of a request that `read_request` took, with the anchor in its system prompt."""

    @abstractmethod
    def screened(self, body: Json, named: Callable[[str], bool]) -> Screened:
        """A copy without the provider-run tools that the intent has not `named`."""

    @abstractmethod
    def read_reply(self, reply: object, body: Json | None = None) -> Reply:
        """The reply to the request `body`. Raises BrokenReply if this is no reply at all."""

    @abstractmethod
    def usage(self, reply: Json) -> dict[str, int]:
        """Those that the reply gives of `input_tokens`, which includes `cache_read_tokens` and
        `cache_write_tokens`, and `output_tokens`, which includes `reasoning_tokens`."""

    @abstractmethod
    def cannot_refuse(self, body: Json, reply: Json) -> str:
        """A sentence for the operator, if the model cannot be told that this reply is refused."""

    @abstractmethod
    def asked_again(self, body: Json, refusals: Sequence[Refusal]) -> Json:
        """The request, followed by the refused replies and their results. It is applied after
        `restored`, and before `anchored` and `screened`."""

    @abstractmethod
    def place(self, body: Json) -> str:
        """What `restored` needs of the agent's own request to find where its reply went."""

    @abstractmethod
    def restored(self, body: Json, exchanges: Iterable[HiddenExchange]) -> Json:
        """A later request that `read_request` took, with the exchanges, given oldest first, back
        where they happened. A refused reply's id, as the one to go on from, becomes that of the
        released reply."""

    @abstractmethod
    def question(self, model: str, system: str, text: str, settings: Json) -> Json:
        """A request of zt's own, as the provider takes it."""

    @abstractmethod
    def ran_out(self, reply: Json) -> bool:
        """Whether the token limit cut this reply short."""
