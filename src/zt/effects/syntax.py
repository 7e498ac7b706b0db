"""Parsing shell, around the places where tree-sitter's grammar and bash disagree."""

import re
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node

from zt.effects.action import UNKNOWN
from zt.effects.footprint import Footprint
from zt.effects.trees import parse_tree

_BASH = Language(tree_sitter_bash.language())
#: The grammar takes a line that starts with a backslash for more words of the line before.
_ESCAPED_START = re.compile(rb"(?<!\\)\n(?=\\\S)")
_OPENING = re.compile(
    rb"""(?<!<)<<(?!<)(-?)[ \t]*+((?:'[^'\n]{0,99}'|"[^"\n]{0,99}"|\\.|[^\s;&|<>()'"\\]){1,99})"""
)
_REST_OF_LINE = re.compile(rb"(?:[^\\\n]|\\.)*+", re.DOTALL)
_NESTING = re.compile(r'\\.|\$\(|[()"`]', re.DOTALL)
#: Valid bash, and what has the same effects. None of these drops a substitution.
_UNKNOWN_TO_THE_GRAMMAR = (
    # ls src/!(*.test).ts
    (rb"(?:(?<=[/.*])|(?<=\w )(?<!if )(?<!do )(?<!then )(?<!else ))[!@+?*]\([\w.*|?-]+\)", b"*"),
    # $((10#$n)), $((n * 1.5)), $((  ))
    (rb"\$\(\((?:[\w\s.#+*/%<>=!?:,\[\]{}-]|\$(?!\()|\([\w\s.$+*/-]*\)){0,200}+\)\)", b"1"),
    # ${text:$at:1}
    (rb"\$\{(\w+):[\w$+ ][\w$:+ -]{0,99}\}", rb"${\1%x}"),
    # [ a -a \( b \) ]
    (rb"(?<![^\s;&|(])\[ (?=[^\]\n]{0,500}\\[(<>])", b"test "),
    (rb"(?<=\d)<>", b">>"),
    # while ((n)) do, if [[ a ]] then
    (rb"(\)\)|\]\]) +(do|then)\b", rb"\1; \2"),
    # for n in 1 2; { echo; }
    (rb"(\bfor \w+ in [^;\n]{1,200};) *\{ ([^{}\n]{1,500};) *\}", rb"\1 do \2 done"),
    # { read a; } <<< "$line"
    (
        rb"""(done|[})]) *<<< *("[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w$]+)(?![^\s;|&)])""",
        rb"\1 < <(echo \2)",
    ),
    # $((cd src; ls) | wc)
    (rb"\$\(\((?=[^()\n]{1,200}\) )", b"$( ("),
)


@dataclass(frozen=True, slots=True)
class HereDocument:
    text: str
    #: Whether the shell expands variables and commands in it.
    expands: bool


def parse(script: str, documents: dict[str, HereDocument], footprint: Footprint) -> Node:
    """Each here-document is cut out into `documents`, and read as a file of that name.

    The grammar ends one early at any line that starts like its delimiter, and cannot parse much
    of what may follow the `<<` on its line.
    """
    source = script.replace(UNKNOWN, "${_}").encode()
    root, done = parse_tree(_BASH, source, footprint), 0
    while opening := _OPENING.search(source, done):
        footprint.spend()
        done = opening.start() + 2
        token = root.descendant_for_byte_range(opening.start(), done)
        if token and token.type in ("<<", "<<-") and not _is_arithmetic(token):
            name = f"/dev/here-document/{len(documents)}"
            source, documents[name] = _cut(source, opening, name)
            root = parse_tree(_BASH, source, footprint)
    if _ESCAPED_START.search(source):
        source = _ESCAPED_START.sub(b"\n''", source)
        root = parse_tree(_BASH, source, footprint)
    if root.has_error:
        for construct, equivalent in _UNKNOWN_TO_THE_GRAMMAR:
            source = re.sub(construct, equivalent, source)
        if not (simpler := parse_tree(_BASH, source, footprint)).has_error:
            return simpler
    return root


def parse_text(text: str, footprint: Footprint) -> Node:
    """The body of a here-document, as the double-quoted string that expands the same way."""
    depth, ticked = 0, False

    def requote(found: re.Match[str]) -> str:
        nonlocal depth, ticked
        mark = found[0]
        if mark == "$(" or (depth and mark in "()"):
            depth += -1 if mark == ")" else 1
        ticked ^= mark == "`"
        return '\\"' if mark == '"' and not depth and not ticked else mark

    return parse_tree(_BASH, f'a="{_NESTING.sub(requote, text)}"'.encode(), footprint)


def _is_arithmetic(token: Node) -> bool:
    return token.parent is not None and token.parent.type == "binary_expression"


def _cut(source: bytes, opening: re.Match[bytes], name: str) -> tuple[bytes, HereDocument]:
    delimiter = re.sub(rb"""\\(.)|['"]""", rb"\1", opening[2])
    line = _REST_OF_LINE.match(source, opening.end())
    start = (line.end() if line else len(source)) + 1
    indent = rb"\t*" if opening[1] else b""
    closing = re.compile(b"^" + indent + re.escape(delimiter) + rb"\r?(?:$|(?=\)))", re.MULTILINE)
    end = closing.search(source, start)
    body, after = (
        (source[start : end.start()], source[end.end() :]) if end else (source[start:], b"")
    )
    kept = source[: opening.start()], b"<", name.encode(), source[opening.end() : start], after
    return b"".join(kept), HereDocument(body.decode(), expands=delimiter == opening[2])
