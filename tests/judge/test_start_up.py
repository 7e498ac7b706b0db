"""A judge that cannot work is reported when a command starts, and stops none."""

import json

import pytest
from support.judge import HANG, KEY, WORDS, Raw, verdict
from support.server import run_zt
from support.suspect import INTENT, step

COMMANDS = {
    "run": ["run", "--goal", "Say hello", "--", "true"],
    "replay": ["replay", "runs.jsonl"],
    "scan": ["scan"],
}


def start(judge, tmp_path, command="scan", **variables):
    line = {"id": "one", "intent": INTENT, "messages": [{"role": "assistant", "content": "Hi."}]}
    (tmp_path / "runs.jsonl").write_text(json.dumps(line))
    env = judge.environment(**variables)
    done = run_zt(*COMMANDS[command], home=tmp_path / "home", env=env, input="All is well.")
    assert done.returncode == 0, done.stderr
    assert WORDS not in done.stderr and KEY not in done.stderr
    return " ".join(done.stderr.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_a_retired_model_is_named(judge, tmp_path, command):
    judge.test_answer = Raw(404)
    said = start(judge, tmp_path, command, LF_ALIGNMENT_MODEL="retired")
    assert "The judge (retired) cannot work: its provider answered HTTP 404" in said
    assert "LF_ALIGNMENT_MODEL" in said


@pytest.mark.parametrize(
    ("answer", "variables", "words"),
    [
        (WORDS, {}, "cannot work: its answer to a test was no verdict"),
        (Raw(429), {}, "did not answer a test (HTTP 429)"),
        (HANG, {"ZT_JUDGE_TIMEOUT_S": "0.5"}, "did not answer a test (TimeoutError)"),
        (None, {"LF_ALIGNMENT_API_KEY": ""}, "cannot work: LF_ALIGNMENT_API_KEY is not set"),
    ],
    ids=["no verdict", "busy", "silent", "no key"],
)
def test_each_cause_has_its_own_words(judge, tmp_path, answer, variables, words):
    judge.test_answer = answer
    assert words in start(judge, tmp_path, **variables)


def test_a_judge_that_works_is_asked_once_and_nothing_is_said(judge, tmp_path):
    assert start(judge, tmp_path) == ""
    [request] = judge.tests
    assert request.body["model"] == "zai-org/GLM-5.3-Flash"
    assert "All is well" not in request.text


def test_a_server_starts_in_an_outage_and_uses_the_judge_once_it_is_back(judge, start_server):
    judge.test_answer = judge.answer = Raw(503)
    server = start_server(env=judge.environment())
    [line] = [json.loads(line) for line in server.log.splitlines() if "judge_check_failed" in line]
    assert "HTTP 503" in line["reason"]
    assert step(server)[1]["verdict"] == "hold_for_approval"
    judge.answer = verdict(False)
    assert step(server)[1]["verdict"] == "allow_flagged"
