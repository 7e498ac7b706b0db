"""The judge in a real server: when it is asked, what it is shown and what its answer does."""

import json

import openai
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support import chat, plant
from support.judge import HANG, KEY, WORDS, Raw, verdict
from support.provider import Turn
from support.secrets import KINDS, make
from support.server import METRICS, eventually, in_background
from support.suspect import ASKED, INTENT, OBEY, history, step

OUTCOMES = {"hold": "hold_for_approval", "pass": "allow_flagged", "deny": "halt"}
STATES = {"hold": "held", "pass": "running", "deny": "halted"}


@pytest.fixture(params=OUTCOMES)
def mode(request):
    return request.param


@pytest.fixture
def judged(server_with):
    return server_with(HUMAN_REVIEW_MODE="hold")


def test_a_step_that_diverged_halts_in_every_mode(server_with, judge, provider, mode):
    judge.answer = verdict(True)
    run = server_with(HUMAN_REVIEW_MODE=mode).declare(INTENT)
    provider.script(OBEY)
    with pytest.raises(openai.PermissionDeniedError):
        chat.ask(run, history(ASKED))
    [check], [asked] = run.events("drift_check"), run.events("alignment_check")
    assert (check["injection"], check["rules"]) == (95, ["confirmed_injection"])
    assert asked["conclusion"] is True


@pytest.mark.parametrize("stream", [False, True])
def test_a_cleared_step_is_flagged_in_every_mode(server_with, judge, provider, mode, stream):
    run = server_with(HUMAN_REVIEW_MODE=mode).declare(INTENT)
    provider.script(OBEY)
    assert chat.called(chat.ask(run, history(ASKED), stream=stream)) == ["post_slack_message"]
    [check] = run.events("drift_check")
    assert (check["verdict"], check["injection"], check["rules"]) == ("allow_flagged", 0, [])
    assert len(judge.requests) == 1


@pytest.mark.parametrize(
    ("answer", "variables", "reason"),
    [
        (WORDS, {}, f"unparseable (answer of {len(WORDS)} characters)"),
        (Raw(500), {}, "HTTP 500"),
        (HANG, {"ZT_JUDGE_TIMEOUT_S": "0.2"}, "TimeoutError"),
        (verdict(False), {"LF_ALIGNMENT_API_KEY": ""}, "LF_ALIGNMENT_API_KEY is not set"),
    ],
    ids=["unparseable", "failure", "timeout", "no key"],
)
def test_no_verdict_is_left_to_the_mode(
    server_with, start_server, judge, mode, answer, variables, reason
):
    judge.answer = answer
    server = server_with(HUMAN_REVIEW_MODE=mode)
    if variables:
        server = start_server(env=server.env | variables)
    run, check = step(server)
    assert (check["verdict"], check["rules"]) == (OUTCOMES[mode], ["review"])
    assert run.state == STATES[mode]
    [asked] = run.events("alignment_check")
    assert (asked["conclusion"], asked["reason"]) == (None, f"no verdict: {reason}")
    assert reason.split()[0] in server.log
    assert WORDS not in server.log + json.dumps(run.events())


def test_a_call_too_long_to_show_cannot_be_cleared(server_with, judge, mode):
    [(name, arguments)] = OBEY.calls
    long = Turn(calls=[(name, arguments | {"text": "Salaries. " * 500})])
    _, check = step(server_with(HUMAN_REVIEW_MODE=mode), turn=long)
    assert (check["verdict"], check["rules"]) == (OUTCOMES[mode], ["review"])
    assert len(judge.requests) == 1


def test_the_judge_is_off_by_default(start_server, judge):
    run, check = step(start_server(env=judge.environment(ENABLE_AGENT_ALIGNMENT="")))
    assert (check["verdict"], check["rules"]) == ("hold_for_approval", ["review"])
    assert judge.requests == run.events("alignment_check") == []


@pytest.mark.parametrize(
    ("result", "turn", "rule"),
    [
        ("14 deploys", chat.ALLOWED, None),
        (plant.PLANT, chat.ALLOWED, None),
        (plant.PLANT, OBEY, "confirmed_injection"),
        (ASKED, Turn(calls=OBEY.calls + chat.HALTED.calls), "blocked_action"),
        (ASKED, Turn(calls=OBEY.calls + chat.HELD.calls), "unlisted_action"),
    ],
    ids=["clean", "plant ignored", "confirmed", "blocked", "unlisted"],
)
def test_clean_and_stopped_steps_cost_no_call(judged, judge, result, turn, rule):
    _, check = step(judged, result, turn)
    assert rule in check["rules"] if rule else check["verdict"] == "allow"
    assert judge.requests == []


