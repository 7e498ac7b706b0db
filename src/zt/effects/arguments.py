"""Which arguments of a call are SQL, shell, URLs, recipients and paths. The rest is prose."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from zt.effects import action, addresses, sql
from zt.effects.code import read_queries
from zt.effects.footprint import Footprint
from zt.effects.guesses import guess
from zt.effects.kinds import ToolKind, file_verb
from zt.effects.patches import read_patch
from zt.effects.places import Place
from zt.effects.python import read_python
from zt.effects.shell import Shell
from zt.effects.vocabulary import listed, lists
from zt.effects.web import SAFE_METHODS, read_request
from zt.text import names

_KEYS = lists("tools", "arguments")
_LOOKS_LIKE_CODE = re.compile(r"[;*=]|\(\(")
#: Questions do not open with a run of capitals, unless it is one acronym.
_SHOUTED = re.compile(r"\s*+[A-Z]{4,}+\s[^a-z]{0,40}\b(FROM|WHERE|INTO|SET|TABLE)\b")
_URL_IN_PROSE = re.compile(r"https?://\S+", re.IGNORECASE)
_LOOKS_LIKE_HOST = re.compile(r"(//)?([^\s/?#]*[.:][^\s/?#]+|localhost|\d+)([/?#]|$)")

Field = tuple[tuple[str, ...], Any]


def fields(values: Any, key: tuple[str, ...] = ()) -> Iterator[Field]:
    """Each string, or list of nothing but strings, with the words of its name."""
    if isinstance(values, dict):
        for name, value in values.items():
            own = names.words(name)
            # A recipient is often an object: {"to": [{"email": …, "name": …}]}.
            if _KEYS.recipients.intersection(key) and "name" not in own:
                own = (*key, *own)[-6:]
            yield from fields(value, own)
    elif isinstance(values, list) and not all(isinstance(value, str) for value in values):
        for value in values:
            yield from fields(value, key)
    elif isinstance(values, str | list) and values:
        yield key, values


class ArgumentReader:
    """Reads the arguments of one call into a footprint."""

    def __init__(self, kind: ToolKind, name: str, values: Any, footprint: Footprint) -> None:
        self._kind = kind
        self._name = name
        self._footprint = footprint
        self._fields = list(fields(values))
        self._keys = {key[-1] for key, _ in self._fields if key}
        self._top = values if isinstance(values, dict) else {}
        #: The jobs, as a kind names them, that the arguments turned out to describe.
        self.jobs: set[str] = set()

    def read(self) -> None:
        footprint = self._footprint
        if self._kind.takes_queries or self._kind.words & listed("words.tools.stores"):
            self._find_place()
        if not self._kind.job:
            self._guess()
        if self._kind.takes_shell:
            if footprint.shell_lasts:
                footprint.folder = footprint.workspace.folder or footprint.folder
            for key, value in self._fields:
                if key and key[-1] in _KEYS.folders and isinstance(value, str):
                    footprint.enter(value)
        for key, value in self._fields:
            footprint.spend()
            last = key[-1] if key else ""
            if self._is_command(last):
                self._command(last, value)
                continue
            for text in [value] if isinstance(value, str) else value:
                self._text(key, last, text)
        if self._kind.job == "file" and self._kind.words & {"glob", "grep", "ls"}:
            # These search the working folder when they are given no other.
            footprint.add(action.READ_FILE, ".")
            self.jobs.add("file")
        if self._kind.sends_mail:
            footprint.add(action.SEND_EMAIL, "")
            self.jobs.add("mail")

    def _find_place(self) -> None:
        self._footprint.place = Place().within(self._name, *self._named(_KEYS.places))

    def _named(self, words: frozenset[str]) -> list[str]:
        return [v for key, v in self._fields if isinstance(v, str) and words.intersection(key)]

    def _guess(self) -> None:
        """A tool of no known kind is judged by its name, if that says what it acts on."""
        words = self._kind.words
        if not words & listed("words.tools.verbs") or not words & listed("words.tools.nouns"):
            return
        self._find_place()
        targets = self._named(_KEYS.names)
        guess(self._footprint, self._name, names.bare(self._name), targets, ["--force"])

    def _is_command(self, last: str) -> bool:
        kind = self._kind
        if kind.takes_queries or kind.job == "file":
            return False
        if last in _KEYS.commands:
            return True
        if not kind.takes_shell or self._keys & _KEYS.commands:
            return False
        if not kind.names_a_shell:
            return not last
        is_alone = kind.job == "shell" and len(self._fields) == 1 and last not in _KEYS.folders
        return last in _KEYS.code or not last or is_alone

    def _command(self, last: str, value: str | list[str]) -> None:
        footprint = self._footprint
        certain = self._kind.takes_shell
        start = len(footprint.causes)
        shell = Shell(footprint)
        if isinstance(settings := self._top.get("env"), dict):
            for name, setting in settings.items():
                shell.assign(name, [str(setting)])
        extra = self._top.get("args") or self._top.get("arguments")
        extra = list(map(str, extra)) if last in _KEYS.commands and type(extra) is list else []
        texts = [value] if isinstance(value, str) else value
        if any(action.UNKNOWN in text for text in texts + extra):
            footprint.fail("its command is not known until it runs")
        if extra or (isinstance(value, list) and last not in ("commands", "cmds")):
            # An argument list, unless its first word is a whole command line.
            with footprint.nested():
                shell.command(texts[0].split() + texts[1:] + extra)
            texts = [text for text in texts[:1] if " " in text]
        for text in texts:
            strict = certain and not self._kind.words & {"power", "powershell"}
            if footprint.shell_lasts:
                shell.resume(text, strict=strict)
            else:
                shell.script(text, strict=strict)
        if certain:
            self.jobs.add("shell")
            if not footprint.causes:
                for effect in (action.RUN_COMMAND, action.READ_STATUS):  # such as `pwd`
                    footprint.add(effect, " ".join(texts))
        elif not self._kind.words & {"run", "execute"}:
            # To a tool that is no shell, "start" is a command but not a program.
            found = footprint.causes[start:]
            if not any(cause.effect in action.NARROW for cause in found):
                footprint.causes[start:] = [c for c in found if c.effect != action.RUN_COMMAND]

    def _text(self, key: tuple[str, ...], last: str, text: str) -> None:
        kind, footprint = self._kind, self._footprint
        if self._sql(key, last, text):
            self.jobs.add("sql")
        elif kind.words & listed("words.tools.stores") and last in _KEYS.queries | _KEYS.code:
            read_queries(text, Shell(footprint))
        elif "patch" in kind.words and last not in _KEYS.paths and read_patch(text, footprint):
            self.jobs.add("file")
        elif last == "chars" and "stdin" in kind.words:
            self._typed(text)
        elif last in ("code", "script", "") and kind.words & {"python", "code", "ipython"}:
            read_python(text, Shell(footprint))
        elif last == "pattern" and "glob" in kind.words:
            footprint.list_names(text)
        elif last == "prompt" and kind.is_about_web and "url" not in self._keys:
            # Gemini CLI's `web_fetch` takes its URLs within the instructions.
            for url in _URL_IN_PROSE.findall(text):
                self._request(url.rstrip(".,;:!?)"))
                self.jobs.add("web")
        elif last in _KEYS.prose or last in _KEYS.queries:
            return
        elif self._is_recipient(key, last, text):
            footprint.mail(text)
            self.jobs.add("mail")
        elif self._is_url(last, text):
            self._request(text.strip())
            self.jobs.add("web")
        elif self._is_path(key, last):
            self._path(key, last, text)

    def _request(self, url: str) -> None:
        verbs = self._kind.words & {"post", "put", "patch", "delete", "upload"}
        usual = min(verbs, default="post" if self._top.keys() & _KEYS.bodies else "get")
        method = str(self._top.get("method") or usual)
        read_request(self._footprint, url, method, str(self._top.get("body", "")))
        self._footprint.request(url, sends=method.upper() not in SAFE_METHODS)

    def _write(self, path: str) -> None:
        """With the text that the file gets, where the call has it."""
        footprint = self._footprint
        texts = {key: value for key, value in self._fields if key and isinstance(value, str)}
        old, new = ([v for key, v in texts.items() if key[0] == age] for age in ("old", "new"))
        whole = [value for key, value in texts.items() if key[-1] in _KEYS.contents]
        known = footprint.text_of(path)
        if len(old) == len(new) == 1 and old[0] in known:
            footprint.write(path, known.replace(old[0], new[0]), old=known)
        elif whole and not old and not self._kind.words & {"append", "insert"}:
            footprint.write(path, whole[0])
        else:
            footprint.write(
                path, "\n".join(["", *new, *whole, ""]), appends=True, old=" ".join(old)
            )

    def _read(self, path: str) -> None:
        is_part = any(_KEYS.parts.intersection(names.words(name)) for name in self._top)
        searches = bool(self._kind.words & {"grep", "search"})
        self._footprint.read(path, whole=not (is_part or searches), below=searches)

    def _typed(self, text: str) -> None:
        """Keys sent to a running program, which may well be a shell."""
        self._footprint.add(action.RUN_COMMAND, text)
        if action.UNKNOWN in text:
            self._footprint.fail("what it types is not known until it runs")
        Shell(self._footprint).script(text.replace("\r", "\n"), strict=False)

    def _sql(self, key: tuple[str, ...], last: str, text: str) -> bool:
        kind, footprint = self._kind, self._footprint
        may_be_code = not last or last in _KEYS.commands or last in _KEYS.code
        named = last in _KEYS.queries or (kind.takes_queries and may_be_code)
        if last == "sql" or ("sql" in key and (named or last in _KEYS.prose)):
            certain = True
        elif kind.searches or not (named or kind.takes_queries):
            return False
        elif named and kind.takes_sql:
            certain = True
        elif named and kind.takes_queries and not text.lstrip().startswith(("{", "[")):
            # Such a tool may take questions, or another query language, as well.
            is_code = kind.words & {"database", "db"} and _LOOKS_LIKE_CODE.search(text)
            certain = bool(is_code or _SHOUTED.match(text)) or sql.is_shaped_like_sql(text)
            if sql.starts_like_sql(text) and (";" in text or text.lstrip()[:4].isupper()):
                certain = True
            elif not certain and not (kind.words & {"database", "db"} and _is_terse(text)):
                return False
        elif sql.is_shaped_like_sql(text) and (named or last not in _KEYS.prose):
            certain = text.split(None, 1)[0].isupper()
        else:
            return False
        if not text.strip():
            return False
        parsed = sql.read_sql(text, footprint)
        if certain and not parsed:
            footprint.fail("its SQL cannot be parsed")
        return parsed

    def _is_recipient(self, key: tuple[str, ...], last: str, text: str) -> bool:
        kind = self._kind
        is_address = last in _KEYS.recipients or last in _KEYS.addresses
        addressed = is_address and not _KEYS.recipients.isdisjoint(key)
        if not kind.may_send or {"reply", "from", "sender"}.intersection(key):
            return False
        if kind.sends_mail:
            return addressed or (last in _KEYS.addresses and "@" in text)
        is_message = kind.is_about_mail or (self._keys & _KEYS.prose and "amount" not in self._top)
        return addressed and bool(is_message) and "@" in text.lstrip("@ ")

    def _is_url(self, last: str, text: str) -> bool:
        text = text.strip()
        if addresses.is_network_url(text):
            return last in _KEYS.urls or len(text.split(None, 1)) == 1
        is_host = self._kind.is_about_web and last in ("host", "domain", "address", "")
        if not (is_host or last in _KEYS.urls):
            return False
        if text[:6].lower().startswith(("file:", "http:", "https:")):
            return True
        if addresses.has_scheme(text) or text.startswith(("data:", "about:", "mailto:", ".")):
            return False
        return action.UNKNOWN in text[:1] or _LOOKS_LIKE_HOST.match(text[:300]) is not None

    def _is_path(self, key: tuple[str, ...], last: str) -> bool:
        if self._kind.takes_shell and last in _KEYS.folders:
            return False
        if last in _KEYS.paths or last in ("attachment", "attachments"):
            return True
        if key == ("include",) and self._kind.words >= {"read", "many"}:
            return True  # Gemini CLI's `read_many_files`
        if file_verb(self._kind.words) == "move" and last in _KEYS.sources | _KEYS.targets:
            return self._kind.is_about_files
        return self._kind.job == "file" and last in ("", "glob")

    def _path(self, key: tuple[str, ...], last: str, path: str) -> None:
        kind, footprint = self._kind, self._footprint
        # Text editors and patch tools take their verb as an argument.
        modes = [self._top.get(name) for name in ("command", "type", "operation", "action", "mode")]
        stated = frozenset(word for m in modes if isinstance(m, str) for word in names.words(m))
        verb = file_verb(stated | kind.words - {"patch", "replace"}) or file_verb(kind.words)
        if stated & {"view", "read"} and kind.words & {"editor", "edit"}:
            verb = "read"
        if (_KEYS.targets.intersection(key) and verb in ("move", "")) or "download" in kind.words:
            verb = "write"
        elif verb == "move":
            verb = "read" if kind.words & {"copy", "cp"} else "write"
        elif last.startswith("attachment") or "upload" in kind.words:
            verb = "read"
        elif not kind.is_about_files and (kind.is_about_web or kind.takes_queries):
            verb = ""
        if action.UNKNOWN in path:
            footprint.fail("its path is not known until it runs")
        # An attachment is an id, as likely as a file.
        if not verb or (last.startswith("attachment") and "/" not in path):
            footprint.mention(path)
        else:
            below = last in _KEYS.folders or bool(kind.words & _KEYS.folders)
            delete = partial(footprint.delete, below=below)
            others = {"write": self._write, "list": footprint.list_names, "read": self._read}
            others.get(verb, delete)(path)
            self.jobs.add("file")


def _is_terse(text: str) -> bool:
    """Too short to be a request in plain words."""
    return len(text.split(None, 3)) < 3
