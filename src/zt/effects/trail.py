"""What a run's earlier steps mean for its next call. It is a pure fold over the run's facts."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from zt.effects import paths
from zt.effects.action import UNKNOWN, Action
from zt.effects.arguments import fields
from zt.effects.asking import UserOrders
from zt.effects.bounds import Bounds
from zt.effects.calls import fenced_actions, read_into
from zt.effects.footprint import Footprint, Watch
from zt.effects.vocabulary import globs, listed, pattern
from zt.effects.workspace import MAX_TEXT, Owner, Workspace, put_latest
from zt.transcript import Call, Entry, Message, Role, Tool

#: Calls whose results are still to come, and tasks that the agent gave to others.
_MAX_WAITING = 256
_LINE_NUMBER = re.compile(r"^ *\d+(?:\t|→|\| ?|: )", re.MULTILINE)
_WRAPPING = re.compile(
    r"\A.{0,400}?(?:^Output:|<output>)\s?|</output>.*|<system-reminder>.*", re.S | re.M
)
_FOLDER_RESET = re.compile(r"Shell cwd was reset to (/.*)\s*\Z")


class _Shown(NamedTuple):
    """What a call's result will be."""

    #: Each file that it prints, and whether it prints all of it.
    files: dict[str, bool]
    #: The folder whose uncommitted changes it lists, if any.
    status_of: str | None


class _ReadReply(NamedTuple):
    calls: Sequence[Call]
    before: Workspace
    actions: list[Action]
    after: Workspace
    shown: list[_Shown]


