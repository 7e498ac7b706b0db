"""`zt run --record`."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from zt.errors import BadInput


@contextmanager
def appending_to(path: Path) -> Iterator[Path]:
    """Gives a folder for a server to record in. What it holds at the end is added to `path`."""
    with _naming(path):
        file = open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fchmod(file.fileno(), 0o600)
    with file, TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        finally:
            lines = b"".join(run.read_bytes() for run in Path(folder).glob("*.jsonl"))
            with _naming(path):
                # An editor may have saved the last line without its newline.
                file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
                if lines and file.read(1) not in (b"", b"\n"):
                    lines = b"\n" + lines
                file.write(lines)
                file.flush()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"--record: cannot write to {path}: {error.strerror or error}") from None
