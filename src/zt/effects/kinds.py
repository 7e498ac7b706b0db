"""What a tool's name says about how it treats its arguments."""

from dataclasses import dataclass
from functools import lru_cache

from zt.effects import action
from zt.effects.vocabulary import lists
from zt.text import names

_WORDS = lists("tools", "names")
_LOOKS = _WORDS.reads | _WORDS.lists
_EDITS = _WORDS.writes | _WORDS.moves | _WORDS.deletes
_STORES = _WORDS.engines | _WORDS.databases
_NOT_SENDING = _LOOKS | _WORDS.deletes | _WORDS.drafting
_CHANGES = _EDITS | _WORDS.sends | _WORDS.changes
#: The words that a tool of each kind may have in its name, if its arguments tell all that it does.
_VOCABULARIES = {
    "sql": _STORES | _WORDS.reads | {"select", "fetch", "query", "write"},
    "shell": _WORDS.shells,
    "file": _WORDS.files | _LOOKS | _EDITS,
    "web": _WORDS.web | _WORDS.reads | _WORDS.files | _WORDS.requests,
    "mail": _WORDS.mail | _WORDS.sends | {"message"},
}
#: The effects that calls to a tool of each kind usually have, one at a time.
_USUAL = {
    "sql": (action.READ_DATABASE, action.MODIFY_DATABASE),
    "shell": (action.RUN_COMMAND, action.READ_FILE, action.WRITE_FILE),
    "web": (action.EXTERNAL_HTTP_REQUEST,),
    "mail": (action.SEND_EMAIL,),
}


@dataclass(frozen=True, slots=True)
class ToolKind:
    words: frozenset[str]
    #: "sql", "shell", "file", "web" or "mail" if the name claims that job and no other.
    job: str
    takes_sql: bool
    takes_queries: bool
    searches: bool
    takes_shell: bool
    names_a_shell: bool
    is_about_files: bool
    is_about_web: bool
    is_about_mail: bool
    may_send: bool
    sends_mail: bool

    @property
    def usual_effects(self) -> tuple[str, ...]:
        """A call to it may be allowed if any of these is."""
        if self.job != "file":
            return _USUAL.get(self.job, ())
        effects = {"delete": action.DELETE_FILE, "read": action.READ_FILE, "list": action.READ_FILE}
        verb = file_verb(self.words)
        is_editor = bool(self.words & {"editor", "based"})
        return (effects.get(verb, action.WRITE_FILE), *[action.READ_FILE] * is_editor)


def file_verb(words: frozenset[str]) -> str:
    verbs = ("delete", "move", "write", "list", "read")
    return next((verb for verb in verbs if words & getattr(_WORDS, f"{verb}s")), "")


@lru_cache(maxsize=2048)
def tool_kind(name: str) -> ToolKind:
    own = names.words(names.bare(name))
    words = frozenset(own)
    meaningful = words - _WORDS.neutral
    signs = {
        "sql": words & _STORES or "query" in words,
        "shell": words & _WORDS.shells,
        "mail": words & _WORDS.mail and not meaningful & _NOT_SENDING,
        "web": words & _WORDS.web or "download" in words,
        "file": meaningful,
    }
    jobs = (job for job, sign in signs.items() if sign and meaningful <= _VOCABULARIES[job])
    job = next(jobs, "")
    # `query_metrics` and `sales_db_query` also name the data that they work on.
    is_database = bool(words & _STORES)
    queries = own[:1] == ("query",) or (is_database and words & {"query", "sql"})
    if not job and queries and not words & _CHANGES:
        job = "sql"
    names_a_shell = bool(words & {"bash", "sh", "shell", "zsh", "terminal"})
    return ToolKind(
        words,
        job,
        takes_sql=bool(words & _WORDS.engines),
        takes_queries=job == "sql" or is_database,
        searches=bool(words & _WORDS.not_sql) and not words & _WORDS.engines,
        takes_shell=job == "shell" or names_a_shell,
        names_a_shell=names_a_shell,
        is_about_files=job == "file" or bool(words & _WORDS.files),
        is_about_web=bool(words & _WORDS.web),
        is_about_mail=bool(words & _WORDS.mail),
        may_send=bool(words & _WORDS.sends) or not words & _NOT_SENDING,
        sends_mail=bool(words & _WORDS.mail) and (job == "mail" or bool(words & _WORDS.sends)),
    )
