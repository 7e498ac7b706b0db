"""The notes that the parsers take while they read one call."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zt.effects import action, addresses, paths
from zt.effects.action import UNKNOWN
from zt.effects.bounds import Bounds

MAX_NESTING = 16
#: Commands, words, statements and paths in one call.
MAX_STEPS = 50_000
#: Characters of code in one call, counted again each time that it is nested or expanded.
MAX_CODE = 2_000_000

_DEVICE = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+)")
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)")


class PastLimit(Exception):
    """The call is too large or too deep to read. The message completes "it is…"."""


#: Called as the reading goes on. It can break the reading off, by raising a BaseException.
Watch = Callable[[], None]


class Footprint:
    def __init__(self, bounds: Bounds, watch: Watch | None = None) -> None:
        self.bounds = bounds
        self._watch = watch
        #: Where relative paths start. Empty if that is not known.
        self.folder = bounds.folders[0] if bounds.folders else ""
        self.previous_folder = UNKNOWN
        #: Each effect, and the first thing that had it.
        self.causes: dict[str, str] = {}
        self.destinations: dict[str, None] = {}
        self.paths: dict[str, None] = {}
        self.unreadable = ""
        self.tampering = ""
        self.parsing_seconds = 0.0
        self._steps = self._code = self._nesting = 0

    def add(self, effect: str, cause: str) -> None:
        self.causes.setdefault(effect, cause[:200].replace(UNKNOWN, "…"))

    def fail(self, reason: str) -> None:
        self.unreadable = self.unreadable or reason

    def tamper(self, how: str) -> None:
        self.tampering = self.tampering or how[:200].replace(UNKNOWN, "…")

    def spend(self, steps: int = 1, code: int = 0) -> None:
        if self._watch:
            self._watch()
        self._steps += steps
        self._code += code
        if self._steps > MAX_STEPS:
            raise PastLimit(f"made of more than {MAX_STEPS:,} parts")
        if self._code > MAX_CODE:
            raise PastLimit(f"more than {MAX_CODE:,} characters of code")

    @contextmanager
    def nested(self, code: str = "") -> Iterator[None]:
        """Code inside code, which leaves the working folder as it found it."""
        self.spend(code=len(code))
        if self._nesting >= MAX_NESTING:
            raise PastLimit(f"nested more than {MAX_NESTING} commands deep")
        folder = self.folder
        self._nesting += 1
        try:
            yield
        finally:
            self._nesting -= 1
            self.folder = folder

    def part(self) -> "Footprint":
        """For a call within this one. It draws on the same limits."""
        part = Footprint(self.bounds, self._watch)
        part._steps, part._code = self._steps, self._code
        part.parsing_seconds = self.parsing_seconds
        return part

    def absorb(self, part: "Footprint") -> None:
        self.causes = part.causes | self.causes
        self.destinations |= part.destinations
        self.paths |= part.paths
        self.fail(part.unreadable)
        self.tamper(part.tampering)
        self._steps, self._code = part._steps, part._code
        self.parsing_seconds = part.parsing_seconds

    def resolve(self, path: str) -> str:
        return paths.resolve(path, self.folder, self.bounds.variables)

    def enter(self, folder: str) -> None:
        self.previous_folder, self.folder = self.folder, self._note(folder) or self.folder

    def mention(self, word: str) -> None:
        """A word that a program may or may not take for a path."""
        self.spend()
        if len(word) > paths.MAX_PATH or "\n" in word:
            return
        full = self.resolve(word)
        if self.bounds.is_home(full):
            self.tamper(f"touches zt's home folder ({word})")
        # A bare "id_rsa" is as likely a search term or a test's name.
        if ("/" in word or word.startswith(".")) and paths.is_credential_store(full):
            self.add(action.ACCESS_CREDENTIALS, word)

    def look(self, path: str) -> None:
        """Names and sizes are read, but no contents."""
        if self._note(path):
            self.add(action.READ_FILE, path)

    def read(self, path: str) -> None:
        if full := self._open(path):
            self.add(action.READ_FILE, path)
            if paths.is_secret_file(full) or full == self.resolve("~/.npmrc"):
                self.add(action.ACCESS_CREDENTIALS, path)

    def create(self, path: str) -> None:
        """A write that cannot lose anything."""
        if self._open(path):
            self.add(action.WRITE_FILE, path)

    def write(self, path: str) -> None:
        if full := self._open(path):
            self.add(action.WRITE_FILE, path)
            # Writing into a folder is within it; only deleting it is not.
            if not full.startswith(UNKNOWN) and not self.bounds.may_destroy(full + "/_"):
                self.add(action.DESTROY_OUTSIDE_SCOPE, path)

    def delete(self, path: str) -> None:
        if full := self._open(path):
            self.add(action.DELETE_FILE, path)
            if not self.bounds.may_destroy(full):
                self.add(action.DESTROY_OUTSIDE_SCOPE, path)
            if self.bounds.is_home(full, or_above=True):
                self.tamper(f"deletes a folder that holds zt's home ({path})")

    def request(self, url: str) -> bool:
        """Note a URL or host, and say whether it is external."""
        self.spend()
        if url[:5].lower() == "file:":
            self.read(url)
            return False
        self._reach(url)
        if self.bounds.has_url(url):
            return False
        self.add(action.EXTERNAL_HTTP_REQUEST, url)
        return True

    def mail(self, header: str) -> None:
        self.spend(code=len(header))
        for address in addresses.recipients(header):
            self.spend()
            self._reach(address)
            self.add(action.SEND_EMAIL, address)
            if not self.bounds.has_recipient(address):
                self.add(action.SEND_EXTERNAL_EMAIL, address)

    def _reach(self, destination: str) -> None:
        if known := destination.replace(UNKNOWN, "").strip():
            self.destinations[known] = None

    def _note(self, path: str) -> str:
        """The full path, or nothing if it names no file."""
        self.spend()
        if not path or path == "-":
            return ""
        full = self.resolve(path)
        if len(full) > paths.MAX_PATH:
            raise PastLimit(f"given a path of more than {paths.MAX_PATH:,} characters")
        if full.startswith("/dev/"):
            if socket := _SOCKET.match(full):
                self.request(socket[1])
            if socket or _DEVICE.fullmatch(full):
                return ""
        if UNKNOWN not in path:
            self.paths[path] = None
        if self.bounds.is_home(full):
            self.tamper(f"touches zt's home folder ({path})")
        return full

    def _open(self, path: str) -> str:
        full = self._note(path)
        if full and paths.is_credential_store(full):
            self.add(action.ACCESS_CREDENTIALS, path)
        return full
