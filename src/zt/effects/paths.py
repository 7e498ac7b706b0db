"""File paths, and which of them hold credentials. Nothing here looks at a disk."""

import posixpath
import re
from fnmatch import fnmatchcase
from urllib.parse import unquote

from zt.effects.action import UNKNOWN

#: Longer than any system opens.
MAX_PATH = 4096

_START = re.compile(r"(~[\w.-]*|\$\w+|\$\{\w+\}|%\w+%)(?=/|$)")
_WILD = re.compile(r"[*?\[]")

#: Places that exist to hold secrets: the last parts of a path, or a folder anywhere in it.
_STORES = """
    .ssh .aws .gnupg .azure .password-store .vault-token .netrc _netrc .pgpass .my.cnf .pypirc
    .git-credentials .s3cfg .boto .kube/config .docker/config.json .config/gcloud .config/op
    .config/gh/hosts.yml .config/git/credentials .config/rclone/rclone.conf .cargo/credentials
    .cargo/credentials.toml .gem/credentials .terraform.d/credentials.tfrc.json
    .claude/.credentials.json .codex/auth.json .cache/huggingface/token .local/share/keyrings
    library/keychains etc/shadow etc/shadow- etc/gshadow etc/master.passwd etc/ssl/private
    run/secrets id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk
"""
_STORE_PARTS = [tuple(store.split("/")) for store in _STORES.split()]
_STORE_STARTS = frozenset(parts[0] for parts in _STORE_PARTS)
_PUBLIC = re.compile(r".*\.pub$|.*/\.ssh/(known_hosts[^/]*|config)$|.*/\.aws/config$")
_OTHER_STORE = re.compile(r"/proc/[^/]+/environ$|/ssh_host_\w+_key$|/login data$|/key4\.db$")
#: Files that usually hold a project's secrets.
_SECRET_FILE = re.compile(
    r"\.env(\..+|\*)?|.+\.(env|key|p12|pfx|jks|keystore|ppk|kdbx)|\.htpasswd"
    r"|\.?(secrets?|credentials?|passwords?|api[_-]?keys?)\.(json|ya?ml|toml|ini|txt|cfg|csv)"
    r"|\.credentials|\.secrets|(client_secret|service[_-]account).*\.json"
)
_SAMPLE = re.compile(
    r"(^|[/._-])(examples?|samples?|templates?|dist|defaults|tests?|testdata|fixtures?)([/._-]|$)"
)


def resolve(path: str, folder: str, variables: dict[str, str]) -> str:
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


def is_credential_store(path: str) -> bool:
    path = "/" + path.lower()
    parts = path.split("/")
    for index, part in enumerate(parts):
        # A glob counts only where it has enough letters to aim at one name.
        aimed = _WILD.search(part) and len(part.strip("*?")) > 1 and part[0] != "*"
        if part in _STORE_STARTS or aimed:
            tail = parts[index : index + 4]
            if any(could_be(tail, store) for store in _STORE_PARTS):
                return not _PUBLIC.match(path)
    return _OTHER_STORE.search(path) is not None


def is_secret_file(path: str) -> bool:
    folder, _, name = path.lower().rpartition("/")
    private = name.endswith(".pem") and ("key" in name or "priv" in name)
    if not (private or _SECRET_FILE.fullmatch(name)):
        return False
    return not _SAMPLE.search("/".join([*folder.split("/")[-3:], name]))
