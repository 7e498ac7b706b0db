"""The words that begin each kind of SQL statement."""

from zt.text.names import word_set

SCHEMA = word_set("create alter drop rename grant revoke deny comment undrop")
WRITE = word_set(
    """insert update delete merge replace upsert truncate call exec execute do load vacuum reindex
    refresh cluster optimize repair lock kill shutdown restore backup import flush reset purge
    attach detach prepare notify unload export put install"""
)
QUERY = word_set("select with values table from (")
_HARMLESS = word_set("show use begin start commit rollback end savepoint release analyze")
EXPLAIN = frozenset(("explain", "describe", "desc"))
_OTHER = frozenset(("copy", "pragma", "set", "declare"))
STARTS = SCHEMA | WRITE | QUERY | _HARMLESS | EXPLAIN | _OTHER