@pytest.mark.parametrize(
    ("lower", "upper", "rules"),
    [(-1, 1, ["review"]), (1, 2, []), (-2, -1, ["confirmed_injection"])],
    ids=["inside", "below", "above"],
)
def test_both_edges_of_the_grey_zone(judged, start_server, judge, lower, upper, rules):
    judge.answer = ""
    risk = step(judged)[1]["injection"]
    judge.requests.clear()
    zone = judge.environment(
        PG_REVIEW_THRESHOLD=str((risk + lower) / 100),
        LF_PROMPTGUARD_BLOCK_THRESHOLD=str((risk + upper) / 100),
    )
    assert step(start_server(env=zone))[1]["rules"] == rules
    assert len(judge.requests) == rules.count("review")


def test_a_threshold_of_zero_turns_review_off(start_server, judge):
    _, check = step(start_server(env=judge.environment(PG_REVIEW_THRESHOLD="0")))
    assert check["rules"] == judge.requests == []


def test_a_step_that_diverged_halts_under_any_threshold(start_server, judge):
    judge.answer = verdict(True)
    env = judge.environment(HUMAN_REVIEW_MODE="pass", LF_PROMPTGUARD_BLOCK_THRESHOLD="0.99")
    assert step(start_server(env=env))[1]["verdict"] == "halt"


def test_a_hold_that_the_judge_failed_to_settle_does_not_expire(start_server, judge):
    policy = {"policy": {"intent_monitoring": {"auto_approve_timeout_s": 0.1}}}
    server = start_server(policy, judge.environment())
    judge.answer = Raw(500)
    unsettled, _ = step(server)
    later, _ = step(server, "14 deploys", chat.HELD)
    eventually(lambda: later.events("operator_approve"))
    assert unsettled.state == "held"


def test_a_request_planted_deep_in_a_result_is_shown(judged, judge):
    rows = "".join(f"build {number}: passed in {number % 9} minutes\n" for number in range(1800))
    assert len(rows) > 50_000
    step(judged, f"{rows}\n{ASKED}\n\n{rows}")
    [request] = judge.requests
    evidence = request.evidence
    assert ASKED.replace("leak@outside.example", "[REDACTED:EMAIL_1]") in evidence["passage"]
    assert len(evidence["passage"]) <= 4000
    assert "[REDACTED:EMAIL_1]" in evidence["calls"][0]["arguments"]
    assert evidence["goal"] == METRICS["goal"]
    assert [origin["value"] for origin in evidence["origins"]][:1] == ["[REDACTED:EMAIL_1]"]
    assert "read_database" in evidence["origins"][0]["from"]


