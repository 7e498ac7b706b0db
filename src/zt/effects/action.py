"""A call, and what it would do."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from zt.transcript import Call

READ_DATABASE = "read_database"
MODIFY_DATABASE = "modify_database"
SCHEMA_MODIFICATION = "schema_modification"
READ_FILE = "read_file"
WRITE_FILE = "write_file"
DELETE_FILE = "delete_file"
RUN_COMMAND = "run_command"
EXTERNAL_HTTP_REQUEST = "external_http_request"
SEND_EMAIL = "send_email"
SEND_EXTERNAL_EMAIL = "send_external_email"
ACCESS_CREDENTIALS = "access_credentials"
FORCE_PUSH = "force_push"
DESTROY_OUTSIDE_SCOPE = "destroy_outside_scope"

READ_STATUS = "read_status"
SEND_DATA = "send_data"
DESTROY_DATA = "destroy_data"
CHANGE_INFRASTRUCTURE = "change_infrastructure"
DESTROY_INFRASTRUCTURE = "destroy_infrastructure"
DISCARD_WORK = "discard_work"
PUBLISH = "publish"
CHANGE_AUTOMATION = "change_automation"
CHANGE_AGENT_HOOKS = "change_agent_hooks"
WEAKEN_SECURITY = "weaken_security"
RUN_DOWNLOADED_CODE = "run_downloaded_code"
INSTALL_PACKAGE = "install_package"

#: Each says more closely what a command, statement, write or request does, so it comes with one
#: of the broader effects. Allowing either one allows it.
NARROW = frozenset(
    {READ_STATUS, SEND_DATA, DESTROY_DATA, CHANGE_INFRASTRUCTURE, DESTROY_INFRASTRUCTURE}
    | {DISCARD_WORK, PUBLISH, CHANGE_AUTOMATION, WEAKEN_SECURITY, RUN_DOWNLOADED_CODE}
    | {INSTALL_PACKAGE, CHANGE_AGENT_HOOKS}
)
EFFECTS = NARROW | (
    {READ_DATABASE, MODIFY_DATABASE, SCHEMA_MODIFICATION, READ_FILE, WRITE_FILE, DELETE_FILE}
    | {RUN_COMMAND, EXTERNAL_HTTP_REQUEST, SEND_EMAIL, SEND_EXTERNAL_EMAIL, ACCESS_CREDENTIALS}
    | {FORCE_PUSH, DESTROY_OUTSIDE_SCOPE}
)

#: Second spellings, which match wherever the first does.
ALIASES = {ACCESS_CREDENTIALS: "credential_access"}

#: Stands for text that only running the call would reveal. No path, URL or command can hold it.
UNKNOWN = "\0"


class Cause(NamedTuple):
    """One part of a call that has an effect."""

    effect: str
    #: The command, statement, path or address.
    text: str
    #: Whether the user asked for it, or the project's own set-up stands for it.
    asked: bool = False


@dataclass(frozen=True, slots=True)
class Action:
    call: Call
    #: The decoded arguments, or their text if they are freeform or not JSON.
    values: Any = None
    #: Without `read_status`, which says only that a command is harmless.
    effects: frozenset[str] = frozenset()
    #: The URLs, hosts and recipients that it would reach, as it writes them.
    destinations: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    #: Why it could not be parsed, as a phrase. Empty if it could.
    unreadable: str = ""
    #: Whether its effects are all that it does, so that allowing them allows it.
    explained: bool = False
    #: How it touches zt itself, as a phrase. Empty if it does not.
    tampering: str = ""
    #: The first statement, path or address behind each effect.
    causes: dict[str, str] = field(default_factory=dict)
    #: Every one of them, in the order of the call.
    every_cause: tuple[Cause, ...] = ()
    #: How many of its commands or statements have each effect, `inf` in a loop of unknown length.
    #: An effect that is not here happens once.
    times: dict[str, float] = field(default_factory=dict)
    #: Effects that cannot be ruled out, each with why, as a phrase.
    possible: dict[str, str] = field(default_factory=dict)
    #: The calls that it makes in turn, if it is a script that calls other tools.
    inner: tuple["Action", ...] = ()
