"""`zt token`."""

from argparse import Namespace

from zt.cli import output
from zt.cli.intents import intent_from, overrides_from
from zt.cli.records import open_records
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
    fields = intent and intent.model_dump(mode="json", exclude_unset=True)
    body = {"name": args.name, "role": args.role} | ({"intent": fields} if fields else {})
    made = open_records().post("tokens", body=body, **overrides.as_query())
    shown = f"The {args.role} token of {args.name}, shown only this once:\n\n  {made['token']}"
    output.answer(made, shown, as_json=args.json)


def listing(args: Namespace) -> None:
    found = open_records().get("tokens")
    rows = [(t["name"], t["role"], t["created"], t["revoked"] or "") for t in found["tokens"]]
    table = output.table(("Name", "Role", "Created", "Revoked"), rows)
    none = "No named tokens. Add one with `zt token add NAME --role operator`."
    output.answer(found, table if rows else none, as_json=args.json)


def revoke(args: Namespace) -> None:
    revoked = open_records().post("tokens", args.name, "revoke")
    output.answer(revoked, f"Revoked the token of {revoked['name']}.", as_json=args.json)
