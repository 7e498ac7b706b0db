"""SQLite's brief writes are made on the event loop, which must never be kept waiting for long."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import event, insert, select
from support.chat import ALLOWED, ask, called
from support.server import Server, eventually, in_background

from zt.audit.keys import SigningKey
from zt.errors import Conflict
from zt.home import Home
from zt.store import schema
from zt.store.database import Database
from zt.store.engine import connect
from zt.store.prepared import Prepared

ADD = Prepared(insert(schema.probe))


@pytest.fixture
def engine(tmp_path):
    engine = connect(Home(tmp_path))
    schema.metadata.create_all(engine)
    engine.dispose()
    return engine


def adding(number):
    def work(tx):
        ADD.run(tx.sql, {"id": number, "filler": ""})
        if number == 2:
            raise Conflict("This one is refused.")
        return number

    return work


def test_a_write_that_fails_spoils_none_that_shared_its_commit(engine):
    async def together():
        writes = (database.write_brief(adding(number), "run") for number in (1, 2, 3))
        return await asyncio.gather(*writes, return_exceptions=True)

    with closing(Database(engine, SigningKey.generate())) as database:
        first, refused, third = asyncio.run(together())
    assert (first, type(refused), third) == (1, Conflict, 3)
    with engine.connect() as sql:
        assert list(sql.scalars(select(schema.probe.c.id))) == [1, 3]


def test_a_brief_write_does_not_overtake_an_earlier_one(engine):
    def counting(tx):
        return len(list(tx.sql.scalars(select(schema.probe.c.id))))

    async def in_order():
        writes = [database.write(adding(number), "run") for number in range(10, 30)]
        return await asyncio.gather(*writes, database.write_brief(counting, "run"))

    with closing(Database(engine, SigningKey.generate())) as database:
        assert asyncio.run(in_order())[-1] == 20


def test_the_wal_does_not_grow_under_brief_writes_alone(engine, tmp_path):
    def filling(number):
        return lambda tx: ADD.run(tx.sql, {"id": number, "filler": "x" * 30_000})

    async def thirty_megabytes():
        for number in range(1_000):
            await database.write_brief(filling(number), "run")

    with closing(Database(engine, SigningKey.generate())) as database:
        asyncio.run(thirty_megabytes())
        assert (tmp_path / "zt.db-wal").stat().st_size < 15_000_000


def test_other_work_goes_on_while_a_slow_disk_syncs(engine):
    turns, during_sync = [], []

    def sync_slowly(statement):
        if statement == "COMMIT":
            before = len(turns)
            time.sleep(0.2)
            during_sync.append(len(turns) - before)

    event.listen(
        engine, "connect", lambda connection, _: connection.set_trace_callback(sync_slowly)
    )

    async def other_work():
        while True:
            turns.append(await asyncio.sleep(0.001))

    async def two_writes():
        other = asyncio.create_task(other_work())
        for number in (10, 11):
            await database.write_brief(adding(number), "run")
        other.cancel()

    with closing(Database(engine, SigningKey.generate())) as database:
        asyncio.run(two_writes())
    assert len(during_sync) == 2
    assert during_sync[1] > 0


def test_a_step_waits_for_another_programs_lock_and_the_server_answers(tmp_path, provider):
    provider.respond = lambda request: ALLOWED
    with Server(tmp_path, provider.url) as server:
        run = server.declare()
        with closing(sqlite3.connect(server.home / "zt.db", 30)) as other:
            other.execute("BEGIN IMMEDIATE")
            step = in_background(ask, run)
            eventually(lambda: provider.requests)
            for _ in range(20):
                assert server.client().get("/healthz", timeout=5).status_code == 200
            assert not step.done()
        assert called(step.result(30)) == ["post_slack_message"]
        assert len(run.events("drift_check")) == 1
