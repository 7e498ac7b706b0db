"""Finding a run, reading it while it goes on or after thousands of steps, and all runs together."""

import shlex
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect
from support.checks import calling, check
from support.console import Visitor, add_token, button, checked
from support.server import run_zt

READ = "read_database", {"query": "SELECT 1"}
UNLISTED = "create_user", {"email": "dana@corp.example"}


@pytest.fixture(scope="module")
def long_run(shared_server):
    """Of 560 steps in shadow mode. Step 7 would have been halted, and every hundredth held."""
    run = shared_server.declare(agent_id="shadow")
    with shared_server.client(run.token) as agent:
        for step in range(1, 561):
            call = ("modify_database", {}) if step == 7 else READ if step % 100 else UNLISTED
            agent.post("/v1/check", json={"messages": [calling(call)]}).raise_for_status()
    run.post(f"/api/runs/{run.id}/end", {})
    return run


def test_a_run_s_page_follows_it_to_its_end(server, page, sign_in):
    run = server.declare()
    sign_in(server, f"/runs/{run.id}", add_token(server, "auditor")[1])
    expect(page.locator("#lead")).to_contain_text("Waiting for its agent")
    check(run, calling(READ))
    expect(page.locator(".drift_check")).to_contain_text("tools=read_database")
    check(run, calling(UNLISTED))
    expect(page.locator("#lead")).to_contain_text("Step 2 is waiting for a decision")
    expect(page.locator(".drift_check").last).to_contain_text("tools=(name not logged)")
    server.api.post(f"/api/runs/{run.id}/halt")
    expect(page.locator("#lead")).to_contain_text("The run was halted by operator, after 2 steps")
    expect(page.locator("#state")).to_contain_text("Halted")


def test_a_long_run_leads_with_its_end_and_jumps_between_stops(server, long_run, page, sign_in):
    sign_in(server, f"/runs/{long_run.id}")
    expect(page.locator("#lead")).to_contain_text("The run ended normally, after 560 steps")
    expect(page.locator(".timeline li").last).to_contain_text("Run closed")
    expect(page.locator(".proof")).to_contain_text("Latest 100 events verified")
    expect(page.locator("#timeline")).not_to_contain_text("not verified")
    expect(page.get_by_text("Record verified")).to_have_count(0)

    page.locator("#lead").get_by_role("link", name="step 7").click()
    for number, step, link in ((1, 7, "Next"), (2, 100, "Last"), (6, 500, "Previous")):
        expect(page.locator("#stop")).to_contain_text(f"Stop {number} of 6")
        expect(page.locator("article")).to_contain_text(f"Step {step}")
        expect(page.locator("#timeline")).to_contain_text(f"Step {step} scored")
        page.get_by_role("link", name=f"{link} stop").click()
    expect(page.locator("article")).to_contain_text("Step 400")
    expect(page.locator("#timeline")).to_contain_text("These are not verified.")


@pytest.mark.parametrize(
    ("table", "column", "old", "new", "where", "query"),
    [
        ("events", "event", "read_database", "FORGED", "seq = 550", ""),
        ("events", "event", "read_database", "FORGED", "seq = 250", "?start=200"),
        ("intents", "intent", "Summarize", "FORGED", "1 = 1", ""),
        ("runs", "head_signature", "head_signature", None, "1 = 1", ""),
    ],
)
def test_a_long_run_s_page_notices_a_change_to_what_it_shows(
    server, long_run, operator, table, column, old, new, where, query
):
    rows = f"run_id = '{long_run.id}' AND {where}"
    ((before,),) = server.sql(f"SELECT {column} FROM {table} WHERE {rows}")
    changed = before.replace(old, new) if new else before[::-1]
    try:
        server.sql(f"UPDATE {table} SET {column} = '{changed}' WHERE {rows}")
        text = operator.get(f"/runs/{long_run.id}{query}").text
    finally:
        server.sql(f"UPDATE {table} SET {column} = '{before}' WHERE {rows}")
    assert "has been altered" in text
    assert "verified" not in text


