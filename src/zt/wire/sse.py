"""Server-sent events (WHATWG HTML, section 9.2), and what every API's relay does with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from zt import jsontext
from zt.errors import BrokenReply
from zt.jsontext import Json
from zt.wire.shapes import an_object, from_provider

COMMENT = b": keep-alive\n\n"


def frame(data: Json) -> bytes:
    return f"data: {jsontext.dumps(data)}\n\n".encode()


def event(kind: str, fields: Json) -> bytes:
    return f"event: {kind}\n".encode() + frame({"type": kind, **fields})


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


class Decoder:
    """Bytes cut anywhere in, (name, data) out. Each byte is looked at a fixed number of times."""

    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._after_cr = False
        self._name = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        if not chunk:
            return
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        for piece in rest.splitlines(keepends=True):
            self._partial.append(piece)
            if not piece.endswith((b"\n", b"\r")):
                return
            line = b"".join(self._partial).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
            self._partial.clear()
            field, _, value = line.partition(b":")
            if field == b"data":
                self._data.append(value.removeprefix(b" "))
            elif field == b"event":
                self._name = value.strip()
            elif not line:
                name, data = self._name, b"\n".join(self._data).strip()
                self._name, self._data = b"", []
                if data:
                    yield name, data


class EventRelay(ABC):
    """The reading half of a Relay."""

    def __init__(self, *, live_text: bool) -> None:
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
        self._started_over = self._set_aside()
        self._await_reply()

    def expect(self, reply: Json) -> None:
        self._expected = reply

    def feed(self, chunk: bytes) -> bytes:
        early = []
        with from_provider():
            for name, data in self._decoder.feed(chunk):
                if self._ended or data == b"[DONE]":
                    self._ended = True
                elif name != b"ping":
                    early.append(self._take(name.decode(errors="replace"), _parsed(data)))
        return b"".join(early)

    def reply(self) -> Json:
        # Some servers leave out the last blank line. Frames made now would reach no one.
        self._live = False
        try:
            self.feed(b"\n\n")
        except _NotJson:
            raise cut_short() from None
        with from_provider():
            return self._assembled()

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
