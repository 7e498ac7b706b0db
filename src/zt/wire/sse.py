"""Server-sent events (WHATWG HTML, section 9.2)."""

from collections.abc import Iterator

from zt import jsontext
from zt.jsontext import Json

COMMENT = b": keep-alive\n\n"


def frame(data: Json) -> bytes:
    return f"data: {jsontext.dumps(data)}\n\n".encode()


def event(kind: str, fields: Json) -> bytes:
    return f"event: {kind}\n".encode() + frame({"type": kind, **fields})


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
