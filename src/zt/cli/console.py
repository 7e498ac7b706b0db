"""`zt console`."""

import sys
from argparse import Namespace

from zt.cli.remote import Remote


def link(args: Namespace) -> None:
    """Only the link goes to standard output, so that it can be handed to a browser."""
    print(Remote.from_environment().post("sign-in-links")["url"], flush=True)
    print("It signs one browser in, once, within 15 minutes.", file=sys.stderr)
