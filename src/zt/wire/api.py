"""What the gateway needs from each provider format. Bytes and JSON in and out; no I/O."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from zt.errors import BrokenReply, ZtError
from zt.jsontext import Json
from zt.policy.file import Provider
from zt.transcript import Conversation, HiddenExchange, Refusal, Reply


class ProviderStreamError(BrokenReply):
    """The provider's own error event, which the agent gets unchanged."""

    def __init__(self, frames: bytes) -> None:
        super().__init__("The provider reported an error in its stream.")
        self.frames = frames


class Family(NamedTuple):
    """The providers that speak the same APIs, and all that the gateway needs to reach them."""

    #: In capitals, it begins the variables NAME_BASE_URL and NAME_API_KEY.
    name: str
    #: Where requests go if only the key is set.
    url: str
    #: The path under a provider's base URL, given what follows `/v1` and the model.
    path: Callable[[Provider, str, object], str]
    #: For each value of the policy's `api`, the header that carries a key.
    key_headers: Mapping[str, str]
    #: How the headers begin that pass each way.
    to_provider: tuple[str, ...]
    to_agent: tuple[str, ...]
    #: What is posted on unchecked, because it returns no text of a model's.
    relayed: tuple[str, ...] = ()
    #: A header that its clients always send, which tells whose list of models is meant.
    known_by: str | None = None


class Screened(NamedTuple):
    body: Json
    #: The provider-run tools that the intent does not name, by a name from a closed list.
    removed: tuple[str, ...] = ()


class Relay(Protocol):
    """One streamed exchange. The agent's stream is written anew from the reply that was assessed,
    because clients do not agree on how to assemble the provider's."""

    def feed(self, chunk: bytes) -> bytes:
        """Take the provider's next bytes, cut anywhere. Returns frames only under `live_text`."""

    def reply(self) -> Json:
        """The whole reply in its unstreamed form. Raises BrokenReply if the stream fell short."""

    def expect(self, reply: Json) -> None:
        """Learn the id of a stored reply, which keep-alives must carry."""

    def start_over(self) -> None:
        """The reply so far was refused, and the next `feed` begins another. What has gone to the
        agent stands: the later reply follows it, under the id that the agent already has."""

    def keep_alive(self) -> bytes:
        """Frames that say nothing, valid at any point."""

    def release(self, reply: Json) -> bytes:
        """All that the agent has not yet had of `reply`, to the end of the stream."""

    def fail(self, error: ZtError) -> bytes:
        """The frames that make this API's clients raise."""


class Api(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def path(self) -> str:
        """What follows `/v1`."""

    @property
    def count_path(self) -> str | None:
        """The same for counting a request's tokens."""

    def read_request(self, body: Json) -> Conversation:
        """Raises BadInput naming the field, or Unsupported for what would skip the check."""

    def anchored(self, body: Json, anchor: str, *, append: bool) -> Json:
        """A copy of a request that `read_request` took, with the anchor in its system prompt."""

    def screened(self, body: Json, named: Callable[[str], bool]) -> Screened:
        """A copy without the provider-run tools that the intent has not `named`."""

    def read_reply(self, reply: object, body: Json | None = None) -> Reply:
        """The reply to the request `body`. Raises BrokenReply if this is no reply at all."""

    def usage(self, reply: Json) -> dict[str, int]:
        """Those that the reply gives of `input_tokens`, which includes `cache_read_tokens` and
        `cache_write_tokens`, and `output_tokens`, which includes `reasoning_tokens`."""

    def cannot_refuse(self, body: Json, reply: Json) -> str:
        """A sentence for the operator, if the model cannot be told that this reply is refused."""

    def asked_again(self, body: Json, refusals: Sequence[Refusal]) -> Json:
        """The request, followed by the refused replies and their results. It is applied after
        `restored`, and before `anchored` and `screened`."""

    def place(self, body: Json) -> str:
        """What `restored` needs of the agent's own request to find where its reply went."""

    def restored(self, body: Json, exchanges: Iterable[HiddenExchange]) -> Json:
        """A later request that `read_request` took, with the exchanges, given oldest first, back
        where they happened. A refused reply's id, as the one to go on from, becomes that of the
        released reply."""

    def relay(self, body: Json, *, live_text: bool) -> Relay: ...
