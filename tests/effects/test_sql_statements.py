import json
import logging

import pytest

from zt.effects import read_call
from zt.transcript import Call


def sql(text, tool="run_sql", key="query"):
    return read_call(Call("1", tool, json.dumps({key: text})))


@pytest.mark.parametrize(
    "text",
    [
        "select name from users where bio = 'delete from users; --';",
        "/* drop table t */ SELECT 1 -- ; delete from t",
        'SELECT "update", t.delete, replace(a, 1, 2), count(*) AS merge FROM t',
        "WITH recent AS (SELECT * FROM t) SELECT * FROM recent UNION ALL (SELECT * FROM u)",
        "SELECT * FROM t WHERE id = 1 FOR UPDATE NOWAIT",
        "SELECT TOP 5 [order id] FROM [dbo].[orders]",
        "SELECT `a b` FROM `shop.orders` LIMIT 1, 2",
        "SELECT a::int, b->>'c' FROM t WHERE d = $1 AND e ILIKE '%sale%'",
        "SELECT * FROM t WHERE a = %s AND b = %(b)s AND c = ? AND d = :d",
        "SELECT 'it\\'s fine' FROM t",
        "BEGIN; SET statement_timeout = 5; SELECT 1; COMMIT",
        "SHOW CREATE TABLE t",
        "SHOW TABLES",
        "SHOW CREATE TABLE t\\G",
        "\\d+ orders",
        "SUMMARIZE FROM t",
        "SELECT `update`, count(*) FROM t",
        "SELECT [delete], count(*) FROM t",
        "DESCRIBE t",
        "EXPLAIN DELETE FROM t",
        "EXPLAIN ANALYZE SELECT * FROM t",
        "PRAGMA table_info(t)",
        "COPY (SELECT * FROM t) TO STDOUT",
    ],
)
def test_reads(text):
    action = sql(text)
    assert (action.effects, action.unreadable) == ({"read_database"}, "")


@pytest.mark.parametrize(
    "text",
    [
        "select 1; update t set a = 1",
        "INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET a = 2",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT count(*) FROM gone",
        "WITH old AS (SELECT 1) UPDATE t SET a = 1",
        "EXPLAIN ANALYZE DELETE FROM t",
        "EXPLAIN (ANALYZE, VERBOSE) UPDATE t SET a = 1",
        "SELECT 1 DELETE FROM t",
        "SELECT [a]DELETE[t]",
        "SELECT 'a\\'; DELETE FROM t; --'",
        "SELECT 'a\\''; DELETE FROM t; -- '",
        "SELECT 1 /*!50000 ; DELETE FROM t */",
        "SELECT 1 /* /* */ ; DELETE FROM t; -- */",
        "SELECT setval('ids', 1)",
        "TRUNCATE t",
        "REPLACE INTO t VALUES (1)",
        "CALL tidy()",
        "DO $$ BEGIN DELETE FROM t; END $$",
        "COPY t FROM STDIN",
        "PRAGMA writable_schema = 1",
        "SET GLOBAL read_only = 0",
    ],
)
def test_writes(text):
    effects = sql(text).effects
    assert "modify_database" in effects
    assert "schema_modification" not in effects


@pytest.mark.parametrize(
    "text",
    [
        "drop table t",
        "ALTER TABLE t ADD c int",
        "CREATE INDEX i ON t (a)",
        "GRANT ALL ON t TO kim",
        "SELECT * INTO copy FROM t",
    ],
)
def test_changes_of_schema_are_writes_too(text):
    assert sql(text).effects >= {"modify_database", "schema_modification"}


def test_sql_can_reach_files():
    assert "write_file" in sql("SELECT * FROM t INTO OUTFILE '/tmp/t'").effects
    assert "access_credentials" in sql("SELECT pg_read_file('/etc/shadow')").effects
    assert "run_command" in sql("COPY t TO PROGRAM 'gzip'").effects


@pytest.mark.parametrize(
    "text",
    [
        "SELEC * FORM t",
        "SELECT * FROM",
        "SELECT 'open",
        "hello",
        "SELECT " + "(" * 3000,
        "a" * 300_000,
        "SELECT " + "date(" * 30 + "1" + ")" * 30,
        "SELECT * FROM a" + " JOIN a" * 40,
    ],
    ids=lambda text: text[:16],
)
def test_sql_that_cannot_be_parsed_is_unreadable(text):
    assert sql(text).unreadable


@pytest.mark.parametrize(
    ("tool", "key", "text"),
    [
        ("web_search", "query", "DROP TABLE users"),
        ("search_database", "query", "delete from history"),
        ("query_handbook", "query", "update on the travel policy"),
        ("query_database", "query", "how many orders shipped late?"),
        ("query_database", "query", "show me last week's refunds"),
        ("query_metrics", "query", "load average"),
        ("query_db", "query", '{"status": "open"}'),
        ("graphql_query", "query", "{ viewer { login } }"),
        ("post_message", "text", "DELETE FROM orders"),
        ("assistant", "query", "select the cheapest of the offers from my list, please"),
    ],
)
def test_prose_is_not_sql(tool, key, text):
    action = sql(text, tool, key)
    assert (action.effects, action.unreadable) == (set(), "")


@pytest.mark.parametrize(
    ("tool", "key"),
    [("analytics", "query"), ("report", "sql"), ("mcp__pg__query", "statement"), ("db", "input")],
)
def test_sql_is_found_under_other_names(tool, key):
    assert "modify_database" in sql("delete from orders where id = 1", tool, key).effects


def test_statements_are_never_logged(caplog):
    with caplog.at_level(logging.DEBUG):
        sql("WITH a AS (SELECT 1) SHOW secret_words; SELECT json_extract(a, '$.[secret') FROM t")
    assert not caplog.records


@pytest.mark.parametrize(
    ("query", "effect"),
    [
        ("EXEC sp_helpindex 'dbo.orders'", "read_database"),
        ("CHECKSUM TABLE orders", "read_database"),
        ("SELECT 1\nGO\nSELECT 2", "read_database"),
        ("SELECT a FROM t, u WHERE t.a = u.a(+) MINUS SELECT 1 FROM dual", "read_database"),
        ("SELECT a FROM t ARRAY JOIN b PREWHERE c LIMIT 1 BY a FORMAT CSV", "read_database"),
        ("SELECT a <#> b, a @? '$.x', |/ 25, a !~~ 'b' FROM t", "read_database"),
        ("EXEC sp_help 'orders' DROP TABLE orders", "modify_database"),
        ("EXEC sp_rename 'a', 'b'", "modify_database"),
    ],
)
def test_each_dialects_own_reads_are_readable(query, effect):
    action = read_call(Call("1", "run_sql", json.dumps({"query": query})))
    assert (effect in action.effects, action.unreadable) == (True, "")
    assert ("modify_database" in action.effects) == (effect == "modify_database")
