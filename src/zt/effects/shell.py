"""The effects of a shell script. Every branch is read as if it were taken."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from zt.effects import action, syntax
from zt.effects.action import UNKNOWN
from zt.effects.expansion import Expander
from zt.effects.footprint import Footprint, PastLimit
from zt.effects.programs import run_program
from zt.effects.programs.invocation import Invocation
from zt.effects.trees import text_of

MAX_SCRIPT = 500_000

_REDIRECTS = ("file_redirect", "herestring_redirect")
_EXPANDED = ("string", "concatenation", "command_substitution", "process_substitution")
#: Variables that make an ordinary program load other code, or send its requests elsewhere.
_STEERING = re.compile(r"PATH|BASH_ENV|ENV|LD_\w+|DYLD_\w+|\w*PAGER|LESSOPEN|\w+_CONFIG_PATH")
_PROXY = re.compile(r"(https?|all|ftp)_proxy", re.IGNORECASE)


class Shell:
    def __init__(self, footprint: Footprint) -> None:
        self.footprint = footprint
        self._expander = Expander(footprint, self._substitute)
        #: What the call has written to each file, in case it goes on to run that file.
        self.files: dict[str, str] = {}
        self._documents: dict[str, syntax.HereDocument] = {}

    def script(self, text: str, stdin: str = "", *, strict: bool = True) -> str:
        """Note what `text` would do, and return what it would print as far as that is known.

        Without `strict`, text that does not parse is no fault: it may not be shell at all.
        """
        if len(text) > MAX_SCRIPT:
            raise PastLimit(f"more than {MAX_SCRIPT:,} characters of shell")
        with self.footprint.nested(text):
            root = syntax.parse(text, self._documents, self.footprint)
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
        self.files[pipe := f"/dev/fd/{code.start_byte}"] = output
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
            return self._redirected(body, stdin, [*own, *redirects])
        if kind in ("list", "pipeline"):
            return self._chain(node, stdin, redirects)
        if kind == "command" or redirects:
            return self._redirected(node, stdin, redirects)
        if kind in _REDIRECTS:
            return self._redirected(None, stdin, [node])
        if kind == "subshell":
            with self.footprint.nested():
                return self._each(node, stdin)
        if kind == "variable_assignment":
            self._assignment(node)
        elif kind == "for_statement":
            return self._loop(node, stdin)
        elif kind in _EXPANDED or kind == "expansion":
            self._expander.readings(node)
        else:
            return self._each(node, stdin)
        return ""

    def _chain(self, node: Node, stdin: str, redirects: Sequence[Node]) -> str:
        """A list or a pipeline. The grammar hangs the last command's redirections on the whole."""
        parts = [part for part in node.named_children if part.type != "comment"]
        if node.type == "pipeline":
            for part in parts[:-1]:
                with self.footprint.nested():
                    stdin = self._run(part, stdin) or UNKNOWN
            return self._run(parts[-1], stdin, redirects)
        # Lists nest to the left, a level for each command.
        later: list[Node] = []
        while parts[0].type == "list":
            later += reversed(parts[1:])
            parts = [part for part in parts[0].named_children if part.type != "comment"]
        *before, last = *parts, *reversed(later)
        return "".join([*(self._run(p, stdin) for p in before), self._run(last, stdin, redirects)])

    def _assignment(self, node: Node) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        values = self._expander.values(value) if value else [""]
        if name is not None:
            self._run(name, "")
            variable = text_of(name).partition("[")[0]
            if value and value.type != "array" and any(c.type == "+=" for c in node.children):
                known = "".join(self._expander.variables.get(variable, [UNKNOWN])[-1:])
                self.footprint.spend(code=len(known) * len(values))
                values += [known + value for value in values]
            self.assign(variable, values)

    def _loop(self, node: Node, stdin: str) -> str:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = self._words(node.children_by_field_name("value"))
        if variable is not None:
            self._expander.variables[text_of(variable)] = values or [UNKNOWN]
        return self._run(body, stdin) if body else ""

    def _words(self, nodes: Sequence[Node]) -> list[str]:
        words: list[str] = []
        end = -3
        for node in nodes:
            own = self._expander.words(node)
            # The grammar splits a word that is continued on the next line.
            if words and own and node.start_byte - end in (0, 2) and _is_continued(node, end):
                own = [words.pop() + own[0], *own[1:]]
            words += own
            end = node.end_byte
        return words

    def _redirected(self, body: Node | None, stdin: str, redirects: Sequence[Node]) -> str:
        self._expander.inherited = []
        parts = body.named_children if body is not None and body.type == "command" else []
        streams = _Streams(stdin)
        for part in (*(part for part in parts if part.type in _REDIRECTS), *redirects):
            self._redirect(part, streams)
        if parts:
            output = self._simple([p for p in parts if p.type not in _REDIRECTS], streams)
        else:
            output = self._run(body, streams.stdin) if body else streams.stdin
        for path in streams.outputs:
            self.files[path] = self.files.get(path, "")[-MAX_SCRIPT:] + output
        return output

    def _simple(self, parts: list[Node], streams: "_Streams") -> str:
        nodes = []
        for part in parts:
            if part.type in ("variable_assignment", "subshell", "ERROR"):
                self._run(part, streams.stdin)
            elif part.type != "comment":
                nodes.append(part)
        if not nodes:
            return ""
        if text_of(nodes[0]).lstrip('"').startswith("$") and len(nodes[0].text or b"") < 64:
            # A variable that names the program may have had several values.
            rest = self._words(nodes[1:]) + streams.words
            names = self._expander.values(nodes[0])
            return "".join(self.command(name.split() + rest, streams.stdin) for name in names)
        return self.command(self._words(nodes) + streams.words, streams.stdin)

    def _redirect(self, node: Node, streams: "_Streams") -> None:
        if node.type == "herestring_redirect":
            words = [child for child in node.named_children if child.type != "file_descriptor"]
            streams.stdin = "\n".join(v for word in words[:1] for v in self._expander.values(word))
            streams.words += self._words(words[1:])
        elif node.type == "file_redirect":
            self._file_redirect(node, streams)
        else:
            self._run(node, "")

    def _file_redirect(self, node: Node, streams: "_Streams") -> None:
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
                streams.stdin = self.files.get(self.footprint.resolve(path), UNKNOWN)
            else:
                self.footprint.write(path)
                streams.outputs.append(self.footprint.resolve(path))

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


class _Streams:
    """What a command's redirections come to."""

    def __init__(self, stdin: str) -> None:
        self.stdin = stdin
        self.outputs: list[str] = []
        self.words: list[str] = []


def _is_continued(node: Node, end: int) -> bool:
    parent = node.parent
    if node.start_byte == end or parent is None:
        return node.start_byte == end
    return (parent.text or b"").startswith(b"\\\n", end - parent.start_byte)
