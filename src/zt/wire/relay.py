"""One streamed exchange, in any API.

The agent's stream is written anew from the reply that was assessed, because clients do not agree
on how to assemble the provider's.
"""

from abc import ABC, abstractmethod

from zt import jsontext
from zt.errors import BrokenReply, ZtError
from zt.jsontext import Json
from zt.wire.shapes import an_object, from_provider
from zt.wire.sse import Decoder


class ProviderStreamError(BrokenReply):
    """The provider's own error event, which the agent gets unchanged."""

    def __init__(self, frames: bytes) -> None:
        super().__init__("The provider reported an error in its stream.")
        self.frames = frames


def cut_short() -> BrokenReply:
    return BrokenReply("The provider's stream ended before its reply was complete.")


def contradicted() -> BrokenReply:
    return BrokenReply("The provider's stream contradicts itself.")


def superseded() -> BrokenReply:
    return BrokenReply("This stream began with another reply. Send the request again.")


def unsent(text: object, sent: list[str]) -> str:
    """What is left of `text` once the pieces that went out early are taken off its front."""
    early = "".join(sent)
    if not isinstance(text, str) or not text.startswith(early):
        raise superseded()
    return text[len(early) :]


class Relay(ABC):
    def __init__(self, body: Json, *, live_text: bool) -> None:
        self._live_text = live_text
        #: Whether the agent's stream began with a reply that has since been refused.
        self._started_over = False
        self._await_reply()

    def _await_reply(self) -> None:
        """Set up all that belongs to one stream of the provider's."""
        self._decoder = Decoder()
        self._live = self._live_text
        self._ended = False
        self._expected: Json | None = None

    def start_over(self) -> None:
        """The reply so far was refused, and the next `feed` begins another. What has gone to the
        agent stands: the later reply follows it, under the id that the agent already has."""
        self._started_over = self._set_aside()
        self._await_reply()

    def expect(self, reply: Json) -> None:
        """Learn the id of a stored reply, which keep-alives must carry."""
        self._expected = reply

    def feed(self, chunk: bytes) -> bytes:
        """Take the provider's next bytes, cut anywhere. Returns frames only under `live_text`."""
        early = []
        with from_provider():
            for name, data in self._decoder.feed(chunk):
                if self._ended or data == b"[DONE]":
                    self._ended = True
                elif name != b"ping":
                    early.append(self._take(name.decode(errors="replace"), _parsed(data)))
        return b"".join(early)

    def reply(self) -> Json:
        """The whole reply in its unstreamed form. Raises BrokenReply if the stream fell short."""
        # Some servers leave out the last blank line. Frames made now would reach no one.
        self._live = False
        try:
            self.feed(b"\n\n")
        except _NotJson:
            raise cut_short() from None
        with from_provider():
            return self._assembled()

    @abstractmethod
    def keep_alive(self) -> bytes:
        """Frames that say nothing, valid at any point."""

    @abstractmethod
    def release(self, reply: Json) -> bytes:
        """All that the agent has not yet had of `reply`, to the end of the stream."""

    @abstractmethod
    def fail(self, error: ZtError) -> bytes:
        """The frames that make this API's clients raise."""

    @abstractmethod
    def _take(self, name: str, data: Json) -> bytes:
        """Note one event, and return what may go to the agent at once."""

    @abstractmethod
    def _set_aside(self) -> bool:
        """End what the agent has had of a refused reply. Returns whether its stream has begun."""

    @abstractmethod
    def _assembled(self) -> Json: ...


class _NotJson(BrokenReply):
    pass


def _parsed(data: bytes) -> Json:
    try:
        return an_object(jsontext.loads(data), "each event")
    except ValueError:
        raise _NotJson("The provider's stream has an event that is not JSON.") from None
