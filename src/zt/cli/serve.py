"""`zt serve`."""

import logging
import os
from argparse import Namespace
from contextlib import ExitStack

from zt.home import Home
from zt.monitor.telemetry import log, log_to_stderr
from zt.policy import load_policy
from zt.server.service import Service, Setup


def serve(args: Namespace) -> None:
    home = Home.from_environment(os.environ)
    policy = load_policy(args.config, os.environ)
    log_to_stderr(logging.INFO)
    with ExitStack() as stack:

        def announce(url: str) -> None:
            home.url_file.write_text(url)
            stack.callback(home.url_file.unlink, missing_ok=True)
            log("ready", url=url)
            print(f"zt is listening on {url}. `zt console` prints a link to sign in.", flush=True)

        Service(Setup(home, policy, os.environ, args.host, args.port)).run(announce)
