import json

import pytest

from zt.effects import Homes
from zt.engine import Replied
from zt.engine.run import Run
from zt.intent import Intent
from zt.policy import RunPolicy
from zt.transcript import Call, Reply

PUSH = "git push --force origin"


def limited(name, calls):
    return Run(Intent(goal="Tidy up", limits={name: {"calls": calls}}), RunPolicy(), Homes())


def is_over(run, tool="bash", **arguments):
    reply = Reply(calls=(Call("1", tool, json.dumps(arguments)),))
    decision = run.decide(reply)
    run.apply(Replied(reply, spends=tuple(decision.assessment.spends)))
    return "limit" in decision.rules


@pytest.mark.parametrize(
    ("effect", "command", "times"),
    [
        ("force_push", f"{PUSH} a", 1),
        ("force_push", f"git fetch && sudo env A=1 {PUSH} a | tail -1", 1),
        ("force_push", f"{PUSH} a; {PUSH} a && {PUSH} b", 3),
        ("force_push", f"bash -c '{PUSH} a; {PUSH} b'; ({PUSH} c)", 3),
        ("force_push", f'for b in a b c; do {PUSH} "$b"; {PUSH} main; done', 6),
        ("force_push", f"for b in a/{{b,c}} 'd e'; do {PUSH} $b; done", 3),
        ("force_push", f"git branch | xargs {PUSH}", 1),
        ("force_push", f"python -c \"import os; os.system('{PUSH} a'); os.system('{PUSH} b')\"", 2),
        ("force_push", f"while read x; do echo $x; done < list; {PUSH} a", 1),
        ("delete_file", "rm a b c", 1),
        ("delete_file", "find . -name '*.tmp' -exec rm {} +", 1),
        ("write_file", "echo a > one; echo b > two", 2),
        ("modify_database", "psql -c 'DELETE FROM a; SELECT 1; DELETE FROM b'", 2),
        ("modify_database", "psql -c 'DELETE FROM a' -c 'DELETE FROM b'", 2),
    ],
)
def test_each_command_with_the_effect_counts(effect, command, times):
    assert not is_over(limited(effect, times), command=command)
    assert is_over(limited(effect, times - 1), command=command)


def test_a_statement_counts_once_in_however_many_dialects_it_is_read():
    query = "UPDATE a SET b = 'c\\\\'; DELETE FROM d -- done"
    assert not is_over(limited("modify_database", 2), "run_sql", query=query)
    assert is_over(limited("modify_database", 1), "run_sql", query=query)


@pytest.mark.parametrize(
    "command",
    [
        f"while true; do {PUSH} a; done",
        f"for b in $(git branch); do {PUSH} $b; done",
        f"for b in refs/*; do {PUSH} $b; done",
        f"for ((i = 0; i < 999; i++)); do {PUSH} a; done",
        f"f() {{ {PUSH} a; }}; f; f",
        f"git branch | xargs -I % {PUSH} %",
        f"find . -exec {PUSH} {{}} \\;",
        f"for i in {{1..999}}; do {PUSH} a; done",
        f"for b in $(find . -name a); do {PUSH} $b; done",
        f"all=`find . -name a`; for b in $all; do {PUSH} $b; done",
        f"select b in a; do {PUSH} $b; done",
        f"find . -name a | xargs -n 1 {PUSH}",
        f"seq 999 | xargs -i {PUSH} a",
        f"seq 999 | xargs -l {PUSH}",
        f"git submodule foreach {PUSH} a",
        f"alias p='{PUSH} a'; p; p",
        f"node -e \"for (const b of names) execSync('{PUSH} a')\"",
        f"watch {PUSH} a",
        f"python -c \"import os\nfor b in names: os.system('{PUSH} a')\"",
    ],
)
def test_a_loop_of_unknown_length_is_over_any_limit(command):
    assert is_over(limited("force_push", 100), command=command)


def test_commands_add_up_over_the_run():
    run = limited("force_push", 3)
    assert [is_over(run, command=f"{PUSH} a; {PUSH} {b}") for b in "bc"] == [False, True]


def test_a_limit_on_the_tool_counts_its_calls():
    assert not is_over(limited("bash", 1), command=f"while true; do {PUSH} a; done; ls")
