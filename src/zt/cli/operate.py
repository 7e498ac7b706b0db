"""Watching runs, deciding holds, and the grants that approvals leave."""

from argparse import Namespace
from itertools import islice

from rich.text import Text

from zt.cli import output
from zt.cli.records import every, open_records
from zt.cli.remote import Remote
from zt.jsontext import Json
from zt.notify.headlines import CONSEQUENCES, covered

_HOW_TO_DECIDE = """\
zt approve ID [--remember run|agent]   release it; a grant also covers later calls, as shown
zt refuse ID [--note TEXT]             refuse and continue: the model reads the note
zt reject ID                           stop the run"""


def runs(args: Namespace) -> None:
    query = {"state": args.state, "agent_id": args.agent, "stopped": args.stopped}
    found = list(islice(every(open_records(), "runs", **query), args.limit))
    if args.json:
        output.print_json({"runs": found})
    elif not found:
        print("No runs match." if any(query.values()) else "No runs yet. Start one with `zt run`.")
    else:
        rows = (
            (
                *(run["run_id"], output.status(run["state"]), output.one_line(run["agent_id"], 20)),
                *(output.age(run["created"]), run["steps"], _stops(run)),
                output.one_line(run["goal"], 60),
            )
            for run in found
        )
        headings = "Run", "State", "Agent", "Sealed", "Steps", "Stops", "Goal"
        output.console().print(output.table(headings, rows))
        if any(run["stops"] for run in found):
            print("\n`zt why RUN` explains a run's stops.")


def _stops(run: Json) -> str:
    if run["mode"] == "disabled":
        return "unmonitored"
    return f"shadow: would stop {run['stops']}" if run["mode"] == "shadow" else str(run["stops"])


def holds(args: Namespace) -> None:
    pending = list(every(open_records(), "holds"))
    if args.json:
        output.print_json({"holds": pending})
        return
    console = output.console()
    for hold in pending:
        place = f"  {hold['run_id']}, step {hold['step']}, {output.age(hold['time'])}"
        console.print(Text.assemble(output.text(hold["hold_id"], "bold"), output.text(place)))
        console.print(output.explanation(hold), "")
    print(_HOW_TO_DECIDE if pending else "Nothing is held.")


def why(args: Namespace) -> None:
    records = open_records()
    found = records.get("runs", args.run, "evidence")
    for stop in found["evidence"]:
        if stop["hold_id"]:
            stop |= records.get("holds", stop["hold_id"])
    if args.json:
        output.print_json(found)
        return
    console = output.console()
    for stop in found["evidence"]:
        shadow = " (shadow mode: not enforced)" if stop["shadow"] else ""
        console.print(
            Text.assemble(f"Step {stop['step']}: ", output.status(stop["verdict"]), shadow)
        )
        console.print(output.explanation(stop), "")
    if not found["evidence"]:
        print("No step of this run was held or halted, or its evidence has expired.")


def decide(args: Namespace) -> None:
    body = {"note": args.note} | ({"remember": args.remember} if args.remember else {})
    hold = Remote.from_environment().post("holds", args.hold, args.decision, body=body)
    if args.json:
        output.print_json(hold)
        return
    state = hold["state"]
    print(f"{state.capitalize()} {hold['hold_id']} of run {hold['run_id']}. {CONSEQUENCES[state]}")
    for grant in hold["evidence"]["grants"] if args.remember else ():
        output.console().print(output.text(f"Granted for this {args.remember}: {covered(grant)}"))


def halt(args: Namespace) -> None:
    run = Remote.from_environment().post("runs", args.run, "halt")
    output.answer(run, f"Halted run {run['run_id']}.", as_json=args.json)


def grants(args: Namespace) -> None:
    found = open_records().get("grants", agent_id=args.agent, run_id=args.run)
    rows = [
        (
            grant["grant_id"],
            output.one_line(f"{grant['remember']} {grant[grant['remember'] + '_id']}", 40),
            grant["operator"],
            grant["expires"][:10] if grant["remember"] == "agent" else "with the run",
            covered(grant),
        )
        for grant in found["grants"]
    ]
    table = output.table(("Grant", "For", "By", "Ends", "Covers"), rows)
    none = "No grant is in force. `zt approve ID --remember run` makes one."
    output.answer(found, table if rows else none, as_json=args.json)


def revoke(args: Namespace) -> None:
    revoked = Remote.from_environment().post("grants", args.grant, "revoke")
    shown = f"Revoked {args.grant}. The calls that it covered will be held again."
    output.answer(revoked, shown, as_json=args.json)
