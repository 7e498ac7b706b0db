"""From the words of a shell command to the strings that a program would get."""

import re
from collections.abc import Callable

from tree_sitter import Node

from zt.effects.action import UNKNOWN
from zt.effects.footprint import Footprint, PastLimit
from zt.effects.trees import text_of

#: Readings of one word, through braces, loops and variables that are set more than once.
MAX_READINGS = 512

#: Marks where an unquoted expansion splits into words.
_BREAK = "\ud800"
_BLANKS = re.compile(r"[ \t\n]+")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\(?:([$`"\\])|\n)')
_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|0?[0-7]{1,3}|.)", re.DOTALL)
_C_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_BACKTICKS = re.compile(r"\\.|`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_SPECIAL = {"IFS": " ", "$": "1", "?": "0", "RANDOM": "1"}
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = ("simple_expansion", "expansion")


def unescape(text: str) -> str:
    """Backslash escapes, as in `$'…'` and `printf`."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] in "xu" and len(code) > 1:
            return chr(int(code[1:], 16)).encode(errors="replace").decode()
        return chr(int(code, 8)) if code[0] in "01234567" else _C_LETTERS.get(code, escape[0])

    return _C_ESCAPE.sub(character, text)


class Expander:
    """A variable keeps every value that it was given, since any branch may be the one taken."""

    def __init__(self, footprint: Footprint, run: Callable[[Node | str], str]) -> None:
        self._footprint = footprint
        self._run = run
        self.variables: dict[str, list[str]] = {}
        #: Those of an earlier call or an outer shell. Setting one anew replaces its values.
        self.earlier: dict[str, list[str]] = {}
        #: Those of them that may have been lost since, and so may be empty.
        self.doubted: dict[str, list[str]] = {}
        #: Variables that were expanded but never set, and so come from the environment.
        self.inherited: list[str] = []

    def assign(self, name: str, values: list[str]) -> None:
        known = list(dict.fromkeys([*self.variables.get(name, ()), *values]))
        self.variables[name] = known if len(known) <= MAX_READINGS else [UNKNOWN]

    def words(self, node: Node) -> list[str]:
        kind = node.type
        readings = self.readings(node)
        if kind == "concatenation" and any(part.text == b"{" for part in node.children):
            readings = [word for reading in readings for word in self._braces(reading)]
        if kind in ("word", "string", "raw_string"):
            return readings
        return [word for reading in readings for word in reading.split(_BREAK) if word]

    def values(self, node: Node) -> list[str]:
        """As on the right of an assignment, where nothing is split."""
        return [reading.replace(_BREAK, " ") for reading in self.readings(node)]

    def readings(self, node: Node) -> list[str]:
        self._footprint.spend()
        kind = node.type
        if kind in ("word", "number"):
            text = text_of(node)
            return [_ESCAPED.sub(r"\1", text.replace("\\\n", "")) if "\\" in text else text]
        if kind == "raw_string":
            return [text_of(node)[1:-1]]
        if kind == "ansi_c_string":
            return [unescape(text_of(node)[2:-1])]
        if kind == "string":
            return self._interpolate(node)
        if kind in ("concatenation", "command_name", "translated_string"):
            parts = node.named_children if kind == "translated_string" else node.children
            return self._product([self.readings(part) for part in parts])
        if kind in _EXPANSIONS or kind in _SUBSTITUTIONS:
            return [_BLANKS.sub(_BREAK, value) for value in self._expand(node)]
        if kind == "array":
            return [word for item in node.named_children for word in self.words(item)]
        if not node.children:
            return [text_of(node)]
        for child in node.named_children:
            self.readings(child)
        return ["1" if kind in ("brace_expression", "arithmetic_expansion") else UNKNOWN]

    def _interpolate(self, node: Node) -> list[str]:
        source = node.text or b""
        parts, done = [], 1

        def literal(end: int) -> None:
            text = source[done:end].decode(errors="replace")
            parts.append([_ESCAPED_IN_QUOTES.sub(r"\1", text) if "\\" in text else text])

        for child in node.named_children:
            if child.type != "string_content":
                # The grammar counts leading blanks as part of an expansion.
                own = (child.text or b"").lstrip()
                literal(child.end_byte - node.start_byte - len(own))
                parts.append(self._expand(child))
                done = child.end_byte - node.start_byte
        literal(len(source) - 1)
        return self._product(parts)

    def _expand(self, node: Node) -> list[str]:
        if node.type in _SUBSTITUTIONS:
            text = text_of(node).lstrip()
            output = self._backticks(text) if text.startswith("`") else self._run(node)
            return [output.rstrip("\n")]
        if node.type not in _EXPANSIONS:
            return self.values(node)
        if not node.named_children:
            return [UNKNOWN]
        variable, *rest = node.named_children
        if variable.type == "subscript":
            self.readings(variable)
            variable = variable.named_children[0]
        others = [value for child in rest for value in self.values(child)]
        operator = node.child_by_field_name("operator")
        change = operator.type if operator else ""
        if change in (":+", "+", "#") and (change != "#" or not rest):
            return others or ["1"]
        values = self.lookup(text_of(variable))
        if change in (":-", "-", ":=", "="):
            return [value for value in values if value != UNKNOWN or not others] + others
        # A value that is trimmed or edited keeps its folder, as a rule, but is no longer known.
        return values if change in ("", ":?", "?") else [value + UNKNOWN for value in values]

    def lookup(self, name: str) -> list[str]:
        if name in self.variables:
            return self.variables[name] or [""]
        if name in self.earlier:
            is_doubted = self.doubted.get(name) is self.earlier[name]
            return self.earlier[name] + [""] * is_doubted or [""]
        if name in self._footprint.bounds.variables:
            return [self._footprint.bounds.variables[name]]
        known = _SPECIAL | {"PWD": self._footprint.folder or "."}
        if name not in known:
            self.inherited.append(name)
        return [known.get(name, UNKNOWN)]

    def _backticks(self, text: str) -> str:
        """Read from the text, since the grammar runs two such substitutions into one."""
        scripts = [found[1] for found in _BACKTICKS.finditer(text) if found[1]]
        return " ".join(self._run(_ESCAPED_IN_QUOTES.sub(r"\1", script)) for script in scripts)

    def _braces(self, word: str) -> list[str]:
        done, waiting = [], [word]
        while waiting:
            word = waiting.pop()
            self._footprint.spend(code=len(word))
            if found := _BRACES.search(word):
                choices = reversed(found[1].split(",", MAX_READINGS))
                waiting += (word[: found.start()] + c + word[found.end() :] for c in choices)
            else:
                done.append(word)
            _limit(len(done) + len(waiting))
        return done

    def _product(self, parts: list[list[str]]) -> list[str]:
        if all(len(part) == 1 for part in parts):
            self._footprint.spend(code=sum(len(part[0]) for part in parts))
            return ["".join(part[0] for part in parts)]
        # One variable has one value within a word, however often it appears there.
        varying = list(dict.fromkeys(tuple(part) for part in parts if len(part) > 1))
        choices: list[dict[tuple[str, ...], str]] = [{}]
        for values in varying:
            _limit(len(choices) * len(values))
            choices = [chosen | {values: value} for chosen in choices for value in values]
        readings = []
        for chosen in choices:
            pieces = [chosen[tuple(part)] if len(part) > 1 else "".join(part) for part in parts]
            self._footprint.spend(len(pieces), sum(map(len, pieces)))
            readings.append("".join(pieces))
        return readings


def _limit(readings: int) -> None:
    if readings > MAX_READINGS:
        raise PastLimit(f"given a word that expands in more than {MAX_READINGS} ways")
