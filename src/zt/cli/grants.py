"""`zt grants` and `zt grants revoke`."""

from argparse import Namespace

from zt.cli import output
from zt.cli.records import open_records
from zt.cli.remote import Remote
from zt.notify.headlines import covered


def listing(args: Namespace) -> None:
    found = open_records().grants(agent_id=args.agent, run_id=args.run)
    if args.json:
        output.print_json(found)
    elif not found["grants"]:
        print("No grant is in force. `zt approve ID --remember run` makes one.")
    else:
        rows = (
            (
                grant["grant_id"],
                output.one_line(f"{grant['remember']} {grant[grant['remember'] + '_id']}", 40),
                grant["operator"],
                grant["expires"][:10] if grant["remember"] == "agent" else "with the run",
                covered(grant),
            )
            for grant in found["grants"]
        )
        output.console().print(output.table(("Grant", "For", "By", "Ends", "Covers"), rows))


def revoke(args: Namespace) -> None:
    revoked = Remote.from_environment().post("grants", args.grant, "revoke")
    if args.json:
        output.print_json(revoked)
    else:
        print(f"Revoked {args.grant}. The calls that it covered will be held again.")
