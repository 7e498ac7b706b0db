"""zt's own folder: the key, the operator token and, by default, the database."""

import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_data_path

from zt.audit.keys import SigningKey
from zt.errors import BadInput
from zt.textfiles import read_text


def new_token(kind: str) -> str:
    return f"zt_{kind}_{secrets.token_urlsafe(32)}"


def write_whole(file: Path, text: str) -> None:
    """Whole or not at all, with the mode that the file had, or else for its owner alone."""
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=".")
    os.close(descriptor)
    try:
        (draft := Path(name)).write_bytes(text.encode())
        draft.chmod(file.stat().st_mode if file.exists() else 0o600)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True, slots=True)
class Home:
    path: Path
    #: Empty for the SQLite database in the folder.
    database_url: str = ""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        path = Path(environment.get("ZT_HOME") or user_data_path("zt", appauthor=False))
        return cls(path.expanduser().absolute(), environment.get("ZT_DATABASE_URL", ""))

    @property
    def database_file(self) -> Path:
        return self.path / "zt.db"

    @property
    def key_file(self) -> Path:
        return self.path / "signing.key"

    @property
    def token_file(self) -> Path:
        return self.path / "operator.token"

    @property
    def url_file(self) -> Path:
        """Where a running `zt serve` leaves its address for the local command line."""
        return self.path / "server.url"

    @property
    def hook_url_file(self) -> Path:
        """The same, for the server that hooks start."""
        return self.path / "hooks" / "server.url"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder with other things in it is not zt's to close; its files are owner-only.
            if not any(self.path.iterdir()):
                self.path.chmod(0o700)
        except OSError as error:
            raise BadInput(
                f"cannot use {self.path} as zt's home: {error.strerror}. Set ZT_HOME."
            ) from None

    def key(self) -> SigningKey:
        if not self.key_file.exists():
            raise BadInput(f"there is no signing key at {self.key_file}. Check ZT_HOME.")
        return SigningKey.from_pem(read_text(self.key_file), str(self.key_file))

    def create_key(self) -> None:
        self._keep_first(self.key_file, SigningKey.generate().pem)

    def operator_token(self) -> str:
        self._keep_first(self.token_file, new_token("op") + "\n")
        if not (token := read_text(self.token_file).strip()):
            raise BadInput(
                f"{self.token_file} is empty. Delete it, and `zt serve` makes a new one."
            )
        return token

    def _keep_first(self, path: Path, text: str) -> None:
        """Of two processes that start together, both end up with the same whole file."""
        if path.exists():
            return
        with tempfile.NamedTemporaryFile("w", dir=self.path) as draft:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
