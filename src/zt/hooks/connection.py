"""Reaching a server, and starting the hooks' own if it is not running.

That server keeps its address in a file, and holds the file's lock for as long as it lives.
So racing hooks start only one, and a dead one's address is never used.
"""

import fcntl
import json
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from zt.errors import Unavailable, ZtError
from zt.jsontext import Json

#: Python must not import from the working folder, where the agent writes, or heed its variables.
PYTHON = sys.executable, "-E", "-P", "-X", "utf8", "-m"


def open_private(path: Path) -> IO[str]:
    """For reading and writing. It is made if need be, for its owner alone."""
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8")


class Connection:
    def __init__(self, home: Path, setup: Json) -> None:
        self._home, self._setup = home, setup
        self._token_file = home / "operator.token"
        self._url_file = home / "hooks" / "server.url"
        self._log_file = home / "hooks" / "server.log"
        self._started = False

    def send(self, path: str, body: Json | None = None, token: str = "") -> Json:
        """With no `token`, as the operator. A failure that may pass is tried again."""
        patience_s = self._setup["patience_s"]
        deadline = time.monotonic() + patience_s + (body or {}).get("wait_s", 0)
        problem = "it is still starting"
        while (left := deadline - time.monotonic()) > 0:
            try:
                if url := self._setup["url"] or self._own_url():
                    key = token or self._setup["token"] or self._token_file.read_text().strip()
                    return _exchange(url + path, body, key, left)
            except TimeoutError:
                # The next hook starts another, and this one leaves if it ever wakes.
                self._url_file.unlink(missing_ok=True)
                problem = "it is not responding"
            except (OSError, ValueError) as error:
                problem = getattr(error, "strerror", "") or "its answer is not zt's"
            except ZtError as error:
                if error.status != Unavailable.status:
                    raise
                problem = str(error).rstrip(".")
            time.sleep(0.05)
        raise Unavailable(f"zt's server gave no answer in {patience_s} s: {problem}. Try again.")

    def _own_url(self) -> str:
        """Empty while the server starts."""
        with open_private(self._url_file) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if url := file.read():
                    os.utime(file.fileno())  # The server leaves once this has grown old.
                    self._started = False
                return url
            if self._started:
                raise ZtError(f"zt's server could not start. {self._log_file} says why.")
            file.truncate()
            self._start(file)
            return ""

    def _start(self, locked: IO[str]) -> None:
        import subprocess

        own = {"ZT_HOME": str(self._home), "ZT_DATABASE_URL": self._setup["database_url"]}
        with open_private(self._log_file) as log:
            log.truncate()
            subprocess.Popen(
                [*PYTHON, "zt.cli.hook_server"],
                stdin=locked,
                stdout=log,
                stderr=log,
                cwd=self._home,
                env=os.environ | own | {"ZT_TOKEN": ""},
                start_new_session=True,
            )
        self._started = True


def _exchange(url: str, body: Json | None, token: str, timeout_s: float) -> Json:
    """One request, by hand: importing `http.client` would take a third of a call's time."""
    parts, data = urlsplit(url), b"" if body is None else json.dumps(body).encode()
    head = (
        f"{'GET' if body is None else 'POST'} {parts.path}?{parts.query} HTTP/1.1\r\n"
        f"host: {parts.netloc}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n"
        f"content-type: application/json\r\ncontent-length: {len(data)}\r\n\r\n"
    )
    secure = parts.scheme == "https"
    link = socket.create_connection((parts.hostname, parts.port or (80, 443)[secure]), timeout_s)
    if secure:
        import ssl

        link = ssl.create_default_context().wrap_socket(link, server_hostname=parts.hostname)
    with link, link.makefile("rb") as incoming:
        with suppress(BrokenPipeError, ConnectionResetError):  # A refusal can come early.
            link.sendall(head.encode() + data)
        top, _, rest = incoming.read().partition(b"\r\n\r\n")
    status, answer = int(top[9:12]), dict(json.loads(rest))
    if status >= 300:
        error = ZtError(answer["error"]["message"])
        error.status, error.code = status, answer["error"]["code"]
        raise error
    return answer
