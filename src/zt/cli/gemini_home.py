"""A home folder for Gemini CLI in which the login is an API key, and all else is the user's.

With a Google login it ignores the base URL. Only its settings file can choose another for a whole
session: its variable for that is lost when it restarts itself, and kept when it saves a setting.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from zt.errors import BadInput
from zt.hooks import settings
from zt.hooks.agents import AGENTS
from zt.jsontext import Json

_SETTINGS = "settings.json"
#: Enforced, so that it stops if a project's settings or `/auth` choose another login.
_LOGIN = dict.fromkeys(("selectedType", "enforcedType"), "gemini-api-key")


@contextmanager
def borrowed_home(environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Gives the variables that select it. What it gains, such as a first session, is kept."""
    home = Path(environment.get("GEMINI_CLI_HOME") or Path.home()).absolute()
    own = home / ".gemini"
    with TemporaryDirectory(prefix="zt-gemini-") as name:
        (folder := Path(name, own.name)).mkdir()
        (folder / _SETTINGS).write_text(json.dumps(_with_login(own / _SETTINGS)))
        # It reads `~` in its settings as this folder. No credential gets a second path here.
        for entry in (*home.glob("[!.]*"), *home.glob(".agents"), *own.glob("*")):
            if entry not in (own / _SETTINGS, own / "oauth_creds.json"):
                Path(name, entry.relative_to(home)).symlink_to(entry)
        try:
            yield {"GEMINI_CLI_HOME": name}
        finally:
            for entry in folder.iterdir():
                if entry.name != _SETTINGS and not entry.is_symlink():
                    own.mkdir(parents=True, exist_ok=True)
                    _keep(entry, own / entry.name)


def _with_login(file: Path) -> Json:
    try:
        text = file.read_text("utf-8-sig") if file.exists() else ""
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {file}: {error}") from None
    given = settings.read(AGENTS["gemini"], text.strip() or "{}", str(file))
    security = given["security"] if isinstance(given.get("security"), dict) else {}
    return {**given, "security": {**security, "auth": _LOGIN}}


def _keep(entry: Path, place: Path) -> None:
    if entry.is_dir():
        shutil.copytree(entry, place, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy(entry, place)
