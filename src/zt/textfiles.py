"""Reading text from a file, with a message that names the cause if it is not UTF-8."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zt.errors import BadInput


def decode(data: bytes, what: str) -> str:
    """UTF-8 text, with or without a byte-order mark. Nothing else is guessed at."""
    if data.startswith(b"\x1f\x8b"):
        raise BadInput(f"{what} is compressed with gzip. Unpack it first.")
    # UTF-16 can pass for UTF-8 with a NUL after each letter, and no word of it would be read.
    if b"\0" in data:
        raise BadInput(
            f"{what} is not UTF-8 text: it has NUL bytes, as UTF-16 and binary files do. "
            "Save it as UTF-8."
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(
            f"{what} is not UTF-8 text, at byte {error.start + 1}. Save it as UTF-8."
        ) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """A failure to open or read the file is reported with its name."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    with reading(path):
        return decode(path.read_bytes(), str(path))
