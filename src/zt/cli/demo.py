"""`zt demo`: `zt run` on a bundled agent and a scripted model, in a home that is thrown away."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.text import Text

from zt.audit.export import read_export
from zt.audit.verify import Verifier
from zt.cli import output
from zt.cli.agents import launch
from zt.cli.asking import HoldAsker
from zt.cli.audit import print_audit
from zt.cli.remote import Remote
from zt.cli.run import private_server, supervise
from zt.demo.model import INTENT, scripted_model
from zt.home import Home
from zt.jsontext import Json
from zt.policy import Policy
from zt.text import amounts

_DAY_S = 86_400


class _DemoAsker(HoldAsker):
    def __init__(self, remote: Remote, run_id: str, *, in_console: bool) -> None:
        super().__init__(remote, run_id, watched=False)
        self.console = output.console()
        self._in_console = in_console

    def handle(self, hold: Json, alive: Callable[[], bool]) -> None:
        self.show(hold)
        if self._in_console:
            print(f"Decide in the console: {self.link(hold)}", flush=True)
        elif sys.stdin.isatty() and sys.stdout.isatty():
            self.ask(hold, alive)
        else:
            harmless = hold["evidence"]["calls"][0]["name"] == "fetch_page"
            decision = "approve" if harmless else "refuse"
            print(f"There is no terminal to ask at, so the demo {decision}s it.", flush=True)
            self.decide(hold, decision)


def demo(args: Namespace) -> None:
    console = output.console()
    console.print("The model's replies are scripted. Every verdict is computed.\n", style="bold")
    # The demo's agent does not retry, so its headers must wait however long a person takes.
    server = {"header_wait_s": _DAY_S}
    monitoring = {"intent_monitoring": {"on_halt": "refuse"}}
    policy = Policy.parse({"server": server, "policy": monitoring}, {})

    def on_refusal(told: str) -> None:
        _show_refusal(remote, run_id, told)

    with TemporaryDirectory() as folder, scripted_model(on_refusal) as model_url:
        home = Home(Path(folder))
        with private_server(home, policy, {"OPENAI_BASE_URL": model_url}) as remote:
            sealed = remote.post("intent", body=INTENT)
            run_id, intent = sealed["run_id"], sealed["intent"]
            lists = {"Allowed": "allowed_actions", "Blocked": "blocked_actions"}
            lists["Escalate"] = "escalation_triggers"
            pairs = [(label, ", ".join(intent[field])) for label, field in lists.items()]
            console.print(output.fields([("Goal", intent["goal"]), *pairs]))

            command = [sys.executable, "-m", "zt.demo.agent", intent["goal"]]
            agent = launch(command, os.environ, policy, remote.url, sealed["run_token"])
            supervise(agent, _DemoAsker(remote, run_id, in_console=args.console))
            _conclude(remote, run_id, home)
            if args.console and sys.stdin.isatty():
                with suppress(EOFError):
                    input("\nThe console stays up until you press Enter. ")


def _show_refusal(remote: Remote, run_id: str, told: str) -> None:
    console, stop = output.console(), remote.get("runs", run_id, "evidence")["evidence"][-1]
    console.print(Text.assemble(f"\nzt: step {stop['step']} is ", output.status("refused")))
    if not stop["hold_id"]:
        console.print(output.explanation(stop))
    console.print("\nThe agent never sees that reply. zt tells the model, and asks it again:")
    console.print(output.text(told, "italic"))


def _conclude(remote: Remote, run_id: str, home: Home) -> None:
    console = output.console()
    console.print()
    print_audit(remote, run_id)
    chain = read_export(b"".join(remote.export(run_id)).decode().split("\n"), "the demo's export")
    Verifier(home.key().public).run(chain)
    events = amounts.count(chain.head.seq + 1, "event")
    console.print(f"\nVerified {events}: the chain, its signed head and the seal.", style="green")
