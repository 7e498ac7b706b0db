"""The plainest effects of inline Python: well-known functions, called with literal arguments.

This catches a one-liner that stands in for `cat` or `curl`. It is no analysis of the program.
"""

import ast
import re
import warnings
from math import inf

from zt.effects import addresses
from zt.effects.action import UNKNOWN
from zt.effects.code import read_queries
from zt.effects.runner import Runner
from zt.effects.sql import is_shaped_like_sql, read_sql
from zt.effects.vocabulary import pattern

_FILE_NAME = "<zt-inline>"
# The compiler's warnings quote the code.
warnings.filterwarnings("ignore", module=_FILE_NAME)

_WORTH_PARSING = re.compile(
    r"open\(|Path|://|system\(|subprocess|remove\(|unlink\(|rmtree|execute|mkdir|makedirs"
)
_FETCH = re.compile(
    r"(requests|httpx)\.(get|post|put|patch|delete|head|request|stream)"
    r"|(urllib\.request\.|request\.)?(urlopen|urlretrieve)|urllib\.request\.Request"
)
_SPAWN = re.compile(r"os\.(system|popen)|subprocess\.(run|call|check_call|check_output|Popen)")
_DELETE = ("os.remove", "os.unlink", "os.rmdir", "shutil.rmtree")
_REPEATING = ast.For | ast.While | ast.comprehension | ast.FunctionDef | ast.AsyncFunctionDef
_SAME_PATH = ("Path", "expanduser", "expandvars", "abspath", "resolve", "str")


def read_python(code: str, shell: Runner) -> None:
    shell.check_download(code)
    if not pattern("code.in_memory").search(code):
        read_queries(code, shell)
    if not _WORTH_PARSING.search(code):
        return
    shell.footprint.spend(code=4 * len(code))
    try:
        tree = ast.parse(code.replace(UNKNOWN, "_"), _FILE_NAME)
    except (SyntaxError, ValueError):
        return  # It would not run either.
    with shell.footprint.nested():
        is_memory = pattern("code.in_memory").search(code)
        hints = ["test"] if is_memory else pattern("code.connection").findall(code)
        shell.footprint.place = shell.footprint.place.within(*hints, *shell.settings())
        repeats = any(isinstance(node, _REPEATING) for node in ast.walk(tree))
        with shell.footprint.counted(inf if repeats else 1):
            _walk(tree, {}, shell)


def _walk(tree: ast.AST, names: dict[str, str], shell: Runner) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            names[target.id] = _text(node.value, names)
        elif isinstance(node, ast.Call):
            with shell.footprint.counted():
                _call(node, names, shell)


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _text(node: ast.expr, names: dict[str, str]) -> str:
    text = UNKNOWN
    if isinstance(node, ast.Constant):
        text = str(node.value).encode(errors="replace").decode()
    elif isinstance(node, ast.Name):
        text = names.get(node.id, UNKNOWN)
    elif isinstance(node, ast.FormattedValue):
        text = _text(node.value, names)
    elif isinstance(node, ast.JoinedStr):
        text = "".join(_text(part, names) for part in node.values)
    elif isinstance(node, ast.BinOp):
        joint = "/" if isinstance(node.op, ast.Div) else ""
        text = _text(node.left, names) + joint + _text(node.right, names)
    elif isinstance(node, ast.Call):
        function = _dotted(node.func)
        if function.endswith("Path.home"):
            text = "~"
        elif function.rpartition(".")[2] in _SAME_PATH or function == "os.path.join":
            parts = node.args or [getattr(node.func, "value", node.func)]
            text = "/".join(_text(part, names) for part in parts)
    return text if len(text) <= 4000 else UNKNOWN


def _call(node: ast.Call, names: dict[str, str], shell: Runner) -> None:
    footprint = shell.footprint
    function = _dotted(node.func)
    method = function.rpartition(".")[2]
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    if isinstance(node.func, ast.Attribute) and method.startswith(("read_", "write_")):
        function, given = "open", [node.func.value, ast.Constant(method[0])]
    if not given:
        return
    first = _text(given[0], names)
    if _SPAWN.fullmatch(function):
        if isinstance(given[0], ast.List):
            with footprint.nested():
                shell.command([_text(word, names) for word in given[0].elts])
        else:
            shell.script(first, strict=False)
    elif _FETCH.fullmatch(function):
        for url in filter(addresses.is_network_url, (_text(v, names) for v in given[:2])):
            footprint.request(url, sends=method in ("post", "put", "patch", "delete"))
    elif first.startswith(UNKNOWN):
        return
    elif function == "open":
        mode = _text(given[1], names) if given[1:] else "r"
        (footprint.write if re.fullmatch("[wax][bt+]*", mode) else footprint.read)(first)
    elif function in _DELETE:
        footprint.delete(first, below=function == "shutil.rmtree")
    elif function in ("os.mkdir", "os.makedirs"):
        footprint.create(first)
    elif method in ("execute", "executemany", "executescript") and is_shaped_like_sql(first):
        read_sql(first, footprint)
