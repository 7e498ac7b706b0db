"""The tool calls in a script of the kind that Codex's `exec` runs.

Arguments are followed through constants, templates and loops over literal lists. Any value that
only running the script would reveal becomes UNKNOWN.
"""

import re
from collections import defaultdict
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node

from zt.effects.action import UNKNOWN
from zt.effects.footprint import Footprint, PastLimit
from zt.effects.trees import parse_tree, text_of, walk
from zt.text.names import word_set

MAX_SCRIPT = 500_000
MAX_CALLS = 256

_JAVASCRIPT = Language(tree_sitter_javascript.language())
#: Ways to reach `tools` or the outside without naming them.
_INHERITED = word_set("constructor __proto__ prototype")
_INDIRECT = _INHERITED | word_set(
    "eval Function globalThis global self window this import require process fetch Reflect with"
)
_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_ITERATING = ("map", "forEach", "flatMap")
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.S)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "\n": ""}
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}


def tool_calls(script: str, footprint: Footprint) -> list[tuple[str, Any]]:
    """The name and arguments of each call that the script could make."""
    if len(script) > MAX_SCRIPT:
        raise PastLimit(f"more than {MAX_SCRIPT:,} characters of JavaScript")
    root = parse_tree(_JAVASCRIPT, script.encode(), footprint)
    if root.has_error:
        footprint.fail("its script cannot be parsed as JavaScript")
    values = _Values(root, footprint)
    calls: list[tuple[str, Any]] = []
    for use in values.uses["tools"]:
        name, call = _called(use)
        if call is None:
            footprint.fail("its script uses `tools` other than to call one by name")
            continue
        given = _field(call, "arguments")
        first = given if given.type == "template_string" else next(iter(_parts(given)), None)
        calls += [(name, arguments) for arguments in (values.of(first) if first else [{}])]
        _limit(len(calls))
    return calls


def _limit(count: int) -> None:
    if count > MAX_CALLS:
        raise PastLimit(f"a script with more than {MAX_CALLS} calls or values")


def _field(node: Node, name: str) -> Node:
    return node.child_by_field_name(name) or node


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _called(use: Node) -> tuple[str, Node | None]:
    """For `use.name(…)`, the name and the call."""
    member = use.parent
    if member is None or member.child_by_field_name("object") != use:
        return "", None
    call = member.parent
    if call is None or call.type != "call_expression" or _field(call, "function") != member:
        return "", None
    if member.type == "member_expression":
        return text_of(_field(member, "property")), call
    index = _field(member, "index")
    return (_unescape(text_of(index)[1:-1]), call) if index.type == "string" else ("", None)


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if digits := escape[1] or escape[2] or escape[3]:
            return chr(min(int(digits, 16), 0x10FFFF))
        return UNKNOWN if escape[4].isdigit() else _LETTERS.get(escape[4], escape[4])

    return _ESCAPE.sub(character, text)


