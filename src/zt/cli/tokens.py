"""`zt token`: through the server at ZT_URL, or else on the local database."""

import os
from argparse import Namespace

from zt.cli import local, output
from zt.cli.records import open_records
from zt.cli.remote import Remote
from zt.store import tokens
from zt.store.tokens import TokenRole


def add(args: Namespace) -> None:
    if os.environ.get("ZT_URL"):
        made = Remote.from_environment().post("tokens", body={"name": args.name, "role": args.role})
    else:
        made = local.write(lambda tx: tokens.add(tx, args.name, TokenRole(args.role)))
    if args.json:
        output.print_json(made)
    else:
        print(f"The {args.role} token of {args.name}, shown only this once:\n\n  {made['token']}")


def listing(args: Namespace) -> None:
    found = open_records().tokens()
    if args.json:
        output.print_json(found)
    elif not found["tokens"]:
        print("No named tokens. Add one with `zt token add NAME --role operator`.")
    else:
        rows = ((t["name"], t["role"], t["created"], t["revoked"] or "") for t in found["tokens"])
        output.console().print(output.table(("Name", "Role", "Created", "Revoked"), rows))


def revoke(args: Namespace) -> None:
    if os.environ.get("ZT_URL"):
        revoked = Remote.from_environment().post("tokens", args.name, "revoke")
    else:
        revoked = local.write(lambda tx: tokens.revoke(tx, args.name))
    if args.json:
        output.print_json(revoked)
    else:
        print(f"Revoked the token of {revoked['name']}.")
