"""`zt notify test`."""

import asyncio
import os
from argparse import Namespace

from zt.cli import output
from zt.errors import BadInput
from zt.notify import slack, webhook
from zt.notify.endpoints import Endpoints
from zt.notify.posting import Undelivered
from zt.policy import load_policy


def test(args: Namespace) -> int:
    endpoints = Endpoints.of(load_policy(args.config, os.environ), os.environ)
    known = sorted({*endpoints.ready, *endpoints.unready})
    if args.channel and args.channel not in known:
        raise BadInput(f"there is no channel {args.channel}; use {', '.join(known)}")
    if not (names := [args.channel] if args.channel else endpoints.in_use):
        raise BadInput(
            "the policy names no channel. Set notify_channel, or try `zt notify test slack`."
        )
    console, status = output.console(), 0
    for name in names:
        try:
            _send(endpoints, name)
        except Undelivered as error:
            line, status = output.text(f"{name}: failed: {error}", "red"), 1
        else:
            warning = endpoints.warning(name)
            line = output.text(f"{name}: sent" + (f", but {warning}" if warning else ""))
        console.print(line, soft_wrap=True)
    return status


def _send(endpoints: Endpoints, name: str) -> None:
    if not (endpoint := endpoints.ready.get(name)):
        raise Undelivered(endpoints.unready[name])
    asyncio.run((slack if endpoint.channel.type == "slack" else webhook).send_test(endpoint))
