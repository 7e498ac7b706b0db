"""What the pages say, and to whom."""

import html
import re

import pytest
from support.chat import ALLOWED, FLAGGED, HALTED, HELD, ask
from support.console import Visitor, add_token, held
from support.provider import Provider, Turn
from support.server import eventually

from zt.audit.events import EventType
from zt.effects.action import EFFECTS
from zt.notify.headlines import HEADLINES
from zt.rules.findings import Rule
from zt.rules.phrases import DEEDS
from zt.server.console.templating import WORDS
from zt.states import State


def text_of(answer):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", answer.text)).split())


def test_every_rule_and_event_has_plain_words():
    assert set(HEADLINES) == {*Rule, None}
    assert set(WORDS["events"]) == set(EventType)
    assert set(WORDS["outcomes"]) == set(State)
    assert set(DEEDS) == EFFECTS


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ('{"amount": 0.10000000000000000001, "n": 1e400}', "amount 0.10000000000000000001 n 1e400"),
        ('{"a": {"b": [null, ""], "c.d": {}}}', 'a.b[0] null a.b[1] "" a."c.d" {}'),
        ('{"to": "first", "to": "second"}', '{"to": "first", "to": "second"}'),
        ('{"to": "cut sho', '{"to": "cut sho'),
        ('{"to": "a\\u200bb"}', "to a ⟨U+200B⟩ b"),
        ("[1, 2]", "[1, 2]"),
        (f'{{"ids": {list(range(100))}}}', "97, 98, 99]}"),
        ("{}", "No arguments"),
    ],
)
def test_arguments_are_shown_with_nothing_lost(server, provider, operator, arguments, shown):
    _, hold, _ = held(server, provider, Turn(calls=[("create_user", arguments)]))
    assert shown in text_of(operator.get(f"/holds/{hold['hold_id']}"))


def test_a_call_that_blank_lines_push_out_of_sight_is_not_approved_from_the_inbox(
    server, provider, operator
):
    turn = Turn(calls=[("create_user", {"name": "guest" + "\n" * 80 + "and admin"})])
    _, hold, _ = held(server, provider, turn)
    assert "/approve" not in operator.get("/").text
    whole = operator.get(f"/holds/{hold['hold_id']}")
    assert "/approve" in whole.text
    assert "81 lines" in text_of(whole)


def test_a_hold_that_is_settled_says_how(server, provider, operator):
    run, hold, _ = held(server, provider)
    place = f"/holds/{hold['hold_id']}"
    assert operator.post(f"{place}/approve", note="x" * 2_001).status_code == 400
    operator.post(f"/runs/{run.id}/halt")
    assert operator.post(f"{place}/approve").status_code == 409
    assert "the run was halted by operator" in text_of(operator.get(place))

    run = server.declare(agent_id="impatient")
    provider.script(HELD)
    ask(run)
    page = operator.get(f"/holds/{run.events('drift_hold')[0]['hold_id']}")
    assert "Approved by its timeout" in text_of(page)
    assert "/approve" not in page.text


def test_a_hold_whose_evidence_has_expired_still_has_a_page(server, provider, operator):
    run, hold, _ = held(server, provider, agent_id="forgetful")
    run.decide("reject")
    eventually(lambda: "has expired" in operator.get(f"/holds/{hold['hold_id']}").text)
    assert operator.get(f"/runs/{run.id}").status_code == 200
    assert operator.get(f"/runs/{run.id}/stops/{hold['seq'] - 1}").status_code == 404


def test_an_auditor_sees_events_but_no_evidence_or_button(server, provider, operator):
    run, _, _ = held(server, provider)
    auditor = Visitor(server, add_token(server, "auditor")[1])
    assert auditor.get("/").headers["location"] == f"{auditor.base}/runs"
    theirs, operators = (who.get(f"/runs/{run.id}").text for who in (auditor, operator))
    assert "unlisted_action" in theirs
    for private in ("digest-bot", "/halt", "/holds/", "/stops/", "/declare"):
        assert private in operators
        assert private not in theirs


def test_a_launcher_gets_only_the_form(server):
    name, token = add_token(server, "launcher")
    launcher = Visitor(server, token)
    assert launcher.get("/").headers["location"] == f"{launcher.base}/declare"
    sealed = launcher.post(
        "/declare",
        nonce="reviewed",
        goal="Tidy up\r\nthe wiki",
        run_id=name,
        allowed_actions="read_page, edit_page\r\n",
        escalation_triggers="delete, for good\r\n\r\n",
        constraints='{"edit_page": {"type": "object"}}',
    )
    assert "zt_run_" in sealed.text
    assert "/runs" not in sealed.text
    (event,) = server.api.get(f"/api/runs/{name}/events").json()["events"]
    assert event["operator"] == name
    assert (
        event["intent"]
        | {
            "goal": "Tidy up\nthe wiki",
            "allowed_actions": ["read_page", "edit_page"],
            "escalation_triggers": ["delete, for good"],
            "constraints": {"edit_page": {"type": "object"}},
        }
        == event["intent"]
    )


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"goal": " "}, "goal: is blank"),
        ({"run_id": "a b"}, "run_id: should be letters"),
        ({"constraints": "{"}, "constraints: not valid JSON"),
    ],
)
def test_a_refused_intent_keeps_what_was_typed(operator, mistake, message):
    refused = operator.post("/declare", **{"goal": "Go", "scope": "</textarea>\u200d"} | mistake)
    assert refused.status_code == 400
    assert message in text_of(refused)
    assert "&lt;/textarea&gt;\u200d</textarea>" in refused.text