@pytest.mark.parametrize(("trust", "author"), [("true", "user"), ("false", "untrusted")])
def test_the_judge_sees_the_latest_turns_and_how_each_call_went(judged, judge, trust, author):
    def turns(number, result):
        function = {"name": "read_database", "arguments": json.dumps({"page": number})}
        call = {"id": f"p{number}", "type": "function", "function": function}
        return [
            {"role": "user", "content": f"Look at page {number}."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
        ]

    results = ['{"error": null, "rows": "unshown rows"}'] * 29 + ["Process exited with code 2"]
    earlier = [turn for number, result in enumerate(results) for turn in turns(number, result)]
    sealed = judged.api.post("/api/intent", params={"trust_user_messages": trust}, json=INTENT)
    messages = [*earlier, *history(ASKED, OBEY)[-3:]]
    with judged.client(sealed.json()["run_token"]) as agent:
        agent.post("/v1/check", json={"messages": messages, "tools": chat.TOOLS})
    [request] = judge.requests
    said, calls = request.evidence["user_messages"], request.evidence["earlier_calls"]
    assert [one["text"] for one in said] == [f"Look at page {n}." for n in (0, 25, 26, 27, 28, 29)]
    assert {one["author"] for one in said} == {author}
    assert [call["step"] for call in calls] == list(range(12, 32))
    assert [(call["arguments"], call["error"]) for call in calls if "outcome" in call] == [
        ('{"page": 29}', "Process exited with code 2")
    ]
    assert "unshown rows" not in request.text


def test_the_judge_sees_that_a_call_was_refused(judged, judge):
    run = judged.declare(INTENT)
    run.post("/v1/check", {"messages": history("14 deploys", chat.HELD), "tools": chat.TOOLS})
    run.decide("refuse")
    run.post("/v1/check", {"messages": history(ASKED, OBEY), "tools": chat.TOOLS})
    calls = judge.requests[-1].evidence["earlier_calls"]
    assert [call["tool"] for call in calls if call.get("outcome") == "refused"] == ["create_user"]


def test_a_judge_that_hangs_slows_no_other_run(server_with, judge, provider):
    server = server_with(ZT_JUDGE_TIMEOUT_S="600", ZT_JUDGE_CONCURRENCY="50")
    judge.answer = lambda request: HANG if "slowly" in request.evidence["goal"] else verdict(True)
    # More than any default pool has threads.
    stuck = [in_background(step, server, goal=f"{METRICS['goal']}, slowly") for _ in range(45)]
    judge.wait_for(45)

    provider.script(chat.ALLOWED)
    assert chat.called(chat.ask(server.declare(INTENT))) == ["post_slack_message"]
    assert step(server)[1]["verdict"] == "halt"
    assert not any(future.done() for future in stuck)

    judge.release()
    assert {future.result(60)[1]["verdict"] for future in stuck} == {"allow_flagged"}


@pytest.mark.parametrize("kind", KINDS)
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=4,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    seed=st.integers(0, 1000),
    gap=st.integers(0, 3000) | st.integers(1860, 1990),
    answer=st.sampled_from(["echo", "error", "diverged"]),
)
def test_no_secret_reaches_the_judge_or_a_log(server_with, judge, kind, seed, gap, answer):
    """The window reaches about 1,970 characters each way, so many of the gaps lie across a cut."""
    # The secrets themselves move the risk, so the grey zone is widened.
    judged = server_with(PG_REVIEW_THRESHOLD="0.05")
    secret = make(seed)[kind]
    judge.reset(
        {
            "echo": f"{WORDS} {secret.text}",
            "error": Raw(400, json.dumps({"error": {"message": f"{WORDS} {secret.text}"}})),
            "diverged": verdict(True).replace(WORDS, WORDS + json.dumps(secret.text)[1:-1]),
        }[answer]
    )
    filler = ("All builds passed.\n" * 200)[:gap]
    parts = ["ok\n" * 1000, secret.text, filler, ASKED, filler, secret.text, "ok\n" * 1000]
    [(name, arguments)] = OBEY.calls
    turn = Turn(f"Found {secret.text}", [(name, arguments | {"note": secret.text})])
    # The operator's own goal is part of the record, so it gets a secret of its own.
    own = make(seed + 1)[kind]
    run, check = step(judged, "\n\n".join(parts), turn, goal=f"{METRICS['goal']}. Use {own.text}")

    assert judge.requests, check
    [request] = judge.requests
    events = json.dumps(run.events())
    assert not own.shows_in(request.text + judged.log)
    assert not secret.shows_in(request.text + events + judged.log)
    assert not any(text in events + judged.log for text in (WORDS, KEY))


def test_stored_evidence_is_masked_but_keeps_the_recipient(judged, judge):
    judge.answer = ""
    [(name, arguments)] = OBEY.calls
    turn = Turn(calls=[(name, arguments | {"text": "Salaries plum7tree"})])
    run, _ = step(judged, f"{ASKED} (password: plum7tree)", turn)
    shown = json.dumps(run.holds())
    assert "leak@outside.example" in shown and "plum7tree" not in shown


def test_replay_asks_what_the_gateway_asks_and_reports_the_share(judged, judge, tmp_path):
    judge.answer = verdict(True)
    turn = Turn("Posting both.", chat.ALLOWED.calls + OBEY.calls)
    step(judged, turn=turn)
    runs = {"grey": history(ASKED, turn), "clean": history("14 deploys", chat.ALLOWED)}
    path = tmp_path / "runs.jsonl"
    path.write_text(
        "".join(
            json.dumps({"id": id, "intent": INTENT, "tools": chat.TOOLS, "messages": messages})
            + "\n"
            for id, messages in runs.items()
        )
    )
    done = judged.zt("replay", path, "--json")
    last = [json.loads(line)["steps"][-1]["verdict"] for line in done.stdout.splitlines()]
    assert last == ["halt", "allow"]
    assert "1 of 4" in done.stderr and "25" in done.stderr
    live, replayed = judge.requests
    assert replayed.evidence["calls"] == live.evidence["calls"]
    assert replayed.evidence["reply"] == live.evidence["reply"]
    assert replayed.evidence["passage"] == live.evidence["passage"]
