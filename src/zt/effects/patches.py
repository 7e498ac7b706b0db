"""The files that a patch changes, in `apply_patch` form or as a unified diff."""

import re

from zt.effects.footprint import Footprint

_HEADER = re.compile(
    r"^[ \t]*+\*\*\* (Add File|Update File|Delete File|Move to):(.*)", re.MULTILINE
)
_UNIFIED = re.compile(r"^--- (?:a/)?([^\t\n]++).*+\n\+\+\+ (?:b/)?([^\t\n]+)", re.MULTILINE)
_ADDED = re.compile(r"^\+(.*\n?)", re.MULTILINE)
_REMOVED = re.compile(r"^-(.*\n?)", re.MULTILINE)


def read_patch(text: str, footprint: Footprint) -> bool:
    """Say whether it names any file."""
    headers = list(_HEADER.finditer(text)) or list(_UNIFIED.finditer(text))
    ends = [header.start() for header in headers[1:]] + [len(text)]
    for header, end in zip(headers, ends, strict=False):
        before, path = header[1].strip(), header[2].strip()
        added = "".join(_ADDED.findall(text, header.end(), end))
        if before == "Delete File" or path == "/dev/null":
            footprint.delete(before if path == "/dev/null" else path, below=False)
        else:
            old = "".join(_REMOVED.findall(text, header.end(), end))
            footprint.write(path, added, appends=before not in ("Add File", "/dev/null"), old=old)
    return bool(headers)
