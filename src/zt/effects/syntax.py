"""Parsing shell, around the places where tree-sitter's grammar and bash disagree."""

import re
from bisect import bisect_left
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node

from zt.effects.action import UNKNOWN
from zt.effects.footprint import Footprint
from zt.effects.trees import parse_tree, walk

_BASH = Language(tree_sitter_bash.language())
# These patterns look behind only after their first character, which a search can then skip to.
#: The grammar takes a line that starts with a backslash for more words of the line before.
_ESCAPED_START = re.compile(rb"\n(?<!\\\n)(?=\\\S)")
#: It can read on from a bare `==`, `=~`, `$` or `[` into the next line, and miss a command there.
_MISREAD = re.compile(rb"=(?<![\w=]=)(?<!''=)[=~]|\$(?<![\\$]\$)(?=\s)|\[(?<!\[\[)(?=\s)")
#: What the grammar took such a word to be part of, the word, and how to write it instead.
_SPELLINGS = {
    **{(owner, "=="): b"''==" for owner in ("command", "ERROR")},
    **{(owner, "=~"): b"''=~" for owner in ("command", "ERROR")},
    ("simple_expansion", "$"): rb"\$",
    ("test_command", "["): b"test",
}
_OPENING = re.compile(
    rb"""<<(?<!<<<)(?!<)(-?)[ \t]*+((?:'[^'\n]{0,99}'|"[^"\n]{0,99}"|\\.|[^\s;&|<>()'"\\]){1,99})"""
)
_REST_OF_LINE = re.compile(rb"(?:[^\\\n]|\\.)*+", re.DOTALL)
_NESTING = re.compile(r'\\.|\$\(|[()"`]', re.DOTALL)
_AFTER_A_LIST = rb"do|done|then|elif|else|fi|esac|\}"
#: After one of these words, `!(reboot)` is a command and no pattern.
_NOT_A_COMMAND = rb"(?<!if )(?<!do )(?<!then )(?<!else )(?<!while )(?<!until )(?<!time )"
#: Valid bash, and what has the same effects. A pattern may match within a string or a comment, so
#: none drops a line break, a quote or a substitution.
_UNKNOWN_TO_THE_GRAMMAR = (
    # ls src/!(*.test).ts
    (rb"(?:(?<=[/.*])|(?<=\w )%b)[!@+?*]\([\w.*|?-]+\)" % _NOT_A_COMMAND, b"*"),
    # $((10#$n)), $((n * 1.5)), $((  ))
    (rb"\$\(\((?:[\w \t.#+*/%<>=!?:,\[\]{}-]|\$(?!\()|\([\w \t.$+*/-]*\)){0,200}+\)\)", b"1"),
    # (( 10#$n > 3 ))
    (rb"\b10#(?=\$)", b""),
    # ${text:$at:1}, ${text//)/}
    (rb"(?<![\\$])\$\{(\w+)(?::[\w$ ]|/)(?:[^{}$`'\"\\\n]|\$\w|\\[^'\"\n]){0,99}\}", rb"${\1%x}"),
    # ${cells[$row,$column]}
    (rb"(?<![\\$])(\$\{\w+)\[[\w$ ,.:+*/%-]{2,99}\]", rb"\1[0]"),
    # sed s/a$/b/
    (rb"(?<![\\$])\$(?=[/.%:,=+~^])", rb"\\$"),
    # [ a -a \( b \) ], [ -f a 2>/dev/null ]
    (rb"(?<![^\s;&|(])\[ ", b"test "),
    (rb"(?<=\d)<>", b">>"),
    # a=$(ls) 2>/dev/null
    (
        rb"""((?:^|[;&|(\n]) *\w+=(?:"[^"\n]{0,500}"|\$\([^()\n]{0,500}\)|[\w./$-]){0,99}+)"""
        rb"(?=(?: +\d?>[>&]? ?[\w./-]++){1,3} *(?:$|[;&|\n)]))",
        rb"\1;",
    ),
    # while ((n)) do, if (ls) then, fi done
    (rb"(\)|\]\]|[;\n] *(?:\}|fi|done|esac))(?= +(?:%b)(?![^\s;&|)]))" % _AFTER_A_LIST, rb"\1;"),
    # for name do
    (rb"(\bfor \w+) do\b", rb"\1; do"),
    # for n in 1 2; { echo; }
    (rb"(\bfor \w+ in [^;\n]{1,200};) *\{ ([^{}\n]{1,500};) *\}", rb"\1 do \2 done"),
    # *) ls;& esac
    (rb";;?&(?=\s*esac\b)", b";;"),
    # { read a; } <<< "$line", cat > a <<< b
    (rb"""(?<!<)<<< *("[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w$]+)(?![^\s;|&)])""", rb"< <(echo \1)"),
    # $((cd src; ls) | wc)
    (rb"\$\(\((?=[^()\n]{1,200}\) )", b"$( ("),
    # Markdown in double quotes, where bash parses what is in backticks only when it gets there:
    # "it calls `main()`", and a fence, two of whose three backticks enclose nothing.
    (rb"(?<=\w)\(\)(?=;?`)", b""),
    (rb"(?<![\\`])```(?!`)", b"`"),
    # ls `# a remark` -l
    (rb"""(?<=[\s"])`#[\w ,-]{0,200}`""", b"`:`"),
    # A backslash with no line after it.
    (rb"(?<= )\\\Z", b""),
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
    source, root = _with_plain_words(source, root, footprint)
    if root.has_error:
        for construct, equivalent in _UNKNOWN_TO_THE_GRAMMAR:
            source = re.sub(construct, equivalent, source)
        _, simpler = _with_plain_words(source, parse_tree(_BASH, source, footprint), footprint)
        if not (simpler.has_error or any(map(_is_stray_keyword, walk(simpler)))):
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


def _with_plain_words(source: bytes, root: Node, footprint: Footprint) -> tuple[bytes, Node]:
    """The script and its tree, with each word that the grammar has misread spelt another way."""
    while True:
        if (plain := _ESCAPED_START.sub(b"\n''", _respelt(source, root))) == source:
            return source, root
        source, root = plain, parse_tree(_BASH, plain, footprint)


def _respelt(source: bytes, root: Node) -> bytes:
    if not (starts := [found.start() for found in _MISREAD.finditer(source)]):
        return source
    # One descent for them all, since finding a node's parent takes a descent of its own.
    spellings, waiting = {}, [root]
    while waiting:
        owner = waiting.pop()
        for node in owner.children:
            if bisect_left(starts, node.start_byte) == bisect_left(starts, node.end_byte):
                continue
            waiting.append(node)
            spelling = _SPELLINGS.get((owner.type, node.type))
            if spelling and (node.type != "[" or owner.end_point.row > owner.start_point.row):
                spellings[node.start_byte] = spelling
    return _MISREAD.sub(lambda found: spellings.get(found.start(), found[0]), source)


def _is_stray_keyword(node: Node) -> bool:
    """It shows that a command's own words were split off, as in `rm $(ls) done a`."""
    return node.type == "command_name" and bool(re.fullmatch(_AFTER_A_LIST, node.text or b""))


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
