"""`zt run`."""

import logging
import os
import shutil
import signal
import subprocess
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from zt.cli import output
from zt.cli.agents import TOKEN_VARIABLES, Launch, coding_agent, launch
from zt.cli.asking import POLL_S, HoldAsker
from zt.cli.gemini_home import borrowed_home
from zt.cli.intents import intent_from, seal
from zt.cli.judging import check_judge
from zt.cli.recording import appending_to
from zt.cli.remote import Remote
from zt.errors import BadInput, ZtError
from zt.home import Home, new_token
from zt.intent import Intent
from zt.policy import Policy, load_policy
from zt.runtime.telemetry import log_to_stderr
from zt.text import amounts

STOPPED = 3
_STOPS_SHOWN = 3


def run(args: Namespace) -> int:
    intent = intent_from(args)
    if not shutil.which(args.command[0]):
        raise BadInput(f"cannot find the command {args.command[0]}")
    if taken := set(args.pass_env).intersection(TOKEN_VARIABLES):
        raise BadInput(f"--pass-env: {min(taken)} holds the run token, so it cannot be passed")
    with ExitStack() as stack:
        environment = dict(os.environ)
        if coding_agent(args.command)[0] == "gemini":
            environment |= stack.enter_context(borrowed_home(environment))
        policy, token, asker = stack.enter_context(open_run(intent, args, all_proxied=True))
        remote = asker.remote
        agent = launch(args.command, environment, policy, remote.url, token, args.pass_env)
        if agent.withheld:
            _warn(f"withheld from the agent: {', '.join(agent.withheld)}. --pass-env passes one")
        state, status = supervise(agent, asker)
        _summarise(asker.console, remote, intent.run_id, state)
    return status if state == "ended" else STOPPED


@contextmanager
def open_run(
    intent: Intent, args: Namespace, *, all_proxied: bool
) -> Iterator[tuple[Policy, str, HoldAsker]]:
    """Seal the intent, at ZT_URL or on a server that lasts for the block. Gives the run token."""
    private = not os.environ.get("ZT_URL")
    if args.config and not private:
        raise BadInput("--config would be ignored: the server at ZT_URL has its own policy")
    if args.record and not private:
        raise BadInput(
            "--record would be ignored: the server at ZT_URL does the recording. "
            "Start it with `zt serve --record FOLDER`"
        )
    policy = load_policy(args.config, os.environ)
    with ExitStack() as stack:
        if private:
            policy = policy.with_judge() if args.judge else policy
            check_judge(policy, [policy.for_agent(intent.agent_id)], all_proxied=all_proxied)
            folder = stack.enter_context(appending_to(args.record)) if args.record else None
            home = Home.from_environment(os.environ)
            remote = stack.enter_context(private_server(home, policy, os.environ, folder))
        else:
            remote = Remote.from_environment()
        token = seal(remote, intent, args)["run_token"]
        watched = _notifies(policy, intent) if private else not args.unattended
        asker = HoldAsker(remote, intent.run_id, watched=watched, unattended=args.unattended)
        yield policy, token, asker


def _notifies(policy: Policy, intent: Intent) -> bool:
    from zt.notify.endpoints import Endpoints

    if not (channel := policy.for_agent(intent.agent_id).notify_channel):
        return False
    endpoints = Endpoints.of(policy, os.environ)
    if warning := endpoints.warning(channel):
        _warn(f"channel {channel}: {warning}")
    return channel in endpoints.ready


def _warn(sentence: str) -> None:
    output.console(stderr=True).print(output.text(f"zt: {sentence}."))


@contextmanager
def private_server(
    home: Home, policy: Policy, environment: Mapping[str, str], record: Path | None = None
) -> Iterator[Remote]:
    from zt.server.service import Setup, in_background

    log_to_stderr(logging.ERROR)
    token = new_token("op")
    with in_background(Setup(home, policy, environment, private_token=token, record=record)) as url:
        yield Remote(url, token)


def supervise(agent: Launch, asker: HoldAsker) -> tuple[str, int]:
    """Run the agent to its end, then end the run. Gives the run's state and the exit status."""
    status = 1
    try:
        status = _wait(agent, asker)
    finally:
        ending = {"exit": "error" if status else "ok"}
        ended = asker.remote.post("runs", asker.run_id, "end", body=ending)
    return ended["state"], status


def _wait(agent: Launch, asker: HoldAsker) -> int:
    try:
        child = subprocess.Popen(agent.command, env=agent.environment)
    except OSError as error:
        raise BadInput(f"cannot run {agent.command[0]}: {error.strerror}") from None

    def forward(number: int, _: object) -> None:
        # The terminal has already sent Ctrl-C to the agent, which decides what that means.
        if number != signal.SIGINT or not os.isatty(0):
            child.send_signal(number)

    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = {number: signal.signal(number, forward) for number in numbers}
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                status = child.wait(POLL_S)
                return status if status >= 0 else 128 - status
            asker.look(lambda: child.poll() is None)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _summarise(console: Console, remote: Remote, run_id: str, state: str) -> None:
    headline = Text.assemble(f"\nzt: run {run_id} ", output.status(state))
    try:
        run = remote.get("runs", run_id)
        stops = remote.get("runs", run_id, "evidence")["evidence"]
        first_events = remote.get("runs", run_id, "events", limit=3)["events"]
    except ZtError:  # A launcher's token reads nothing.
        console.print(headline)
        return
    stopped = "would have been stopped" if run["mode"] == "shadow" else "stopped"
    figures = (
        f"{amounts.count(run['steps'], 'step')}, {run['flagged']} flagged, {run['stops']} {stopped}"
    )
    if refused := sum(stop["refused"] for stop in stops):
        figures += f", {refused} of them refused"
    console.print(headline.append(f": {figures}. `zt audit {run_id}` shows its log."))
    # Holds were shown as they came.
    for stop in [stop for stop in stops if not stop["hold_id"]][-_STOPS_SHOWN:]:
        if stop["refused"] or stop["verdict"] == "halt":
            console.print(Text(f"\nStep {stop['step']}", "bold"), output.explanation(stop))
    if not run["steps"]:
        console.print(
            "No reply went through zt. Does the agent read OPENAI_BASE_URL, ANTHROPIC_BASE_URL or "
            "GOOGLE_GEMINI_BASE_URL?"
        )
    for event in first_events:
        if event.get("unallowed_tools"):
            console.print(output.line_to_add(event["unallowed_tools"]))
        for slip in event.get("slips", ()):
            console.print(output.text(slip, "yellow"))
