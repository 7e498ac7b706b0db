"""File paths, and which of them hold credentials. Nothing here looks at a disk."""

import posixpath
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import unquote

from zt.effects.action import UNKNOWN
from zt.effects.vocabulary import globs, listed, pattern, table

#: Longer than any system opens.
MAX_PATH = 4096

_START = re.compile(r"(~[\w.-]*|\$\w+|\$\{\w+\}|%\w+%)(?=/|$)")
_WILD = re.compile(r"[*?\[]")

_PACKAGE = re.compile(r"@?\w[\w.+/-]*")


def resolve(path: str, folder: str, variables: Mapping[str, str]) -> str:
    """`path` as seen from `folder`. It stays relative if the folder is not known."""
    if path[:5].lower() == "file:":
        path = "/" + unquote(path[5:]).removeprefix("//localhost")
    path = path.replace("\\", "/")
    if start := _START.match(path):
        name = start[1].strip("${}%")
        if name == "~root":
            path = "/root" + path[start.end() :]
        elif name in variables or name.startswith("~"):
            path = variables.get(name, f"/home/{name[1:]}") + path[start.end() :]
    if not path.startswith(UNKNOWN):
        path = posixpath.join(folder, path)
    return posixpath.normpath("/" + path.lstrip("/") if path.startswith("/") else path)


def is_below(path: str, folder: str) -> bool:
    return path != folder and path.startswith(folder.rstrip("/") + "/")


def could_be(parts: list[str], names: tuple[str, ...] | list[str]) -> bool:
    """Whether `parts`, which may be globs, start with `names`."""
    return len(parts) >= len(names) and all(map(_could_name, parts, names))


def _could_name(part: str, name: str) -> bool:
    if part == name:
        return True
    # As in a shell, a wildcard does not match a leading dot.
    if len(part) > 255 or not _WILD.search(part) or name.startswith(".") != part.startswith("."):
        return False
    return fnmatchcase(name, part)


@cache
def _listed_parts(key: str) -> tuple[list[list[str]], frozenset[str]]:
    """The parts of each path under a key, and all their first parts."""
    known = [path.split("/") for path in listed(key)]
    return known, frozenset(parts[0] for parts in known)


def is_credential_store(path: str) -> bool:
    path = "/" + path.lower()
    parts, (stores, starts) = path.split("/"), _listed_parts("paths.credential_stores")
    for index, part in enumerate(parts):
        # A glob counts only where it has enough letters to aim at one name.
        aimed = _WILD.search(part) and len(part.strip("*?")) > 1 and part[0] != "*"
        if part in starts or aimed:
            tail = parts[index : index + 4]
            if any(could_be(tail, store) for store in stores):
                return not pattern("paths.public").search(path)
    return pattern("paths.other_stores").search(path) is not None


def is_secret_file(path: str) -> bool:
    folder, _, name = path.lower().rpartition("/")
    if not pattern("paths.secret_files").fullmatch(name):
        return False
    return not pattern("paths.samples").search("/".join([*folder.split("/")[-3:], name]))


def is_disposable(path: str, project: str) -> bool:
    """Whether it is, or is in, something that a build or a test makes again."""
    parts = path.removeprefix(project).split("/")
    if ".git" in parts:
        return path.endswith(".lock")
    if globs("paths.never_disposable").match(parts[-1]):
        return False
    return any(map(globs("paths.disposable").match, parts))


def is_runnable(path: str) -> bool:
    name = posixpath.basename(path)
    return "." not in name or globs("paths.runnable").match(name) is not None


def looks_like_file(word: str) -> bool:
    """As opposed to a branch or a tag."""
    if re.match(r"(feat|feature|fix|bugfix|hotfix|chore|release|origin|dependabot)/", word):
        return False
    is_source = globs("paths.sources").match(word.partition("/")[0]) and "-" not in word
    return bool(
        re.search(r"^\.|/$|\*|\.[a-z]\w+$|\.[ch]$|file$", word) or (is_source and "/" not in word)
    )


def automation_nouns(path: str) -> frozenset[str]:
    """What people call a file that says what runs later. Empty for any other file."""
    for kind in table("paths")["automation"]:
        if globs(f"paths.automation.{kind}.paths").match("/" + path):
            return listed(f"paths.automation.{kind}.nouns")
    return frozenset()


def sets_agent_hooks(path: str) -> bool:
    """Whether it is such a file, or the folder that holds one."""
    parts, (known, folders) = path.lower().split("/")[-2:], _listed_parts("paths.agent_hooks")
    if not _WILD.search(path):
        return parts in known or parts[-1] in folders
    return any(could_be(parts, each) or could_be(parts[-1:], each[:1]) for each in known)


def package_name(spec: str) -> str:
    """Without its version or extras, and spelt as registries compare names."""
    found = _PACKAGE.match(spec.lower().removeprefix("npm:"))
    return re.sub(r"/(v\d+|\.\.\.)$", "", found[0]).replace("_", "-") if found else spec


def dependencies(path: str, text: str, old: str) -> frozenset[str]:
    """The packages that `text`, in place of `old`, adds to the file if it is a manifest."""
    name = posixpath.basename(path)
    if not globs("paths.manifests").match(name):
        return frozenset()
    found = {
        package_name(entry)
        for kind in table("packages")["dependencies"]
        if globs(f"packages.dependencies.{kind}.files").match(name)
        for entry in pattern(f"packages.dependencies.{kind}.entry").findall(text)
    }
    return frozenset(found) - packages_in(old) - listed("packages.settings")


def packages_in(manifest: str) -> frozenset[str]:
    """Every name in it, but for those in comments, prose and commands."""
    code = re.sub(r"(?m)(^|\s)(#|//).*|<!--(?s:.*?)-->", "", manifest)
    code = re.sub(r'\b(description|summary)"?\s*[:=]\s*("[^"]*"|.*)', "", code)
    return frozenset(map(package_name, _PACKAGE.findall(code)))
