"""What a tool's name says about how it treats its arguments."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from zt.effects import action
from zt.text import names
from zt.text.names import word_set

_READS = word_set("read view cat open load get head tail show grep search inspect")
_LISTS = word_set("list ls glob find tree stat info exists")
_WRITES = word_set(
    "write edit create save append replace insert update patch touch mkdir make modify"
)
_MOVES = word_set("move rename copy mv cp")
_DELETES = word_set("delete remove rm unlink rmdir erase trash")
_FILES = word_set(
    "file files filesystem fs dir directory directories folder path notebook editor patch"
)
_ENGINES = word_set(
    "sql psql postgres postgresql pg mysql mariadb sqlite sqlite3 mssql tsql duckdb bigquery "
    "snowflake redshift clickhouse athena trino"
)
_DATABASES = word_set("database db warehouse")
_NOT_SQL = word_set(
    "search find lookup vector semantic mongo mongodb graph graphql cypher sparql redis elastic "
    "notion ask"
)
_SHELLS = word_set("bash sh zsh shell terminal cmd command commands exec powershell ssh cli")
_WEB = word_set(
    "http https web webpage website url uri fetch curl request browse browser api navigate"
)
_MAIL = word_set("mail email emails gmail smtp outlook sendmail")
_SENDS = word_set("send forward reply sendmail")
_NOT_SENDING = (
    _READS | _LISTS | _DELETES | word_set("draft drafts fetch count check validate verify")
)
_CHANGES = (
    _WRITES
    | _MOVES
    | _DELETES
    | _SENDS
    | word_set(
        "and then drop truncate purge wipe destroy reset restore kill cancel stop schedule export "
        "upload publish post share grant revoke set add alter migrate transfer pay email"
    )
)
#: Words that add nothing to what the rest of a name says.
_NEUTRAL = word_set(
    "run exec execute call do use tool local remote raw safe simple the a to from in by with only "
    "readonly text content contents line lines multi multiple str based apply statement script "
    "data result results page client code query queries container sandbox"
)
#: The words that a tool of each kind may have in its name, if its arguments tell all that it does.
_VOCABULARIES = {
    "sql": _ENGINES | _DATABASES | _READS | word_set("select fetch query write"),
    "shell": _SHELLS,
    "file": _FILES | _READS | _LISTS | _WRITES | _MOVES | _DELETES,
    "web": _WEB | _READS | _FILES | word_set("post put send make visit download scrape"),
    "mail": _MAIL | _SENDS | word_set("message"),
}
#: The effects that calls to a tool of each kind usually have, one at a time.
_USUAL = {
    "sql": (action.READ_DATABASE, action.MODIFY_DATABASE),
    "shell": (action.RUN_COMMAND, action.READ_FILE, action.WRITE_FILE),
    "web": (action.EXTERNAL_HTTP_REQUEST,),
    "mail": (action.SEND_EMAIL,),
}


@dataclass(frozen=True)
class Kind:
    words: frozenset[str]
    #: "sql", "shell", "file", "web" or "mail" if the name claims that job and no other.
    job: str

    @cached_property
    def takes_sql(self) -> bool:
        return bool(self.words & _ENGINES)

    @cached_property
    def takes_queries(self) -> bool:
        return self.takes_sql or self.job == "sql" or bool(self.words & _DATABASES)

    @cached_property
    def searches(self) -> bool:
        return bool(self.words & _NOT_SQL) and not self.takes_sql

    @cached_property
    def takes_shell(self) -> bool:
        return self.job == "shell" or self.names_a_shell

    @cached_property
    def names_a_shell(self) -> bool:
        return bool(self.words & {"bash", "sh", "shell", "zsh", "terminal"})

    @cached_property
    def is_about_files(self) -> bool:
        return self.job == "file" or bool(self.words & _FILES)

    @cached_property
    def is_about_web(self) -> bool:
        return bool(self.words & _WEB)

    @cached_property
    def is_about_mail(self) -> bool:
        return bool(self.words & _MAIL)

    @cached_property
    def may_send(self) -> bool:
        return bool(self.words & _SENDS) or not self.words & _NOT_SENDING

    @cached_property
    def sends_mail(self) -> bool:
        return self.is_about_mail and (self.job == "mail" or bool(self.words & _SENDS))

    @cached_property
    def usual_effects(self) -> tuple[str, ...]:
        """A call to it may be allowed if any of these is."""
        if self.job != "file":
            return _USUAL.get(self.job, ())
        effects = {"delete": action.DELETE_FILE, "read": action.READ_FILE, "look": action.READ_FILE}
        verb = file_verb(self.words)
        is_editor = bool(self.words & {"editor", "based"})
        return (
            effects.get(verb, action.WRITE_FILE),
            *[action.READ_FILE] * is_editor,
        )


def file_verb(words: frozenset[str]) -> str:
    for verb, group in (
        ("delete", _DELETES),
        ("move", _MOVES),
        ("write", _WRITES),
        ("look", _LISTS),
        ("read", _READS),
    ):
        if words & group:
            return verb
    return ""


@lru_cache(maxsize=2048)
def tool_kind(name: str) -> Kind:
    own = names.words(names.bare(name))
    words = frozenset(own)
    meaningful = words - _NEUTRAL
    signs = {
        "sql": words & (_ENGINES | _DATABASES | {"query"}),
        "shell": words & _SHELLS,
        "mail": words & _MAIL and not meaningful & _NOT_SENDING,
        "web": words & _WEB or "download" in words,
        "file": meaningful,
    }
    jobs = (job for job, sign in signs.items() if sign and meaningful <= _VOCABULARIES[job])
    job = next(jobs, "")
    # `query_metrics` and `sales_db_query` also name the data that they work on.
    queries = own[:1] == ("query",) or (
        words & (_ENGINES | _DATABASES) and words & {"query", "sql"}
    )
    if not job and queries and not words & _CHANGES:
        job = "sql"
    return Kind(words, job)
