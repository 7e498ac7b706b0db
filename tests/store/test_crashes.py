import asyncio
import os
from contextlib import closing

import pytest
from support.crashes import Crashes
from support.simulation import FAULTS, World
from support.workers import Workers

from zt.home import Home
from zt.store.opening import open_database

FAULTS_WANTED = int(os.environ.get("FAULTS", 150))
KILLS = int(os.environ.get("KILLS", 5))


@pytest.mark.timeout(120 + 10 * KILLS)
def test_a_server_killed_under_load_keeps_its_promises(tmp_path, provider, new_database):
    with Workers(tmp_path, provider.url, env=new_database()) as server:
        (crashes := Crashes(server, provider, seed=0)).run(KILLS)
    print(f"\n{KILLS} kills: {dict(crashes.counts)}")
    in_play = "requests broken off", "call_refused", "steps by a grant", "holds at the limit"
    assert all(crashes.counts[kind] for kind in in_play)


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
