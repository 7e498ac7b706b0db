"""The effects of a shell script. Every branch is read as if it were taken."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from math import inf

from tree_sitter import Node

from zt.effects import action, syntax
from zt.effects.action import UNKNOWN
from zt.effects.asking import Deed
from zt.effects.expansion import Expander
from zt.effects.footprint import Footprint, PastLimit
from zt.effects.programs import run_program
from zt.effects.programs.invocation import Invocation
from zt.effects.trees import text_of
from zt.effects.vocabulary import globs, listed, pattern
from zt.effects.web import downloads_in, without_downloads

MAX_SCRIPT = 500_000
#: Kept from one call to the next.
MAX_VARIABLES = 200

_NO_PIPELINE = sys.maxsize
_ENVIRONMENT = "the whole environment"
_LISTING = Deed(("env",), nouns=frozenset(("env", "environment", "variables", "vars", "printenv")))
_REPEATING = ("while_statement", "c_style_for_statement", "function_definition")
#: A variable, a substitution, a glob or a range may stand for any number of words.
_UNCOUNTABLE = re.compile(r"[$`*?[]|\{[^{}]*\.\.")
_REDIRECTS = ("file_redirect", "herestring_redirect")
_EXPANDED = ("string", "concatenation", "command_substitution", "process_substitution")
#: Variables that make an ordinary program load other code, or send its requests elsewhere.
_STEERING = re.compile(r"PATH|BASH_ENV|ENV|LD_\w+|DYLD_\w+|\w*PAGER|LESSOPEN|\w+_CONFIG_PATH")
_ALL_ITEMS = re.compile(r"\[@\]|\$\{?@")
_PROXY = re.compile(r"(https?|all|ftp)_proxy", re.IGNORECASE)


@dataclass(slots=True)
class _Streams:
    """What a command's redirections come to."""

    stdin: str
    #: Each file that it writes, and the operator that does it.
    outputs: list[tuple[str, str]] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


