"""`zt token`: through the server at ZT_URL, or else on the local database."""

import os
from argparse import Namespace

from zt.cli import output
from zt.cli.intents import intent_from, overrides_from
from zt.cli.records import open_records
from zt.cli.remote import Remote
from zt.errors import BadInput
from zt.intent import Intent
from zt.policy import Overrides


def add(args: Namespace) -> None:
    if args.role == "agent" and not (args.file or args.goal):
        raise BadInput('say what the key is for, with --intent FILE or --goal "…"')
    described = any(getattr(args, flag, None) for flag in ("file", "preset", *Intent.model_fields))
    if described and args.role != "agent":
        raise BadInput("only --role agent takes an intent")
    intent = intent_from(args) if described else None
    settings = dict(setting.partition("=")[::2] for setting in args.set)
    overrides = Overrides.from_query(overrides_from(args).as_query() | settings)
    if os.environ.get("ZT_URL"):
        fields = intent and intent.model_dump(mode="json", exclude_unset=True)
        body = {"name": args.name, "role": args.role} | ({"intent": fields} if fields else {})
        made = Remote.from_environment().post("tokens", body=body, **overrides.as_query())
    else:
        from zt.cli import local
        from zt.store import tokens

        role = tokens.TokenRole(args.role)
        made = local.write(lambda tx: tokens.add(tx, args.name, role, intent, overrides))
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
        from zt.cli import local
        from zt.store import tokens

        revoked = local.on_database(lambda db: tokens.revoke(db, args.name, tokens.ROOT))
    if args.json:
        output.print_json(revoked)
    else:
        print(f"Revoked the token of {revoked['name']}.")
