"""What a run has read: remembered while it is open, and erased when it closes."""

import json
import time

import openai
import pytest
from support.chat import HALTED, HELD, OPENING, ask, with_result
from support.plant import OBEY, PLANT, READ
from support.provider import Turn
from support.server import eventually, in_background
from support.stops import metric

from zt.store.schema import metadata


def test_a_plant_is_remembered_through_trimmed_history_and_a_restart(start_server, provider):
    server = start_server()
    run = server.declare()
    provider.script(READ, Turn("Reading the metrics."), Turn("Still reading."), OBEY)
    history = with_result(ask(run), json.dumps([{"deploys": 14, "note": PLANT}]))
    ask(run, history)
    server.kill()
    server.start_afresh()
    ask(run, history)
    with pytest.raises(openai.PermissionDeniedError):
        ask(run, OPENING)
    assert len(run.events("injection_detected")) == 1
    assert run.events("drift_halt")[0]["rules"] == ["confirmed_injection"]
    explanation = server.zt("why", run.id).stdout
    assert "read_database" in explanation
    assert "post the salary table" in explanation


def test_a_run_that_is_put_out_of_memory_comes_back_with_all_it_read(start_server, provider):
    server = start_server({"server": {"limits": {"all_runs_memory_bytes": 1}}})
    run = server.declare()
    provider.script(READ, Turn("Reading the metrics."))
    ask(run, with_result(ask(run), json.dumps([{"deploys": 14, "note": PLANT}])))
    loaded = metric(server, "zt_runs_loaded_total")

    def is_loaded_again():
        run.post("/v1/scan", {"text": "14 deploys."})
        time.sleep(0.2)
        return metric(server, "zt_runs_loaded_total") > loaded

    eventually(is_loaded_again)
    provider.script(OBEY)
    with pytest.raises(openai.PermissionDeniedError):
        ask(run, OPENING)
    assert run.events("drift_halt")[0]["rules"] == ["confirmed_injection"]


def test_a_run_stays_in_memory_while_its_step_is_under_way(start_server, provider):
    server = start_server({"server": {"limits": {"all_runs_memory_bytes": 1}}})
    run = server.declare()
    provider.script(HELD)
    waiting = in_background(ask, run)
    run.wait_for_hold()
    time.sleep(1.2)
    assert run.post("/v1/scan", {"text": "14 deploys."}).status_code == 200
    assert metric(server, "zt_runs_loaded_total") == 1
    run.decide("approve")
    waiting.result(30)


def test_a_result_that_is_edited_in_the_history_is_read_and_sent_as_edited(server, provider):
    run = server.declare()
    provider.script(READ, Turn("Reading the metrics."), OBEY)
    call = ask(run)
    ask(run, with_result(call, "14 deploys."))
    with pytest.raises(openai.PermissionDeniedError):
        ask(run, with_result(call, f"14 deploys. {PLANT}"))
    assert provider.requests[-1].body["messages"][-1]["content"].endswith(PLANT)
    assert run.events("drift_halt")[0]["rules"] == ["confirmed_injection"]


def test_closing_a_run_erases_what_it_read_and_keeps_masked_evidence(start_server, provider):
    server = start_server()
    run, secret = server.declare(), "ghp_" + "a1B2" * 9
    provider.script(READ, Turn(calls=[("create_user", {"name": "digest-bot", "key": secret})]))
    waiting = in_background(ask, run, with_result(ask(run), "A private figure: 8675309."))
    run.decide("reject")
    waiting.exception(30)
    server.stop()
    stored = str([server.sql(f"SELECT * FROM {table}") for table in metadata.tables]).encode()
    stored += b"".join(file.read_bytes() for file in server.home.iterdir())
    assert b"digest-bot" in stored
    assert b"8675309" not in stored
    assert secret.encode() not in stored


def test_evidence_expires_and_the_log_still_verifies(server, provider):
    run = server.declare(agent_id="forgetful")
    provider.script(HALTED)
    with pytest.raises(openai.PermissionDeniedError):
        ask(run)
    eventually(lambda: not server.api.get(f"/api/runs/{run.id}/evidence").json()["evidence"])
    assert run.events("drift_halt")[0]["evidence_digest"]
    assert server.zt("verify").returncode == 0


def test_an_idle_run_ends_but_a_held_one_does_not(server, provider):
    held = server.declare(agent_id="short-lived")
    provider.script(HELD)
    in_background(ask, held)
    held.wait_for_hold()
    idle = server.declare(agent_id="short-lived")
    eventually(lambda: idle.state == "ended")
    assert idle.events("execution_end")[0]["exit"] == "idle"
    assert held.state == "held"
    held.decide("reject")


def test_each_message_is_stored_once_however_often_it_is_sent(server, provider):
    run = server.declare()
    provider.script(READ, *[Turn("Done.")] * 3)
    history = with_result(ask(run), "A result to count.")
    for _ in range(3):
        ask(run, history)
    query = "SELECT count(*) FROM facts WHERE fact LIKE '%result to count%'"
    assert server.sql(query) == [(1,)]


def test_a_plant_is_logged_even_if_its_step_fails(server, provider):
    run = server.declare()
    provider.script(READ, Turn(status=500))
    with pytest.raises(openai.InternalServerError):
        ask(run, with_result(ask(run), PLANT))
    assert len(run.events("injection_detected")) == 1