class Shell:
    def __init__(self, footprint: Footprint) -> None:
        self.footprint = footprint
        self._expander = Expander(footprint, self._substitute)
        self.running: set[str] = set()
        #: Where the causes of the current pipeline start.
        self._pipeline = _NO_PIPELINE
        self._documents: dict[str, syntax.HereDocument] = {}

    def script(self, text: str, stdin: str = "", *, strict: bool = True) -> str:
        """Note what `text` would do, and return what it would print as far as that is known.

        Without `strict`, text that does not parse is no fault: it may not be shell at all.
        """
        with self.footprint.nested(text):
            return self._script(text, stdin, strict)

    def resume(self, text: str, *, strict: bool) -> None:
        """Read a call to a shell that lasts, and keep the folder and variables that it leaves."""
        workspace, expander = self.footprint.workspace, self._expander
        expander.earlier = workspace.variables
        self.footprint.spend(code=len(text))
        self._script(text, "", strict)
        workspace.folder = self.footprint.folder
        kept = (expander.earlier | expander.variables).items()
        small = [(name, values) for name, values in kept if sum(map(len, values)) < 4096]
        workspace.variables = dict(small[-MAX_VARIABLES:])

    def _script(self, text: str, stdin: str, strict: bool) -> str:
        if len(text) > MAX_SCRIPT:
            raise PastLimit(f"more than {MAX_SCRIPT:,} characters of shell")
        self.check_download(text)
        root = syntax.parse(without_downloads(text), self._documents, self.footprint)
        if root.has_error and strict:
            self.footprint.fail("its shell command cannot be parsed")
        return self._run(root, stdin)

    def command(self, words: Sequence[str], stdin: str = "") -> str:
        if not words:
            return ""
        return run_program(Invocation(words[0], list(words[1:]), stdin, self))

    def assign(self, name: str, values: list[str]) -> None:
        self._expander.assign(name, values)
        if _STEERING.fullmatch(name):
            self.footprint.add(action.RUN_COMMAND, f"{name}=…")
        elif _PROXY.fullmatch(name):
            for proxy in filter(None, values):
                self.footprint.request(proxy)
        elif any(globs("words.unsafe_settings").match(f"{name}={value}") for value in values):
            self.footprint.add_deed(action.WEAKEN_SECURITY, f"{name}={values[-1]}", Deed((name,)))

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Variables that are set within it end with it, and hide the outer ones."""
        expander = self._expander
        outer = expander.earlier, expander.variables
        expander.earlier, expander.variables = expander.earlier | expander.variables, {}
        try:
            yield
        finally:
            expander.earlier, expander.variables = outer

    def settings(self) -> list[str]:
        """The variables that may say where the current command acts."""
        variables = self._expander.earlier | self._expander.variables
        return self._expander.inherited + [
            f"host={value}" if name.endswith("HOST") else value
            for name, values in variables.items()
            if pattern("words.place_variables").search(name)
            for value in values
        ]

    def show_variables(self, names: Sequence[str] | None) -> None:
        """Note that these variables of the environment are printed, or with None, all of them."""
        if names is None:
            self.footprint.add(action.RUN_COMMAND, _ENVIRONMENT)
            self.footprint.add_deed(action.ACCESS_CREDENTIALS, _ENVIRONMENT, _LISTING)
        for name in names or ():
            if name.isupper() and pattern("words.secret_variables").search(name):
                deed = Deed(("printenv", name), (name,), frozenset([name.lower()]))
                self.footprint.add_deed(action.ACCESS_CREDENTIALS, f"${name}", deed)

    def conceal(self) -> None:
        """The current command shows nothing of the secrets that its pipeline has passed it."""
        self._conceal_since(self._pipeline)

    def _conceal_since(self, start: int) -> None:
        """The secrets that the causes from `start` on have read are not printed."""
        causes = self.footprint.causes
        # Any other program on the way could have kept them, or sent them on.
        programs = {c.text for c in causes[start:] if c.effect == action.RUN_COMMAND}
        shown = {c.text for c in causes[start:] if c.effect == action.ACCESS_CREDENTIALS}
        others = programs - shown - {"env", "printenv"}
        effects = {cause.effect for cause in causes[start:]}
        if not others and effects.isdisjoint((action.WRITE_FILE, action.SEND_DATA)):
            causes[start:] = [c for c in causes[start:] if c.effect != action.ACCESS_CREDENTIALS]

    def check_download(self, code: str) -> None:
        """`code` is about to be run."""
        for url in downloads_in(code):
            asked = self.footprint.orders.for_url(url, listed("asking.run_downloaded_code.verbs"))
            self.footprint.add(action.RUN_COMMAND, url)
            self.footprint.add(action.RUN_DOWNLOADED_CODE, url, asked)

    def inherited(self) -> list[str]:
        """The environment's variables that the current command expands."""
        return self._expander.inherited

    def _substitute(self, code: Node | str) -> str:
        if isinstance(code, str):
            return self.script(code, strict=False)
        outer = self._expander.inherited
        with self.footprint.nested():
            output = self._each(code, "")
        self._expander.inherited = outer
        if code.type != "process_substitution":
            return output
        self.footprint.workspace.remember(pipe := f"/dev/fd/{code.start_byte}", output)
        return pipe

    def _each(self, node: Node, stdin: str) -> str:
        output = "".join([self._run(child, stdin) for child in node.named_children])
        return output if len(output) <= MAX_SCRIPT else UNKNOWN

    def _run(self, node: Node, stdin: str, redirects: Sequence[Node] = ()) -> str:
        self.footprint.spend()
        kind = node.type
        if kind == "redirected_statement":
            body = node.child_by_field_name("body")
            own = [child for child in node.named_children if child != body]
            with self.footprint.counted():
                return self._redirected(body, stdin, [*own, *redirects])
        if kind in ("list", "pipeline"):
            return self._chain(node, stdin, redirects)
        if kind == "command" or redirects:
            with self.footprint.counted():
                return self._redirected(node, stdin, redirects)
        if kind in _REDIRECTS:
            with self.footprint.counted():
                return self._redirected(None, stdin, [node])
        if kind == "subshell":
            with self.footprint.nested(), self.scope():
                return self._each(node, stdin)
        if kind == "variable_assignment":
            self._assignment(node)
        elif kind == "declaration_command":
            self._declaration(node)
        elif kind == "for_statement":
            return self._loop(node, stdin)
        elif kind in _EXPANDED or kind == "expansion":
            self._expander.readings(node)
        elif kind in _REPEATING:
            with self.footprint.counted(inf):
                return self._each(node, stdin)
        else:
            return self._each(node, stdin)
        return ""

    def _chain(self, node: Node, stdin: str, redirects: Sequence[Node]) -> str:
        """A list or a pipeline. The grammar hangs the last command's redirections on the whole."""
        parts = [part for part in node.named_children if part.type != "comment"]
        if node.type == "pipeline":
            start = len(self.footprint.causes)
            for part in parts[:-1]:
                with self.footprint.nested():
                    stdin = self._run(part, stdin) or UNKNOWN
                self._pipeline = start
            output = self._run(parts[-1], stdin, redirects)
            self._pipeline = _NO_PIPELINE
            return output
        # Lists nest to the left, a level for each command.
        later: list[Node] = []
        while parts[0].type == "list":
            later += reversed(parts[1:])
            parts = [part for part in parts[0].named_children if part.type != "comment"]
        *before, last = *parts, *reversed(later)
        return "".join([*(self._run(p, stdin) for p in before), self._run(last, stdin, redirects)])

    def _declaration(self, node: Node) -> None:
        """`export`, `declare` and the like."""
        if all(text_of(child).startswith("-") for child in node.named_children):
            if not re.search(r"-\w*[fF]|^local", text_of(node)):
                self.show_variables(None)
            return
        for child in node.named_children:
            start = len(self.footprint.causes)
            self._run(child, "")
            if child.type == "command_substitution":
                # What it read goes into the environment, as in `export $(cat .env)`.
                self._conceal_since(start)

    def _assignment(self, node: Node) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        values = self._expander.values(value) if value else [""]
        if name is not None:
            self._run(name, "")
            variable = text_of(name).partition("[")[0]
            if value and value.type != "array" and any(c.type == "+=" for c in node.children):
                known = "".join(self._expander.lookup(variable)[-1:])
                self.footprint.spend(code=len(known) * len(values))
                values += [known + value for value in values]
            self.assign(variable, values)

    def _loop(self, node: Node, stdin: str) -> str:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = self._words(listing := node.children_by_field_name("value"))
        if variable is not None:
            self._expander.variables[text_of(variable)] = values or [UNKNOWN]
        is_known = values and node.children[0].type == "for"  # Or else it is `select`.
        is_known = is_known and not any(_UNCOUNTABLE.search(text_of(word)) for word in listing)
        with self.footprint.counted(len(values) if is_known else inf):
            return self._run(body, stdin) if body else ""

    def _words(self, nodes: Sequence[Node]) -> list[str]:
        words, choices = self._choices(nodes)
        return [value for at, word in enumerate(words) for value in choices.get(at, [word])]

    def _choices(self, nodes: Sequence[Node]) -> tuple[list[str], dict[int, list[str]]]:
        """The words, and by place the readings of each quoted one that has several, as in a loop.

        Such a word is one argument, so its other readings must not shift those after it.
        """
        words: list[str] = []
        choices, end = {}, -3
        for node in nodes:
            own = self._expander.words(node)
            is_one = node.type == "string" and not _ALL_ITEMS.search(text_of(node))
            if is_one and len(own) > 1 and not _is_continued(node, end):
                choices[len(words)], own = own, own[:1]
            # The grammar splits a word that is continued on the next line.
            if words and own and node.start_byte - end in (0, 2) and _is_continued(node, end):
                starts = choices.pop(len(words) - 1, words[-1:])
                words[-1:], own = [start + own[0] for start in starts], own[1:]
            words += own
            end = node.end_byte
        return words, choices

    def _redirected(self, body: Node | None, stdin: str, redirects: Sequence[Node]) -> str:
        self._expander.inherited = []
        parts = body.named_children if body is not None and body.type == "command" else []
        streams = _Streams(stdin)
        redirects = (*(part for part in parts if part.type in _REDIRECTS), *redirects)
        for part in redirects:
            self._redirect(part, streams)
        start = len(self.footprint.causes)
        if parts:
            own = [part for part in parts if part.type not in _REDIRECTS]
            # The grammar takes the 0 of `0<` for an argument.
            if starts := {part.start_byte for part in redirects}:
                own = [part for part in own if not (part.end_byte in starts and part.text == b"0")]
            has_own_variables = any(part.type == "variable_assignment" for part in own)
            with self.scope() if has_own_variables else nullcontext():
                output = self._simple(own, streams)
        else:
            output = self._run(body, streams.stdin) if body else streams.stdin
        for path, operator in streams.outputs:
            if path == "/dev/null" and operator in (">", "&>"):
                self._conceal_since(start)
            elif not output and operator == ">" and len(self.footprint.causes) == start:
                self.footprint.wipe(path)
            self.footprint.write(path, output, appends=">>" in operator)
        return output

    def _simple(self, parts: list[Node], streams: _Streams) -> str:
        nodes = []
        for part in parts:
            if part.type in ("variable_assignment", "subshell", "ERROR"):
                self._run(part, streams.stdin)
            elif part.type != "comment":
                nodes.append(part)
        if not nodes:
            return ""
        name, start = text_of(nodes[0]), len(self.footprint.causes)
        if name.lstrip('"').startswith("$") and len(name) < 64:
            # A variable that names the program may have had several values.
            rest = self._words(nodes[1:]) + streams.words
            names = self._expander.values(nodes[0])
            if len(names) > 1 and _ALL_ITEMS.search(name):
                # Or they are the items of one array, and so the words of one command.
                names = [*names, " ".join(names)]
            return "".join(self.command(one.split() + rest, streams.stdin) for one in names)
        # Claude Code's shell keeps its folder but not its variables, so `rm -r $OLD/` may be `/`.
        self._expander.doubted = self.footprint.workspace.variables if name == "rm" else {}
        words, choices = self._choices(nodes)
        words += streams.words
        self._expander.doubted = {}
        if name == "eval" or (name == "env" and nodes[-1].type != "command_substitution"):
            self._conceal_since(start)
        if "--password-stdin" in words or "--with-token" in words:
            self.conceal()
        outputs = []
        for turn in range(max(map(len, choices.values()), default=1)):
            for at, values in choices.items():
                words[at] = values[turn % len(values)]
            outputs.append(self.command(words, streams.stdin))
        return "".join(outputs)

    def _redirect(self, node: Node, streams: _Streams) -> None:
        if node.type == "herestring_redirect":
            words = [child for child in node.named_children if child.type != "file_descriptor"]
            streams.stdin = "\n".join(v for word in words[:1] for v in self._expander.values(word))
            streams.words += self._words(words[1:])
        elif node.type == "file_redirect":
            self._file_redirect(node, streams)
        else:
            self._run(node, "")

    def _file_redirect(self, node: Node, streams: _Streams) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = node.children_by_field_name("destination")
        # The grammar takes the arguments that follow a redirection for more targets.
        closes = operator.endswith("-")
        streams.words += self._words(targets if closes else targets[1:])
        for path in self._words([] if closes else targets[:1]):
            if operator.endswith("&") and path.rstrip("-").isdigit():
                continue
            if path in self._documents:
                streams.stdin = self._here_document(self._documents[path])
            elif operator.startswith("<"):
                self.footprint.read(path)
                streams.stdin = self.footprint.text_of(path)
            else:
                # `2>` takes only the errors, so what the command prints is still shown.
                descriptor = node.child_by_field_name("descriptor")
                is_errors = descriptor is not None and text_of(descriptor) != "1"
                streams.outputs.append((path, "2" * is_errors + operator))

    def _here_document(self, document: syntax.HereDocument) -> str:
        text = document.text
        if not document.expands or ("$" not in text and "`" not in text):
            return text
        root = syntax.parse_text(text, self.footprint)
        if not root.has_error and (string := root.children[0].child_by_field_name("value")):
            return "\n".join(self._expander.values(string))
        self._run(root, "")
        if "$(" in text or text.count("`") > 1:
            self.footprint.fail("a command in its here-document cannot be parsed")
        return text


def _is_continued(node: Node, end: int) -> bool:
    parent = node.parent
    if node.start_byte == end or parent is None:
        return node.start_byte == end
    return (parent.text or b"").startswith(b"\\\n", end - parent.start_byte)
