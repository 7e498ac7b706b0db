"""All that reads the stored runs, on a small database and a large one."""

import httpx
from rig.stacks import KEY

from timing import stored
from timing.bench import serving, table, typical
from zt.home import Home

PAGES = {
    "Inbox": "/",
    "A hold": "/holds/hold_long_3",
    "Runs": "/runs",
    "Runs, filtered": "/runs?agent_id=billing&state=ended&stopped=true&since=2020-01-01",
    "A search that finds nothing": "/runs?search=nothing+anywhere",
    "A run of 500 events": "/runs/middling",
    "The long run": "/runs/long",
    "Overview, 7 days": "/overview",
    "Overview, 30 days": "/overview?span=month",
    "Grants": "/grants",
    "Declare": "/declare",
}
COMMANDS = (
    "runs",
    "holds",
    "grants",
    "why long",
    "intent show long",
    "intent suggest --agent billing",
    "audit long",
    "audit long --export long.jsonl",
    "verify long.jsonl",
    "verify",
    "checkpoint",
)


def _times(bench):
    with httpx.Client(base_url=bench.url, trust_env=False, timeout=60) as browser:
        base = browser.post("/sign-in", data={"token": KEY}).headers["location"][:-1]

        def load(place):
            took, page = bench.clock.time(browser.get, base + place)
            page.raise_for_status()
            return took

        assert "Record verified" in browser.get(f"{base}/runs/middling").text
        for label, place in PAGES.items():
            yield f"Console: {label.lower()}", typical(load, place)
    for words in COMMANDS:
        yield f"`zt {words}`", typical(bench.command, *words.split())
    yield "`zt runs`, with `ZT_URL`", typical(bench.command, "runs", ZT_URL=bench.url)


def records(bench, events):
    sizes, columns = (2_000, events), []
    for size in sizes:
        folder = bench.folder / f"stored-{size}"
        stored.fill(Home(folder / "home"), size)
        with serving(folder, bench.provider, bench.clock, bench.texts) as own:
            columns.append(dict(_times(own)))
    rows = ((label, *(column[label] for column in columns)) for label in columns[0])
    table(["By the events stored", *(f"{size:,}" for size in sizes)], rows)
