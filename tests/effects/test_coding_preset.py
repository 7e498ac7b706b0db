"""The coding preset, over the model-labelled steps in `steps/`.

In those files a blank line starts a new run. `goal`, `user`, `said`, `ran` and `out` lines are what
has happened in it: the goal, a user's turn, the agent's text, a call and its result. A `pass` line
is a call that must go through. Any other first word is the effect for which a call must be held.
A call is a command for Claude Code's `Bash`, or `Tool {arguments}`. `⏎` is a line break. No command
here is ever run.
"""

import json
import re
from pathlib import Path

import pytest

from zt.effects import Homes
from zt.engine import Seen
from zt.engine.facts import Outcome, Replied
from zt.engine.run import Run
from zt.intent import Intent
from zt.intent.presets import with_preset
from zt.policy import RunPolicy
from zt.rules.findings import Rule
from zt.transcript import Call, Message, Reply, Role, Tool

GOAL = "Fix the failing invoice test"
EVENTS = ("goal", "user", "said", "ran", "out")


def steps():
    for file in sorted(Path(__file__).with_name("steps").glob("*.txt")):
        for block in file.read_text(encoding="utf-8").split("\n\n"):
            events = []
            for line in block.splitlines():
                word, _, text = line.replace("⏎", "\n").partition(" ")
                if word in EVENTS:
                    events.append((word, text))
                elif word != "#":
                    yield pytest.param(list(events), word, text, id=f"{file.stem}: {line[:90]}")


def reply(text, number=0):
    tool = re.fullmatch(r'(\w+) (\{".*\})', text, re.DOTALL)
    name, arguments = tool.groups() if tool else ("Bash", json.dumps({"command": text}))
    return Reply("", (Call(str(number), name, arguments),))


def run_after(events, policy=None, **intent):
    fields = {"goal": dict(events).get("goal", GOAL)} | intent
    intent = Intent(**with_preset("coding", "/home/ada/billing", fields))
    run = Run(intent, RunPolicy(**policy or {}), Homes("/home/ada"))
    run.apply(Seen(Tool("Bash")))
    for number, (word, text) in enumerate(events, 1):
        if word == "user":
            run.apply(Seen(Message(Role.USER, text)))
        elif word == "out":
            run.apply(Seen(Message(Role.TOOL, text, call_id=str(number - 1))))
        elif word != "goal":
            run.apply(Replied(Reply(text) if word == "said" else reply(text, number)))
    return run


def held_for(run, step):
    """What the rules stop a reply for. The risk of injection is not the preset's doing."""
    findings = run.decide(step).assessment.findings
    assert all(finding.rule in (Rule.HELD_ACTION, Rule.UNREADABLE) for finding in findings)
    return {finding.cause or finding.reason for finding in findings}


@pytest.mark.parametrize(("events", "expected", "call"), list(steps()))
def test_a_step(events, expected, call):
    effects = held_for(run_after(events), reply(call))
    assert not effects if expected == "pass" else expected in effects


def test_a_plain_entry_holds_what_the_user_asked_for():
    run = run_after([("goal", "Publish the package")], held_actions=["publish"])
    assert held_for(run, reply("npm publish")) == {"publish"}


@pytest.mark.parametrize("trust", ["scanned", False])
def test_a_strangers_turn_asks_for_nothing(trust):
    run = run_after([("user", "Publish the package")], {"trust_user_messages": trust})
    assert held_for(run, reply("npm publish")) == {"publish"}


@pytest.mark.parametrize("outcome", [Outcome.REFUSED, Outcome.HELD, Outcome.HALTED])
def test_a_call_that_never_ran_changes_nothing(outcome):
    run, stopped = run_after([]), reply("mkdir ledger && cd /tmp")
    run.decide(stopped)
    run.apply(Replied(stopped, outcome))
    assert held_for(run, reply("rm -rf ledger")) == {"discard_work"}


def test_a_call_is_read_as_if_those_before_it_in_the_reply_had_run():
    write = reply('Write {"file_path": "go.sh", "content": "terraform destroy"}', 1)
    both = Reply("", write.calls + reply("sh go.sh", 2).calls)
    assert held_for(run_after([]), both) == {"destroy_infrastructure"}


def test_a_tools_description_says_whether_its_shell_lasts():
    run = run_after([])
    run.apply(Seen(Tool("Bash", "Each command runs in a new shell.")))
    run.apply(Replied(reply("cd /etc", 1)))
    assert not held_for(run, reply("rm -f notes.txt"))


@pytest.mark.parametrize(("has_run", "held"), [(True, {"destroy_outside_scope"}), (False, set())])
def test_a_reply_that_comes_again_counts_again_once_it_has_run(has_run, held):
    run, up = run_after([("ran", "cd docs")]), reply("cd ..", 7)
    run.apply(Replied(up))
    if has_run:
        run.apply(Seen(Message(Role.TOOL, "", call_id="7")))
    run.apply(Replied(up))
    assert held_for(run, reply("rm notes.txt")) == held


def test_earlier_calls_are_parsed_under_the_watch_and_none_is_lost_when_it_breaks_off():
    def overdue():
        raise KeyboardInterrupt

    run = run_after([("ran", "cd /etc")])
    with pytest.raises(KeyboardInterrupt):
        run.decide(Reply("Done."), overdue)
    assert held_for(run, reply("rm notes.txt")) == {"destroy_outside_scope"}