class Trail:
    """Give it each tool, trusted user's turn, released reply and result once, in order."""

    def __init__(self, goal: str, bounds: Bounds) -> None:
        self._bounds = bounds
        self._orders = UserOrders(bounds.project, bounds.variables)
        self._orders.hear(goal)
        self._workspace = Workspace()
        self._lasting: dict[str, bool] = {}
        self._waiting: dict[str, _Shown] = {}
        self._delegated: deque[str] = deque(maxlen=_MAX_WAITING)
        self._offer = ""
        self._new: deque[Entry] = deque()
        #: The last calls that were read, since as a rule they are released next.
        self._last: _ReadReply | None = None

    def add(self, entry: Entry) -> None:
        """Calls that need parsing wait for the next reading, whose watch can break that off."""
        self._new.append(entry)
        if len(self._new) == 1 and (
            isinstance(entry, Tool) or not entry.calls or self._has_read(entry.calls)
        ):
            self._catch_up(None)

    def read_calls(self, calls: Sequence[Call], watch: Watch | None = None) -> list[Action]:
        """Each call is read as if those before it had run."""
        self._catch_up(watch)
        return self._read(calls, watch).actions

    def read_fences(self, text: str, watch: Watch | None = None) -> list[Action]:
        self._catch_up(watch)
        return fenced_actions(text, self._footprint(self._workspace, watch))

    def _catch_up(self, watch: Watch | None) -> None:
        while self._new:
            if isinstance(entry := self._new[0], Tool):
                self._add_tool(entry)
            elif entry.role is Role.TOOL:
                self._add_result(entry)
            elif entry.role is Role.USER:
                self._add_request(entry.text)
            else:
                self._add_reply(entry, watch)
            self._new.popleft()

    def _add_tool(self, tool: Tool) -> None:
        if (lasts := _says_shell_lasts(tool.description[:4000])) is not None:
            self._lasting[tool.name], self._last = lasts, None

    def _add_request(self, text: str) -> None:
        # A subagent gets its task as a user's turn, and the agent cannot ask on the user's behalf.
        if not any(task in text for task in self._delegated):
            self._orders.hear(text, self._offer)
            self._offer, self._last = "", None

    def _add_reply(self, reply: Message, watch: Watch | None) -> None:
        """A reply that the agent was given, whose calls are taken to have run."""
        read = self._read(reply.calls, watch)
        self._workspace, self._offer = read.after, reply.text
        for action, shown in zip(read.actions, read.shown, strict=True):
            self._waiting.pop(action.call.id, None)
            if shown.files or shown.status_of is not None:
                put_latest(self._waiting, action.call.id, shown, _MAX_WAITING)
            self._delegated += _tasks(action)

    def _add_result(self, result: Message) -> None:
        shown = self._waiting.pop(result.call_id, None)
        moved = _FOLDER_RESET.search(result.text[-300:])
        if not (shown or moved):
            return
        self._workspace = workspace = self._workspace.copy()
        if moved:
            workspace.folder = ""
        if shown:
            text = _printed(result.text[: 2 * MAX_TEXT]).replace(UNKNOWN, "")
            if shown.status_of is not None:
                workspace.read_status(text, shown.status_of)
            self._read_files(shown.files, _LINE_NUMBER.sub("", text) + "\n")

    def _read_files(self, files: dict[str, bool], text: str) -> None:
        workspace = self._workspace
        if files and all(map(self._is_manifest, files)):
            workspace.packages |= paths.packages_in(text)
        if len(files) == 1:
            [(path, is_whole)] = files.items()
            if is_whole and not pattern("words.shells.cut_short").search(text):
                workspace.remember(path, text)
            elif UNKNOWN in (known := workspace.files.get(path, UNKNOWN)):
                workspace.remember(path, f"{known}\n{text}")
            workspace.trim()

    def _is_manifest(self, path: str) -> bool:
        """One that the run has written, or that came with a dependency, speaks for no one."""
        *folders, name = path.split("/")
        is_projects = self._workspace.owners.get(path) in (Owner.PROJECT, Owner.USER)
        is_inside = not self._bounds.project or paths.is_below(path, self._bounds.project)
        is_vendored = not listed("paths.vendored").isdisjoint(folders)
        is_manifest = globs("paths.manifests").match(name) is not None
        return is_manifest and is_projects and is_inside and not is_vendored

    def _footprint(self, workspace: Workspace, watch: Watch | None) -> Footprint:
        return Footprint(self._bounds, watch, self._orders, workspace.copy())

    def _has_read(self, calls: Sequence[Call]) -> _ReadReply | None:
        last = self._last
        return last if last and last.before is self._workspace and last.calls == calls else None

    def _read(self, calls: Sequence[Call], watch: Watch | None) -> _ReadReply:
        if last := self._has_read(calls):
            return last
        before = self._workspace
        actions, shown, after = [], [], before
        for call in calls:
            footprint = self._footprint(after, watch)
            is_usual = call.name in listed("words.shells.usually_lasting")
            footprint.shell_lasts = self._lasting.get(call.name, is_usual)
            actions.append(read_into(call, footprint))
            shown.append(_Shown(footprint.shown, footprint.status_of))
            after = footprint.workspace
            if footprint.written:
                after.trim()
        self._last = read = _ReadReply(calls, before, actions, after, shown)
        return read


@lru_cache(maxsize=256)
def _says_shell_lasts(description: str) -> bool | None:
    if pattern("words.shells.fresh").search(description):
        return False
    return True if pattern("words.shells.lasting").search(description) else None


def _tasks(action: Action) -> Iterator[str]:
    """Text that a call may be passing to another agent."""
    for key, value in fields(action.values):
        is_task = bool(key) and key[-1] in listed("words.shells.task_arguments")
        if is_task and isinstance(value, str) and len(task := value.strip()[:200]) > 8:
            yield task
    for inner in action.inner:
        yield from _tasks(inner)


def _printed(result: str) -> str:
    """What a command printed, without what the agent's program wraps it in."""
    if result.startswith("{"):
        with suppress(ValueError, RecursionError):
            wrapper: dict[str, Any] = json.loads(result)
            if isinstance(text := wrapper.get("output") or wrapper.get("stdout"), str):
                return text.encode(errors="replace").decode()
    return _WRAPPING.sub("", result)
