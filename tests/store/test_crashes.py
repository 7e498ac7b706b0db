import asyncio
import os
from contextlib import closing

import pytest
from support.crashes import crash_repeatedly
from support.simulation import FAULTS, World

from zt.home import Home
from zt.store.opening import open_database

FAULTS_WANTED = int(os.environ.get("FAULTS", 150))
KILLS = int(os.environ.get("KILLS", 5))


@pytest.mark.timeout(120 + 10 * KILLS)
def test_a_server_killed_under_load_loses_nothing_that_it_promised(start_server, provider):
    counts = crash_repeatedly(start_server(), provider, KILLS, seed=0)
    print(f"\n{KILLS} kills: {counts}")
    assert counts["replies"] > counts["holds"] > 0


@pytest.mark.timeout(120 + FAULTS_WANTED // 10)
def test_a_fault_at_any_write_loses_and_releases_nothing(tmp_path, new_database):
    async def simulate():
        while world.faults.total() < FAULTS_WANTED:
            await world.one_run()
        await world.verify()

    with closing(open_database(Home(tmp_path, new_database().get("ZT_DATABASE_URL", "")))) as store:
        world = World(store, seed=0)
        asyncio.run(simulate())
    print(f"\n{world.faults.total()} faults: {dict(world.events)}")
    assert len(world.faults) == len(FAULTS)
    assert all(world.events[kind] for kind in ("call_refused", "grant_made", "hold_delivered"))
