"""`zt intent suggest`."""

import sys
from argparse import Namespace
from itertools import islice

import yaml

from zt import suggest as drafting
from zt.cli import output
from zt.cli.records import Records, every, open_records
from zt.errors import NotFound
from zt.jsontext import Json
from zt.text import amounts
from zt.text.visible import visible


def suggest(args: Namespace) -> None:
    records = open_records()
    runs = every(records, "runs", agent_id=args.agent)
    checked = list(islice((r for r in runs if r["steps"] and r["mode"] != "disabled"), args.runs))
    if not checked:
        raise NotFound(
            f"agent {args.agent} has no monitored steps yet. Run it in shadow mode first."
        )
    draft = drafting.suggest(_past_run(records, run) for run in checked)
    if args.json:
        output.print_json(draft.intent)
        return
    heading = f"A draft from {amounts.count(len(checked), 'run')}. Read it, then use it as --file."
    for comment in (heading, *draft.notes):
        print(f"# {visible(output.one_line(comment, 300))}")
    text = yaml.safe_dump(draft.intent, sort_keys=False, allow_unicode=True)
    # YAML's own escapes keep a character the same when it is read back, and a hidden one visible.
    legible = visible(text) == text and sys.stdout.encoding.lower() == "utf-8"
    print(text if legible else yaml.safe_dump(draft.intent, sort_keys=False), end="")


def _past_run(records: Records, run: Json) -> drafting.PastRun:
    stops = records.get("runs", run["run_id"], "evidence")["evidence"] if run["stops"] else ()
    return drafting.PastRun(list(every(records, "runs", run["run_id"], "events")), stops)
