"""`zt audit`, `zt verify` and `zt checkpoint`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile

from zt import jsontext
from zt.audit.checkpoint import Checkpoint
from zt.audit.export import read_export
from zt.audit.keys import PublicKey
from zt.audit.summary import details
from zt.audit.verify import Verifier
from zt.cli import output
from zt.cli.records import Records, every, open_records
from zt.errors import BadInput
from zt.home import Home
from zt.jsontext import Json
from zt.text import amounts
from zt.text.visible import visible
from zt.textfiles import decode, read_text, reading
from zt.validation import validate

#: A table has to be in memory whole, so later events are printed as plain lines.
_TABLE_ROWS = 1_000


def audit(args: Namespace) -> None:
    records = open_records()
    if args.export == Path("-"):
        sys.stdout.buffer.writelines(records.export(args.run))
    elif args.export:
        _save(records.export(args.run), args.export)
        print(f"Wrote {args.export}. Check it with `zt verify {args.export}`.")
    elif args.json:
        # A piece at a time, since a run may have millions.
        for place, event in enumerate(every(records, "runs", args.run, "events")):
            print("," if place else '{"events":[', jsontext.dumps(event), sep="", end="")
        print("]}")
    else:
        print_audit(records, args.run)


def _save(pieces: Iterator[bytes], path: Path) -> None:
    """The file is left as it was unless the whole export has come."""
    try:
        with TemporaryFile() as whole:
            whole.writelines(pieces)
            whole.seek(0)
            with path.open("wb") as file:
                copyfileobj(whole, file)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def print_audit(records: Records, name: str) -> None:
    run = records.get("runs", name)
    unread = every(records, "runs", run["run_id"], "events")
    events = list(islice(unread, _TABLE_ROWS))
    console = output.console()
    console.print(output.text(f"Run ID: {run['run_id']} ({run['state']})"))
    console.print(output.text(f"Intent: {run['intent_hash']} (SEALED)\n"), soft_wrap=True)
    rows = (
        (seq, kind, score, output.status(verdict), rest)
        for seq, kind, score, verdict, rest in map(_row, events)
    )
    console.print(output.table(("Event", "Type", "Score", "Verdict", "Details"), rows))
    for event in unread:
        print(visible("{:<6} {:<19} {:<6} {:<18} {}".format(*_row(event))).rstrip())
    if tools := next((e["unallowed_tools"] for e in events if "unallowed_tools" in e), None):
        console.print("", output.line_to_add(tools), sep="\n")
    for slip in next((e["slips"] for e in events if "slips" in e), ()):
        console.print(output.text(slip, "yellow"))


def _row(event: Json) -> tuple[int, str, object, str, str]:
    figures = event.get("score", "—"), event.get("verdict", "—")
    return event["seq"], event["type"], *figures, details(event)


def verify(args: Namespace) -> None:
    home = Home.from_environment(os.environ)
    if not args.key and not home.key_file.exists():
        raise BadInput("give --key the server's public key, saved from its GET /api/key")
    key = _read_key(args.key) if args.key else home.key().public
    kept = args.checkpoint and validate(
        Checkpoint, _read_json(args.checkpoint), str(args.checkpoint)
    )
    if args.export:
        exported = read_export(_lines(args.export), str(args.export))
        Verifier(key, kept).run(exported)
        heads, unchecked = [exported.head], False
    else:
        from zt.cli.local import LocalRecords
        from zt.store import digests
        from zt.store.proofs import verify_all

        records = LocalRecords()
        heads = records.read(verify_all, key, kept)
        unchecked = records.read(digests.key_of) is None
    events = sum(head.seq + 1 for head in heads)
    if args.json:
        counts = {"runs": len(heads), "events": events, "checkpoint": kept and kept.number}
        output.print_json(counts | {"unchecked": ["evidence", "notes", "grants"] * unchecked})
    else:
        against = f", against checkpoint {kept.number} of {kept.time}" if kept else ""
        runs = amounts.count(len(heads), "run")
        print(f"Verified {amounts.count(events, 'event')} in {runs}{against}.")
        if unchecked:
            print(
                "Not checked: the text of evidence, notes and grants. Their digests are keyed, "
                "and the database's signing key is not in ZT_HOME."
            )


def checkpoint(args: Namespace) -> None:
    output.print_json(open_records().post("checkpoints"))


def _lines(path: Path) -> Iterator[str]:
    with reading(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            yield decode(line, f"{path} line {number}" if number > 1 else str(path))


def _read_key(path: Path) -> PublicKey:
    """PEM, or the answer of GET /api/key."""
    text = read_text(path)
    pem = _read_json(path).get("public_key") if text.lstrip().startswith("{") else text
    return PublicKey.from_pem(str(pem), str(path))


def _read_json(path: Path) -> Json:
    try:
        return dict(jsontext.loads(read_text(path), pairs=jsontext.unique_keys))
    except (ValueError, TypeError):
        raise BadInput(f"{path} should hold one JSON object, as zt printed it") from None
