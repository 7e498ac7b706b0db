"""`zt intent suggest`."""

from argparse import Namespace
from itertools import islice

import yaml

from zt import suggest as drafting
from zt.cli import output
from zt.cli.records import every, open_records
from zt.errors import NotFound
from zt.text.visible import visible


def suggest(args: Namespace) -> None:
    records = open_records()
    runs = every("runs", records.runs, agent_id=args.agent)
    checked = list(islice((r for r in runs if r["steps"] and r["mode"] != "disabled"), args.runs))
    if not checked:
        raise NotFound(
            f"agent {args.agent} has no monitored steps yet. Run it in shadow mode first."
        )
    draft = drafting.suggest(list(every("events", records.events, r["run_id"])) for r in checked)
    if args.json:
        output.print_json(draft.intent)
        return
    comments = [
        f"A draft from {output.count(len(checked), 'run')}. Read it, then use it as --file."
    ]
    comments += [f"{name}: {output.count(n, 'call')}" for name, n in draft.used.most_common()]
    comments += [
        f"{name}: left out, since no call of it was let through" for name in draft.left_out
    ]
    for comment in comments:
        print(f"# {visible(output.one_line(comment, 200))}")
    text = yaml.safe_dump(draft.intent, sort_keys=False, allow_unicode=True)
    # YAML's own escapes keep a hidden character both visible and the same when it is read back.
    print(text if visible(text) == text else yaml.safe_dump(draft.intent, sort_keys=False), end="")
