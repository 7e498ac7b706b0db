"""`zt init` and `zt config check`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from importlib.resources import files

from zt import jsontext
from zt.cli import output
from zt.errors import BadInput
from zt.notify.endpoints import Endpoints, url_from
from zt.policy import Policy, RunPolicy, load_policy
from zt.policy.file import DEFAULT_FILE, Section
from zt.rules.slips import near_effects


def init(args: Namespace) -> None:
    try:
        with args.file.open("xb") as file:
            file.write((files("zt.policy") / "template.yaml").read_bytes())
    except OSError as error:
        raise BadInput(f"cannot write {args.file}: {error.strerror}") from None
    print(f"Wrote {args.file}. Edit it, then run `zt config check`.")


def check(args: Namespace) -> None:
    from zt.server.providers import Providers

    path = args.file or args.config or DEFAULT_FILE
    policy = load_policy(path, os.environ)
    Providers(policy, os.environ)
    rows = []
    for place, section in policy.sections().items():
        block = policy.in_force(section)
        thresholds = "/".join(str(value) for _, value in block.thresholds)
        names = block.notify_channel or "—", ", ".join(block.provider) or "default"
        review = f"{block.review.threshold:g}–{block.review.block_threshold:g}, {block.review.mode}"
        stops = _undecided_hold(block), block.on_halt
        rows.append((place, block.status, thresholds, review, *stops, *names))
    console = output.console()
    headings = "For", "Mode", "Thresholds", "Review", "A hold", "On halt", "Channel", "Provider"
    console.print(output.table(headings, rows))
    if lists := [pair for each in policy.sections().items() for pair in _lists(*each)]:
        console.print("", output.fields(lists))
    console.print(output.text(f"\n{path} is valid."))
    for warning in _warnings(policy):
        console.print(output.text(f"Warning: {warning}.", "yellow"), soft_wrap=True)


def _undecided_hold(block: RunPolicy) -> str:
    if block.refuse_after_s is not None:
        return f"refuse in {block.refuse_after_s:g} s"
    seconds = block.auto_approve_timeout_s
    return f"approve in {seconds:g} s" if seconds else "waits"


def _lists(place: str, section: Section) -> Iterator[tuple[str, str]]:
    """What a section comes to, with all that it inherits."""
    block = section.intent_monitoring
    for key in ("blocked_actions", "held_actions", "escalation_triggers", "trusted_tools"):
        if entries := getattr(block, key):
            yield f"{place} {key}", jsontext.readable(entries)
    if block.trust_user_messages is not True:
        yield f"{place} trust_user_messages", str(block.trust_user_messages).lower()


def _warnings(policy: Policy) -> Iterator[str]:
    """Not errors: a server starts in spite of these, and may be given its variables elsewhere."""
    for place, section in policy.sections().items():
        block = policy.in_force(section)
        for field in ("blocked_actions", "held_actions"):
            for entry, effect in near_effects(getattr(block, field), block):
                yield f"{place}: {entry!r} in {field} may be a slip for {effect!r}"
        if any(not entry.strip("*? _-") for entry in block.trusted_tools):
            yield f"{place}: trusted_tools covers every tool, so planted values are trusted too"
    endpoints = Endpoints.of(policy, os.environ)
    for name in endpoints.in_use:
        if warning := endpoints.warning(name):
            yield f"channel {name}: {warning}"
    if variable := policy.server.checkpoints.webhook_url_env:
        try:
            url_from(variable, os.environ)
        except BadInput as error:
            yield f"server.checkpoints: {error}, so no checkpoint can be sent"
