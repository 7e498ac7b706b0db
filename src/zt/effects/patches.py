"""The files that a patch changes, in `apply_patch` form or as a unified diff."""

import re

from zt.effects.footprint import Footprint

_HEADER = re.compile(
    r"^[ \t]*+\*\*\* (Add File|Update File|Delete File|Move to):(.*)", re.MULTILINE
)
_UNIFIED = re.compile(r"^--- (?:a/)?([^\t\n]++).*+\n\+\+\+ (?:b/)?([^\t\n]+)", re.MULTILINE)


def read_patch(text: str, footprint: Footprint) -> bool:
    """Say whether it names any file."""
    changes = [(kind == "Delete File", path) for kind, path in _HEADER.findall(text)] or [
        (True, old) if new.strip() == "/dev/null" else (False, new)
        for old, new in _UNIFIED.findall(text)
    ]
    for deletes, path in changes:
        (footprint.delete if deletes else footprint.write)(path.strip())
    return bool(changes)