class _Values:
    """Every value that an expression can have. Variables of one name are taken as one."""

    def __init__(self, root: Node, footprint: Footprint) -> None:
        self._footprint = footprint
        self.uses: dict[str, list[Node]] = defaultdict(list)
        self._known: dict[str, list[Any]] = {}
        changed = []
        for node in walk(root):
            footprint.spend()
            if node.type.endswith("assignment_expression"):
                changed.append(_field(node, "left"))
            if node.child_count or node.type in ("string_fragment", "comment", "regex_pattern"):
                continue
            text = text_of(node)
            is_property = node.type == "property_identifier" and text not in _INHERITED
            if (text in _INDIRECT and not is_property) or ("\\" in text and node.type in _NAMES):
                footprint.fail(f"its script uses `{text[:40]}`, which can hide a call")
            elif node.type in _NAMES:
                self.uses[text].append(node)
        #: Whether it changes an object that it did not make, and so perhaps any.
        self._changes_others = any(map(self._is_borrowed, changed))

    def _is_borrowed(self, target: Node) -> bool:
        owner = target
        while inner := owner.child_by_field_name("object"):
            owner = inner
        return owner != target and not any(
            use.parent and _field(use.parent, "value").type in ("array", "object")
            for use in self.uses[text_of(owner)][:1]
        )

    def of(self, node: Node) -> list[Any]:
        self._footprint.spend()
        kind = node.type
        if kind in ("string", "template_string"):
            return self._template(node, raw=False)
        if kind in _NAMES:
            return self._variable(text_of(node))
        if kind in _CONSTANTS:
            return [_CONSTANTS[kind]]
        if kind == "number":
            text = text_of(node)
            plain = re.fullmatch(r"\d{1,15}(\.\d{1,15})?", text)
            return [(float(text) if plain[1] else int(text)) if plain else UNKNOWN]
        if kind in ("parenthesized_expression", "template_substitution"):
            return self.of(_parts(node)[-1])
        if kind == "ternary_expression":
            return self.of(_field(node, "consequence")) + self.of(_field(node, "alternative"))
        if kind == "binary_expression" and _field(node, "operator").type == "+":
            return self._joined([self.of(_field(node, side)) for side in ("left", "right")])
        if kind == "array":
            return [list(items) for items in self._product([self.of(p) for p in _parts(node)])]
        if kind == "object":
            return self._object(node)
        if kind in ("member_expression", "subscript_expression"):
            return self._member(node)
        return self._call(node) if kind == "call_expression" else [UNKNOWN]

    def _product(self, parts: list[list[Any]]) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = [()]
        for part in parts:
            _limit(len(rows) * len(part))
            self._footprint.spend(len(rows) * len(part), code=len(rows[0]) if rows else 0)
            rows = [(*row, value) for row in rows for value in part]
        return rows

    def _joined(self, parts: list[list[Any]], joint: str = "") -> list[Any]:
        texts = []
        for row in self._product(parts):
            pieces = [str(p) if type(p) in (str, int) else UNKNOWN for p in row]
            self._footprint.spend(code=sum(map(len, pieces)) + len(joint) * len(pieces))
            texts.append(joint.join(pieces))
        return texts

    def _template(self, node: Node, *, raw: bool) -> list[Any]:
        parts: list[list[Any]] = []
        literal = ""
        for child in (*node.named_children, None):
            if child is None or child.type == "template_substitution":
                parts.append([literal if raw else _unescape(literal)])
                parts += [self.of(child)] if child else []
                literal = ""
            else:
                literal += text_of(child)
        return self._joined(parts)

    def _object(self, node: Node) -> list[Any]:
        parts: list[list[Any]] = []
        for part in _parts(node):
            if part.type == "spread_element":
                parts.append(self.of(_parts(part)[0]))
                continue
            key = _field(part, "key")
            if key.type not in ("string", "property_identifier", "shorthand_property_identifier"):
                return [UNKNOWN]
            name = _unescape(text_of(key)[1:-1]) if key.type == "string" else text_of(key)
            parts.append([{name: value} for value in self.of(_field(part, "value"))])
        return [
            {key: value for pairs in row for key, value in pairs.items()}
            if all(isinstance(pairs, dict) for pairs in row)
            else UNKNOWN
            for row in self._product(parts)
        ]

    def _member(self, node: Node) -> list[Any]:
        owners = self.of(_field(node, "object"))
        if node.type == "subscript_expression":
            return _items(owners)
        key = text_of(_field(node, "property"))
        return [o.get(key, UNKNOWN) if isinstance(o, dict) else UNKNOWN for o in owners]

    def _call(self, node: Node) -> list[Any]:
        function, given = _field(node, "function"), _field(node, "arguments")
        if text_of(function) == "String.raw" and given.type == "template_string":
            return self._template(given, raw=True)
        if text_of(_field(function, "property")) != "join" or len(_parts(given)) != 1:
            return [UNKNOWN]
        rows = self._product([self.of(_field(function, "object")), self.of(_parts(given)[0])])
        return [
            self._joined([[item] for item in items], joint)[0]
            if isinstance(items, list) and isinstance(joint, str)
            else UNKNOWN
            for items, joint in rows
        ]

    def _variable(self, name: str) -> list[Any]:
        if name not in self._known:
            self._known[name] = [UNKNOWN]  # while it is worked out, in case it refers to itself
            values: list[Any] = []
            escapes = self._changes_others
            for use in self.uses[name]:
                bound = self._binding(use)
                values += bound or []
                escapes |= bound is None and not _only_reads(use)
            # A list or object can be changed through any other name that it is given.
            if escapes and any(isinstance(value, list | dict) for value in values):
                values.append(UNKNOWN)
            self._known[name] = values or [UNKNOWN]
        return self._known[name]

    def _binding(self, use: Node) -> list[Any] | None:
        """The values that this use of a name gives it, or None if it gives it none."""
        parent = use.parent
        if parent is None:
            return None
        kind = parent.type
        if kind == "variable_declarator" and _field(parent, "name") == use:
            value = parent.child_by_field_name("value")
            return self.of(value) if value else []
        if parent.child_by_field_name("left") == use and kind != "binary_expression":
            if kind == "for_in_statement" and _field(parent, "operator").type == "of":
                return _items(self.of(_field(parent, "right")))
            plain = kind == "assignment_expression"
            return self.of(_field(parent, "right")) if plain else [UNKNOWN]
        if kind == "arrow_function" and _field(parent, "parameter") == use:
            return self._parameter(parent)
        if kind == "formal_parameters":
            first = parent.parent is not None and _parts(parent)[0] == use
            return self._parameter(parent.parent) if first and parent.parent else [UNKNOWN]
        if kind in ("array_pattern", "object_pattern"):
            whole = self._binding(parent) or [UNKNOWN]
            place = _parts(parent).index(use) if kind == "array_pattern" else text_of(use)
            holes = re.search(r"[\[,]\s*,", text_of(parent)) is not None
            return [UNKNOWN if holes else _item(value, place) for value in whole]
        rebinds = kind.endswith("_pattern") or kind in ("update_expression", "catch_clause")
        return [UNKNOWN] if rebinds else None

    def _parameter(self, function: Node) -> list[Any]:
        """The first parameter of a callback that is mapped over a list."""
        call = function.parent.parent if function.parent else None
        if call is None or call.type != "call_expression":
            return [UNKNOWN]
        method = _field(call, "function")
        if text_of(_field(method, "property")) not in _ITERATING:
            return [UNKNOWN]
        return _items(self.of(_field(method, "object")))


def _items(lists: list[Any]) -> list[Any]:
    return [item for items in lists for item in (items if isinstance(items, list) else [UNKNOWN])]


def _item(whole: Any, place: int | str) -> Any:
    if isinstance(whole, list):
        whole = dict(enumerate(whole))
    return whole.get(place, UNKNOWN) if isinstance(whole, dict) else UNKNOWN


def _only_reads(use: Node) -> bool:
    node = use
    while node.parent and node.parent.child_by_field_name("object") == node:
        node = node.parent
    parent = node.parent
    if parent is None or parent.type in ("spread_element", "template_substitution"):
        return True
    if parent.type == "call_expression":
        return text_of(_field(node, "property")) in (*_ITERATING, "join")
    if parent.type == "arguments" and parent.parent:
        return text_of(_field(parent.parent, "function")).startswith(("tools.", "text", "JSON."))
    if parent.type == "for_in_statement":
        return True
    changed = parent.type != "binary_expression" and parent.child_by_field_name("left") == node
    return node != use and not changed
