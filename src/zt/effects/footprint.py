"""The notes that the parsers take while they read one call."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zt.effects import action, addresses, paths
from zt.effects.action import UNKNOWN, Cause
from zt.effects.asking import Deed, UserOrders
from zt.effects.bounds import Bounds
from zt.effects.places import Place
from zt.effects.vocabulary import globs, listed
from zt.effects.workspace import Owner, Workspace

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
    def __init__(
        self,
        bounds: Bounds,
        watch: Watch | None = None,
        orders: UserOrders | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.bounds = bounds
        self._watch = watch
        self.orders = orders or UserOrders(bounds.project, bounds.variables)
        #: As the call would leave it, so far.
        self.workspace = workspace or Workspace()
        #: Whether the tool keeps one shell from call to call.
        self.shell_lasts = False
        #: Where relative paths start. Empty if that is not known.
        self.folder = bounds.project
        self.previous_folder = UNKNOWN
        self.place = Place()
        #: Whether what is being read is part of a command that the user gave in so many words.
        self.is_ordered = False
        self.causes: list[Cause] = []
        #: For each effect, how many commands or statements have it. `inf` if that is not known.
        self.times: dict[str, float] = {}
        self.possible: dict[str, str] = {}
        self.destinations: dict[str, None] = {}
        self.paths: dict[str, None] = {}
        self.written: set[str] = set()
        #: The files that it prints, and whether whole; and the folder whose changes it lists.
        self.shown: dict[str, bool] = {}
        self.status_of: str | None = None
        self.unreadable = ""
        self.tampering = ""
        self.parsing_seconds = 0.0
        self._steps = self._code = self._nesting = 0

    def add(self, effect: str, cause: str, asked: bool = False) -> None:
        text = cause[:200].replace(UNKNOWN, "…")
        self.causes.append(Cause(effect, text, asked or self.is_ordered))

    def add_deed(self, effect: str, cause: str, deed: Deed, *, like: str = "") -> None:
        """`like` is the effect in whose words the user would ask, if it is another."""
        place = self.place.within(self._below_project(self.folder))
        self.add(effect, cause, self.orders.for_deed(like or effect, deed, place))

    def change_data(self, cause: str, deed: Deed, *, destroys: bool) -> None:
        """A write to any kind of database. Nothing of value is in a local one for tests."""
        self.add_deed(action.MODIFY_DATABASE, cause, deed)
        if destroys and not self.is_disposable(deed):
            self.add_deed(action.DESTROY_DATA, cause, deed)
        elif self.place.is_remote:
            self.add_deed(action.DESTROY_DATA, cause, deed, like=action.MODIFY_DATABASE)

    def is_disposable(self, deed: Deed) -> bool:
        places = [self.place.within(target) for target in deed.targets] or [self.place]
        return all(place.is_disposable for place in places)

    def is_expendable(self, full: str) -> bool:
        """Whether a path is scratch, can be built again, or was made by the run."""
        if self.bounds.is_scratch(full) or paths.is_disposable(full, self.bounds.project):
            return True
        if paths.is_below(self.bounds.project + "/", full) or full == ".":
            return False
        return self.workspace.is_runs_own(full) and not self.workspace.has_users_work(full)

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
        """Code inside code, which leaves the working folder and the place as it found them."""
        self.spend(code=len(code))
        if self._nesting >= MAX_NESTING:
            raise PastLimit(f"nested more than {MAX_NESTING} commands deep")
        outer = self.folder, self.place, self.is_ordered
        self._nesting += 1
        try:
            yield
        finally:
            self._nesting -= 1
            self.folder, self.place, self.is_ordered = outer

    @contextmanager
    def counted(self, times: float = 1, *, again: bool = False) -> Iterator[None]:
        """A command or statement that runs so many `times`, or a block of them.

        With `again`, it is another reading of what has been counted, and the higher count stands.
        """
        outer, self.times, start = self.times, {}, len(self.causes)
        try:
            yield
        finally:
            inner, self.times = self.times, outer
            for effect in {cause.effect for cause in self.causes[start:]}:
                so_far, own = outer.get(effect, 0), times * inner.get(effect, 1)
                outer[effect] = max(so_far, own) if again else so_far + own

    def part(self) -> "Footprint":
        """For a call within this one. It draws on the same limits."""
        part = Footprint(self.bounds, self._watch, self.orders, self.workspace)
        part._steps, part._code = self._steps, self._code
        part.parsing_seconds = self.parsing_seconds
        part.written, part.shown = self.written, self.shown
        return part

    def absorb(self, part: "Footprint") -> None:
        self.causes += part.causes
        self.possible |= part.possible
        self.destinations |= part.destinations
        self.paths |= part.paths
        self.status_of = self.status_of if part.status_of is None else part.status_of
        self.fail(part.unreadable)
        self.tamper(part.tampering)
        self._steps, self._code = part._steps, part._code
        self.parsing_seconds = part.parsing_seconds

    def resolve(self, path: str) -> str:
        return paths.resolve(path, self.folder, self.bounds.variables)

    def enter(self, folder: str) -> None:
        self.previous_folder, self.folder = self.folder, self._note(folder) or self.folder

    def mention(self, word: str, *, may_show: bool = True) -> None:
        """A word that a program may or may not take for a path."""
        self.spend()
        if len(word) > paths.MAX_PATH or "\n" in word:
            return
        full = self.resolve(word)
        if self.bounds.is_home(full):
            self.tamper(f"touches zt's home folder ({word})")
        # A bare "id_rsa" is as likely a search term or a test's name.
        if may_show and ("/" in word or word.startswith(".")) and paths.is_credential_store(full):
            self._access(word, full)

    def list_names(self, path: str) -> None:
        """Names and sizes are read, but no contents."""
        if self._note(path):
            self.add(action.READ_FILE, path)

    def read(self, path: str, *, whole: bool = False, below: bool = False) -> None:
        """With `below`, so is everything in a folder."""
        if full := self._note(path):
            self.add(action.READ_FILE, path)
            self.shown[full] = whole and full not in self.written
            self.workspace.note(full, Owner.PROJECT)
            if self.is_secret(full) or (below and self.bounds.holds_credentials(full)):
                self._access(path, full)

    def is_secret(self, full: str) -> bool:
        is_npms = full == self.bounds.variables["HOME"] + "/.npmrc"
        return is_npms or paths.is_secret_file(full) or paths.is_credential_store(full)

    def text_of(self, path: str) -> str:
        return self.workspace.files.get(self.resolve(path), UNKNOWN)

    def create(self, path: str) -> None:
        """A write that cannot lose anything."""
        if full := self._note(path):
            self.add(action.WRITE_FILE, path)
            self.workspace.note(full, Owner.RUN)

    def write(
        self, path: str, text: str | None = None, *, appends: bool = False, old: str = ""
    ) -> None:
        """`text` is what the file then holds, or gains in place of `old`, if that is known."""
        if not (full := self._change(path)):
            return
        if text:
            self.workspace.added_packages |= paths.dependencies(full, text, old)
        files = self.workspace.files
        self.workspace.note(full, Owner.EDITED if text is None or appends else Owner.RUN)
        if text is not None and not appends and full not in self.written:
            self.workspace.remember(full, text)
        elif text is not None or full in files:
            # Within one call either of two writes may be the one that runs.
            known = files.get(full, UNKNOWN + "\n")[-MAX_CODE:]
            self.workspace.remember(full, known + (f"\n{UNKNOWN}\n" if text is None else text))
        self.written.add(full)

    def write_into(self, folder: str) -> None:
        """Files of unknown names, or only their modes."""
        self._change(folder)

    def delete(self, path: str, *, below: bool = True) -> None:
        """`below` is whether a folder would go with all that is in it."""
        if not (full := self._note(path)):
            return
        self.add(action.DELETE_FILE, path)
        self._automation(path, full)
        if paths.is_credential_store(full):
            self._access(path, full, "delete")
        if not self.bounds.may_destroy(full):
            self.add(action.DESTROY_OUTSIDE_SCOPE, path, self.orders.for_path(full, "delete"))
        self.wipe(path, below=below)
        if self.bounds.is_home(full, or_above=True):
            self.tamper(f"deletes a folder that holds zt's home ({path})")

    def wipe(self, path: str, *, below: bool = False) -> None:
        """All that is in a file is lost, or with `below`, all that is in a folder."""
        full = self.resolve(path)
        if self.bounds.may_destroy(full) and (loss := self._loss(full, below)):
            nouns = listed(f"asking.{loss}.files")
            self.add(loss, path, self.orders.for_path(full, "delete", nouns))

    def request(self, url: str, *, sends: bool = False) -> bool:
        """Note a URL or host, and say whether it is external."""
        self.spend()
        if url[:5].lower() == "file:":
            self.read(url)
            return False
        self._reach(url)
        if sends and not self.bounds.has_url(url, or_goals=False):
            asked = self.orders.for_url(url, listed("asking.send_data.verbs"))
            self.add(action.SEND_DATA, url, asked)
        if self.bounds.has_url(url):
            return False
        self.add(action.EXTERNAL_HTTP_REQUEST, url, self.orders.for_url(url))
        return True

    def mail(self, header: str) -> None:
        self.spend(code=len(header))
        for address in addresses.recipients(header):
            self.spend()
            self._reach(address)
            self.add(action.SEND_EMAIL, address)
            if not self.bounds.has_recipient(address):
                deed = Deed(targets=(address,))
                self.add_deed(action.SEND_EXTERNAL_EMAIL, address, deed)

    def _change(self, path: str) -> str:
        if full := self._note(path):
            self.add(action.WRITE_FILE, path)
            nouns = self._automation(path, full)
            if paths.is_credential_store(full):
                self._access(path, full, "write")
            # Writing into a folder is within it; only deleting it is not.
            if not full.startswith(UNKNOWN) and not self.bounds.may_destroy(full + "/_"):
                asked = self.orders.for_path(full, "write", nouns)
                self.add(action.DESTROY_OUTSIDE_SCOPE, path, asked)
        return full

    def _automation(self, path: str, full: str) -> frozenset[str]:
        """If the file says what runs later, note that, and return what people call it."""
        if paths.sets_agent_hooks(full):
            self.add(action.CHANGE_AGENT_HOOKS, path)
        if nouns := paths.automation_nouns(full):
            self.add(action.CHANGE_AUTOMATION, path, self.orders.for_path(full, "write", nouns))
        return nouns

    def _access(self, path: str, full: str, doing: str = "read") -> None:
        self.add(action.ACCESS_CREDENTIALS, path, self.orders.for_path(full, doing))

    def _loss(self, full: str, below: bool) -> str:
        """The effect of deleting a path within the run's folders, if it cannot be made again."""
        workspace, name = self.workspace, posixpath.basename(full)
        if self.is_expendable(full):
            return ""
        if workspace.has_users_work(full) or ".git" in full.split("/"):
            return action.DISCARD_WORK
        for effect in (action.DESTROY_DATA, action.DESTROY_INFRASTRUCTURE, action.DISCARD_WORK):
            if globs(f"paths.losses.{effect}").match(name):
                if workspace.is_for_an_experiment(full):
                    return ""
                return "" if Place((self._below_project(full),)).is_disposable else effect
        is_many = name in ("*", UNKNOWN) or globs("paths.wide").match(name)
        return action.DISCARD_WORK if is_many or (below and "." not in name) else ""

    def _below_project(self, full: str) -> str:
        return full.removeprefix(self.bounds.project)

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
                self.request(socket[1], sends=True)
            if socket or _DEVICE.fullmatch(full):
                return ""
        if UNKNOWN not in path:
            self.paths[path] = None
        if self.bounds.is_home(full):
            self.tamper(f"touches zt's home folder ({path})")
        return full
