"""`zt serve`."""

import ctypes
import gc
import logging
import os
import platform
import sys
from argparse import Namespace
from contextlib import ExitStack

from zt.errors import BadInput
from zt.home import Home
from zt.policy import load_policy
from zt.runtime.telemetry import log, log_to_stderr

_M_ARENA_MAX = -8
_MOST_WORKERS = 256


def serve(args: Namespace) -> None:
    if not 1 <= args.workers <= _MOST_WORKERS:
        raise BadInput(f"--workers: give a number from 1 to {_MOST_WORKERS}, at most one a core")
    if args.workers > 1 and not hasattr(os, "fork"):
        raise BadInput(
            "--workers: this platform cannot fork. Start a server for each core, each with its "
            "own --port, behind a load balancer."
        )
    home = Home.from_environment(os.environ)
    policy = load_policy(args.config, os.environ)
    policy = policy.with_judge() if args.judge else policy
    log_to_stderr(logging.INFO)
    tune_the_interpreter()
    from zt.cli.judging import check_judge
    from zt.server.service import Service, Setup, run_workers

    check_judge(policy, say=lambda reason: log("judge_check_failed", logging.ERROR, reason=reason))
    with ExitStack() as stack:

        def announce(url: str) -> None:
            # What start-up loaded lives for good, so no collection need walk it.
            gc.collect()
            gc.freeze()
            home.url_file.write_text(url)
            stack.callback(home.url_file.unlink, missing_ok=True)
            log("ready", url=url)
            print(f"zt is listening on {url}. `zt console` prints a link to sign in.", flush=True)

        setup = Setup(home, policy, os.environ, args.host, args.port, record=args.record)
        if args.workers > 1:
            run_workers(setup, args.workers, announce)
        else:
            Service(setup).run(announce)


def tune_the_interpreter() -> None:
    # Only one thread runs Python at a time, so a heap for each would just strand freed memory.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # A step waits this long for its turn each time that a thread is busy with a large input.
    sys.setswitchinterval(0.0005)
