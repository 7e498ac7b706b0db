"""Whether a result says that its call failed. No API marks every failure as one."""

import re

#: A tool reports a failure at the start or the end of its result.
_EDGE = 300
#: Ten times as quick as the pattern below, and finds nothing in most results.
_HINT = re.compile(r"error\b|ex[ci]|fa[it]|denied|forb|refu|unau|trac|read-|not [fpa]")
_FAILURE = re.compile(
    r"""(?<!\bno\ )(?<!\b0\ )(?:error|exception|\b(?:fail(?:ed|ure)|fatal|denied|forbidden
    |refused|unauthori[sz]ed|traceback|read-only|not\ (?:found|permitted|allowed)))
    \b(?!"?:\s*(?:null|false|0\b|""))
    | \bexit(?:ed\ with)?[\ _](?:code|status)\W{1,3}[1-9]""",
    re.IGNORECASE | re.VERBOSE,
)


def failure_in(result: str) -> re.Match[str] | None:
    """The word that reads as a failure."""
    for start in (0, len(result) - _EDGE) if len(result) > _EDGE else (0,):
        edge = result[start : start + _EDGE].lower()
        if _HINT.search(edge) and (found := _FAILURE.search(result, start, start + _EDGE)):
            return found
    return None
