"""`zt hook install` and `zt hook uninstall`."""

import os
import re
import shlex
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from zt import jsontext
from zt.cli.intents import checked_intent, given_fields, overrides_from
from zt.client.endpoint import Endpoint
from zt.errors import BadInput
from zt.home import Home, write_whole
from zt.hooks import AGENTS, answer, settings
from zt.hooks.agents import INSTALLED_FOR, TIMEOUT_S, Agent
from zt.hooks.connection import PYTHON
from zt.hooks.session import DEFAULT_SETUP, EVERYWHERE, installations_file, intent_for
from zt.jsontext import Json
from zt.textfiles import read_text
from zt.validation import read_document

_BLANK = "{\n}\n"
_ALL_OFF = re.compile(r'"disableAllHooks"\s*:\s*true|"hooksConfig"[^}]*"enabled"\s*:\s*false')
_LONGEST_WAIT_S = TIMEOUT_S - 600
#: With it, even a Python that is gone or cannot import zt denies the call.
_OR_DENY = "|| sh -c 'echo zt denies what it cannot check. >&2; exit 2'"


def hook(args: Namespace) -> int:
    return answer(args.name, args.home)


def install(args: Namespace) -> None:
    agent, home = AGENTS[args.name], Home.from_environment(os.environ)
    setup, (place, file) = _setup(agent, args, home), _target(agent, args.user)
    installed, text = _installations(home, agent), _read(agent, file)
    if _ALL_OFF.search(text):
        raise BadInput(f"{file} turns all hooks off. Remove that setting first.")
    command = shlex.join([*PYTHON, "zt", "hook", agent.name, "--home", str(home.path)])
    if agent.name == "codex":
        command = f"{INSTALLED_FOR}={shlex.quote(place)} {command}"
    entry = {"hooks": [{"type": "command", "command": f"{command} {_OR_DENY}", **agent.options}]}
    before = installed.get(place, {"had": [], "existed": file.exists()})
    text, had = settings.with_hooks(
        agent, settings.without_hooks(agent, text, before["had"]), entry
    )
    _save(home, agent, installed | {place: before | {"setup": setup, "had": had}})
    _write(file, text)
    print(f"Installed zt's hooks for {agent.title} in {file}.\n{agent.trust}")
    if not args.user:
        print("The file now names paths on this machine, so keep it out of version control.")


def uninstall(args: Namespace) -> None:
    agent, home = AGENTS[args.name], Home.from_environment(os.environ)
    place, file = _target(agent, args.user)
    installed, text = _installations(home, agent), _read(agent, file)
    before = installed.pop(place, {"had": [], "existed": True})
    if (rest := settings.without_hooks(agent, text, before["had"])) == text:
        print(f"{file} has no hooks of zt's.{'' if args.user else ' Try --user.'}")
    else:
        _write(file, rest)
        print(f"Removed zt's hooks from {file}. Restart any open session of {agent.title}.")
    if rest == _BLANK and not before["existed"]:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            file.parent.rmdir()
    if "setup" in before:
        _save(home, agent, installed)


def _setup(agent: Agent, args: Namespace, home: Home) -> Json:
    if "run_id" in (fields := given_fields(args)):
        raise BadInput("run_id: each session is a run with an id of its own; leave this out")
    if not 0 <= args.wait <= _LONGEST_WAIT_S:
        raise BadInput(f"--wait: should be from 0 to {_LONGEST_WAIT_S} seconds")
    setup = DEFAULT_SETUP | {"intent": fields, "wait_s": args.wait, "without": args.without}
    setup |= {"preset": args.preset or "coding", "database_url": home.database_url}
    checked_intent(intent_for(agent, setup, "", str(Path.cwd())), args)
    setup["query"] = urlencode(overrides_from(args).as_query())
    if os.environ.get("ZT_URL"):
        server = Endpoint.for_operator(os.environ)
        setup |= {"url": server.url, "token": server.token}
    return setup


def _target(agent: Agent, for_user: bool) -> tuple[str, Path]:
    """The folder whose sessions are guarded, and the settings file."""
    folder = Path.home() / agent.folder
    if moved := os.environ.get(agent.variable):
        folder = Path(moved, agent.folder if agent.name == "gemini" else "")
    if for_user:
        return EVERYWHERE, (folder / agent.user_file).resolve()
    if Path.cwd() == Path.home().resolve():
        raise BadInput("this is your home folder. Run it in a project, or add --user for all.")
    return str(Path.cwd()), Path(agent.folder, agent.project_file).resolve()


def _installations(home: Home, agent: Agent) -> Json:
    file = installations_file(home.path, agent)
    return dict(read_document(file)) if file.exists() else {}


def _save(home: Home, agent: Agent, installed: Json) -> None:
    home.create()
    _write(installations_file(home.path, agent), jsontext.dumps(installed))
    home.hook_url_file.unlink(missing_ok=True)  # This stops a server, which may be an older zt.


def _read(agent: Agent, file: Path) -> str:
    text = read_text(file) if file.exists() else ""
    text = file.read_bytes().decode() if text.strip() else _BLANK
    settings.read(agent, text, str(file))
    return text


def _write(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(file, text)
    except OSError as error:
        raise BadInput(f"cannot write {file}: {error.strerror}") from None
