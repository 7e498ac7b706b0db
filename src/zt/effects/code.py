"""The plainest effects of code in any language, found by the patterns in `data/code.toml`.

This catches a one-liner for MongoDB, Neo4j, an ORM's console or Node. It is no analysis.
"""

import re
from math import inf

from zt.effects import action
from zt.effects.asking import Deed
from zt.effects.runner import Runner
from zt.effects.sql import is_shaped_like_sql, read_sql
from zt.effects.vocabulary import listed, pattern
from zt.effects.web import download_marker

#: A loop, or a function that could be called twice. Strings are matched only to be passed over.
_MAY_REPEAT = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|(\b(?:for|while|function)\b|=>|\)\s*+\{)"""
)


def may_repeat(code: str) -> bool:
    return any(_MAY_REPEAT.findall(code))


def read_code(code: str, shell: Runner) -> None:
    shell.footprint.spend(code=len(code))
    with shell.footprint.counted(inf if may_repeat(code) else 1):
        _read_calls(code, shell)


def _read_calls(code: str, shell: Runner) -> None:
    footprint = shell.footprint
    shell.check_download(code)
    read_queries(code, shell)
    for found in pattern("code.shell").finditer(code):
        shell.script(found["text"], strict=False)
    for found in pattern("code.sql").finditer(code):
        if is_shaped_like_sql(found["text"]):
            read_sql(found["text"], footprint)
    for key, note in (("delete", footprint.delete), ("read", footprint.read)):
        for found in pattern(f"code.{key}").finditer(code):
            note(found["text"])
    for found in pattern("code.request").finditer(code):
        footprint.request(found["text"])


def read_queries(code: str, shell: Runner) -> None:
    """What it does to data stores, and whether it prints secrets or runs a download."""
    footprint = shell.footprint
    for found in pattern("code.environment").finditer(code):
        shell.show_variables([found["name"]] if found["name"] else None)
    for found in pattern("code.runs_download").finditer(code):
        shell.check_download(download_marker(found["text"]))
    with footprint.nested():
        footprint.place = footprint.place.within(*pattern("code.connection").findall(code))
        for key in (action.DESTROY_DATA, action.MODIFY_DATABASE):
            for found in pattern(f"code.{key}").finditer(code):
                footprint.spend()
                owner = pattern("code.owner").search(code[: found.start()][-100:])
                names = {owner["name"]} - listed("code.handles") if owner else set()
                cause = code[max(found.start() - 60, 0) : found.end() + 60].strip()
                deed = Deed(targets=tuple(names))
                footprint.change_data(cause, deed, destroys=key == action.DESTROY_DATA)