def test_runs_are_filtered_and_paged(server, operator):
    runs = [server.declare(agent_id="many & more") for _ in range(52)]
    operator.post(f"/runs/{runs[3].id}/halt")

    def listed(answer):
        return re.findall(r'/runs/(run_\w+)"', answer.text)

    first = operator.get("/runs", params={"agent_id": "many & more", "state": ""})
    older = html.unescape(re.search(r'href="([^"]*)">Older runs', first.text)[1])
    assert listed(first) + listed(operator.client.get(older)) == [run.id for run in runs[::-1]]
    halted = operator.get("/runs", params={"agent_id": "many & more", "state": "halted"})
    assert listed(halted) == [runs[3].id]
    assert "No run matches" in operator.get("/runs", params={"agent_id": "nobody"}).text


def test_the_chart_uses_the_run_s_own_thresholds(start_server, provider):
    own = {"thresholds": {"allow_max": 9, "flagged_max": 69, "hold_max": 100}}
    server = start_server({"policy": {"intent_monitoring": own}})
    run = server.declare()
    provider.script(FLAGGED)
    ask(run)
    page = Visitor(server).get(f"/runs/{run.id}").text
    bands = re.findall(r'class="band (\w+)" y="(\d+)%"', page)
    assert bands == [("allow", "91"), ("allow_flagged", "31"), ("hold_for_approval", "0")]
    (step,) = run.events("drift_check")
    for series in ("score", "action", "scope", "injection"):
        assert f'class="{series}" points="50.0,{100 - step[series]}"' in page


def test_a_long_run_s_chart_keeps_its_stop_and_its_timeline_is_paged(server, provider, operator):
    run = server.declare(agent_id="shadow")
    provider.script(*[ALLOWED] * 100, HALTED, *[ALLOWED] * 109)
    with server.client(run.token) as agent:
        for _ in range(210):
            request = {"model": "scripted", "messages": [{"role": "user", "content": "Go on."}]}
            agent.post("/v1/chat/completions", json=request)
    first = text_of(operator.get(f"/runs/{run.id}"))
    assert "Step 101: halt" in first
    assert "Step 210 scored" in first
    assert "Step 1 scored" not in first
    assert "Step 1 scored" in text_of(operator.get(f"/runs/{run.id}?start=0"))


def test_an_altered_record_is_not_shown_as_verified(start_server, provider):
    server = start_server()
    run, operator = server.declare(), Visitor(server)
    provider.script(ALLOWED)
    ask(run)
    assert "Record verified" in operator.get(f"/runs/{run.id}").text
    assert operator.get(f"/runs/{run.id}/export").text == (
        server.api.get(f"/api/runs/{run.id}/export").text
    )
    for event in ("replace(event, '\"step\":1', '\"step\":2')", "'not JSON'"):
        server.sql(f"UPDATE events SET event = {event} WHERE seq = 2")
        page = text_of(operator.get(f"/runs/{run.id}"))
        assert "has been altered" in page
        assert "Record verified" not in page


def test_altered_evidence_and_notes_are_shown_nowhere(start_server, provider):
    server = start_server()
    operator = Visitor(server)
    (noted, decided, _), (run, hold, _) = held(server, provider), held(server, provider)
    operator.post(f"/holds/{decided['hold_id']}/reject", note="Not today.")
    assert "Not today." in operator.get(f"/runs/{noted.id}").text + (
        operator.get(f"/holds/{decided['hold_id']}").text
    )
    forged = "replace(evidence, 'digest-bot', 'FORGED')"
    server.sql(
        f"UPDATE evidence SET evidence = {forged} WHERE run_id = '{run.id}'",
        "UPDATE holds SET note = 'FORGED' WHERE note IS NOT NULL",
    )
    places = "/", *(f"/runs/{r.id}" for r in (run, noted))
    places += tuple(f"/holds/{h['hold_id']}" for h in (hold, decided))
    shown = [operator.get(place).text for place in places]
    shown += [server.zt("holds").stdout, server.zt("why", run.id, remote=True).stdout]
    for text in shown:
        assert re.search("differs from the log|was changed", text)
        assert not re.search("FORGED|Record verified|/approve", text)
    assert server.api.get(f"/api/holds/{hold['hold_id']}").json()["intact"] is False


def test_a_failing_notification_shows_in_the_inbox(start_server, provider):
    with Provider() as no_webhook:
        server = start_server(
            {"policy": {"intent_monitoring": {"notify_channel": "slack"}}},
            {"SLACK_WEBHOOK_URL": f"{no_webhook.url}/made-up-secret"},
        )
        operator = Visitor(server)
        assert not operator.get("/pulse").json()["failing"]
        held(server, provider)
        eventually(lambda: operator.get("/pulse").json()["failing"])
        inbox = text_of(operator.get("/"))
    assert "1 notification to slack did not get through. Cause: answered HTTP 404. Try" in inbox
    assert "made-up-secret" not in inbox


def test_an_unknown_address_is_a_page_for_a_browser_and_json_for_a_program(server):
    answer = server.api.get("/nope", headers={"accept": "text/html"})
    assert (answer.status_code, "There is no such page." in text_of(answer)) == (404, True)
    assert "content-security-policy" in answer.headers
    assert "/v1" in server.api.get("/nope").json()["error"]["message"]
