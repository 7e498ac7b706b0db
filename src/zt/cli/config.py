"""`zt init` and `zt config check`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from importlib.resources import files

from zt.cli import output
from zt.errors import BadInput
from zt.notify.endpoints import Endpoints, url_from
from zt.policy import Policy, load_policy
from zt.policy.file import DEFAULT_FILE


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
        block = section.intent_monitoring
        thresholds = "/".join(str(value) for _, value in block.thresholds)
        names = block.notify_channel or "—", ", ".join(block.provider) or "default"
        rows.append((place, block.status, thresholds, *names))
    console = output.console()
    console.print(output.table(("For", "Mode", "Thresholds", "Channel", "Provider"), rows))
    console.print(output.text(f"\n{path} is valid."))
    for warning in _warnings(policy):
        console.print(output.text(f"Warning: {warning}.", "yellow"), soft_wrap=True)


def _warnings(policy: Policy) -> Iterator[str]:
    """Not errors: a server starts without these variables, and may be given them elsewhere."""
    endpoints = Endpoints.of(policy, os.environ)
    for name in endpoints.in_use:
        if warning := endpoints.warning(name):
            yield f"channel {name}: {warning}"
    if variable := policy.server.checkpoints.webhook_url_env:
        try:
            url_from(variable, os.environ)
        except BadInput as error:
            yield f"server.checkpoints: {error}, so no checkpoint can be sent"
