import os

import pytest
from support.crashes import crash_repeatedly

KILLS = int(os.environ.get("KILLS", 5))


@pytest.mark.timeout(120 + 10 * KILLS)
def test_a_server_killed_under_load_loses_nothing_that_it_promised(start_server, provider):
    counts = crash_repeatedly(start_server(), provider, KILLS, seed=0)
    print(f"\n{KILLS} kills: {counts}")
    assert counts["replies"] > counts["holds"] > 0