def test_a_change_to_the_index_of_stops_fails_verification(server, operator):
    run, _ = checked(server, UNLISTED)
    (row,) = server.sql(f"SELECT * FROM stops WHERE run_id = '{run.id}'")
    pages = []
    for change in ("UPDATE stops SET rules = 'review'", "DELETE FROM stops"):
        server.sql(f"{change} WHERE run_id = '{run.id}'")
        pages.append(operator.get(f"/runs/{run.id}").text)
    # Other tests verify this server's whole log.
    server.sql(f"INSERT INTO stops VALUES {row!r}".replace("None", "NULL"))
    assert all("has been altered" in page for page in pages)
    assert "has been altered" not in operator.get(f"/runs/{run.id}").text


def test_an_auditor_verifies_with_the_page_s_links_and_command(server, page, sign_in, tmp_path):
    run, _ = checked(server, UNLISTED)
    sign_in(server, f"/runs/{run.id}", add_token(server, "auditor")[1])
    for name in ("the record", "the public key"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    _, *arguments = shlex.split(page.locator(".proof pre").inner_text())
    verified = run_zt(*arguments, home=tmp_path / "home")
    assert verified.returncode == 0, verified.stderr


def test_runs_are_found_by_words_tool_date_and_outcome(server, page, sign_in):
    street = server.declare(goal="Prüfe die Straße zu 100%", agent_id="finder")
    listed = {"held_actions": ["wire_funds"], "agent_id": "finder"}
    stopped, _ = checked(server, ("wire_funds", {}), **listed)
    today = datetime.now(UTC).date()

    def found(**query):
        answer = server.api.get("/api/runs", params={"agent_id": "finder", **query})
        return [run["run_id"] for run in answer.json()["runs"]]

    assert found(search="STRASSE prÜfe") == found(search="%") == [street.id]
    assert found(search="wire_funds") == found(search=stopped.id[4:12]) == [stopped.id]
    assert found(search="goal") == found(until=today - timedelta(2)) == []
    assert found(since=today + timedelta(1)) == []

    sign_in(server, "/runs")
    page.get_by_label("Search").fill("finder")
    page.get_by_label("From").fill(str(today - timedelta(1)))
    page.get_by_label("To (UTC)").fill(str(today))
    button(page, "Filter").click()
    expect(page.locator(".runs li")).to_have_count(2)
    page.get_by_label("Outcome").select_option("Waiting for a decision")
    button(page, "Filter").click()
    expect(page.locator(".runs li")).to_contain_text([stopped.id])
    expect(page.locator(".runs li")).to_have_count(1)


def test_the_overview_counts_stops_and_names_what_would_end_them(start_server, page, sign_in):
    server = start_server()
    sign_in(server, "/overview")
    expect(page.get_by_text("Nothing was stopped")).to_be_visible()
    for agent, decisions in (("inviter", "approve " * 5), ("doubtful", "approve refuse " * 3)):
        for decision in decisions.split():
            checked(server, UNLISTED, agent_id=agent)[0].decide(decision)
    server.sql("UPDATE holds SET created = decided - 300")

    page.get_by_role("link", name="24 hours").click()
    expect(page.locator(".total")).to_contain_text("11 stops in 24 hours")
    expect(page.locator("#waits")).to_contain_text("8 approved, 3 refused, 0 stopped")
    expect(page.locator("#waits dd").first).to_have_text("5 min")
    rows = page.locator(".ranking li")
    expect(rows.filter(has_text="not on the allowed list").locator("strong")).to_have_text("11")
    expect(rows.filter(has_text="doubtful").locator("strong")).to_have_text("6")
    habit = page.locator(".habit")
    for words in ("inviter", "5 times in 5", "dana@corp.example", 'actions: ["create_user"]'):
        expect(habit).to_contain_text(words)

    theirs = Visitor(server, add_token(server, "auditor")[1]).get("/overview").text
    assert "11 stops" in theirs
    assert "dana@corp.example" not in theirs
