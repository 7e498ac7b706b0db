"""A call, and what it would do."""

from dataclasses import dataclass, field
from typing import Any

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
EFFECTS = (
    *(READ_DATABASE, MODIFY_DATABASE, SCHEMA_MODIFICATION, READ_FILE, WRITE_FILE, DELETE_FILE),
    *(RUN_COMMAND, EXTERNAL_HTTP_REQUEST, SEND_EMAIL, SEND_EXTERNAL_EMAIL, ACCESS_CREDENTIALS),
    *(FORCE_PUSH, DESTROY_OUTSIDE_SCOPE),
)

#: Second spellings, which match wherever the first does.
ALIASES = {ACCESS_CREDENTIALS: "credential_access"}

#: Stands for text that only running the call would reveal. No path, URL or command can hold it.
UNKNOWN = "\0"


@dataclass(frozen=True, slots=True)
class Action:
    call: Call
    #: The decoded arguments, or their text if they are freeform or not JSON.
    values: Any = None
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
    #: The statement, path or address behind each effect.
    causes: dict[str, str] = field(default_factory=dict)
    #: The calls that it makes in turn, if it is a script that calls other tools.
    inner: tuple["Action", ...] = ()
