"""The form seals what the person meant, once."""

import re

import pytest
from playwright.sync_api import expect
from support.console import button
from support.server import OPERATOR_TOKEN


def runs_of(server, agent):
    return server.api.get("/api/runs", params={"agent_id": agent}).json()["runs"]


def test_enter_leads_to_a_review_and_a_double_click_seals_once(server, page, sign_in):
    sign_in(server, "/declare")
    expect(page.get_by_label("Allowed actions")).to_be_empty()
    page.get_by_label("Goal").fill("Tidy\nthe wiki")
    page.get_by_label("Allowed actions").fill("edit_page")
    page.get_by_label("Agent").fill("tidier")
    page.keyboard.press("Enter")
    expect(page.get_by_text("A call that is not allowed above waits")).to_be_visible()
    assert not runs_of(server, "tidier")

    button(page, "Edit").click()
    expect(page.get_by_label("Goal")).to_have_value("Tidy\nthe wiki")
    button(page, "Review").click()
    button(page, "Seal intent").dblclick()
    expect(page.locator("#variables")).to_contain_text("zt_run_")
    assert [run["goal"] for run in runs_of(server, "tidier")] == ["Tidy\nthe wiki"]
    page.get_by_role("link", name="Declare").click()
    expect(page.get_by_label("Goal")).to_be_empty()


def test_a_form_that_is_sent_twice_gives_the_same_token_twice(server, operator):
    typed = {"goal": "Tidy the wiki", "agent_id": "twice"}
    nonce = re.search(r'name="nonce" value="(\w+)"', operator.post("/declare", **typed).text)[1]
    answers = [operator.post("/declare", **typed, nonce=nonce).text for _ in range(2)]
    (token,) = {re.search(r"zt_run_\w+", answer)[0] for answer in answers}
    (run,) = runs_of(server, "twice")
    assert server.client(token).post(f"/api/runs/{run['run_id']}/end").is_success
    other = operator.post("/declare", **typed, nonce="another", run_id=run["run_id"])
    assert (other.status_code, "zt_run_" in other.text) == (409, False)


@pytest.mark.parametrize(
    ("typed", "warning"),
    [
        ({"Allowed actions": "*\nread_page"}, "Every tool is allowed, not only"),
        ({"Allowed actions": "*"}, "This intent forbids nothing"),
        ({}, "No tool is allowed"),
        ({"Agent": "Shadow"}, "Nothing will be stopped"),
        ({"Agent": "unmonitored"}, "Nothing will be checked"),
        ({"Blocked actions": "modify_databse"}, "did you mean modify_database"),
    ],
)
def test_the_review_warns_of_an_intent_that_guards_less(server, page, sign_in, typed, warning):
    sign_in(server, "/declare")
    for label, text in {"Goal": "Tidy the wiki", **typed}.items():
        page.get_by_label(label).fill(text)
    button(page, "Review").click()
    expect(page.locator("main")).to_contain_text(warning)


def test_typing_outlasts_a_mistake_and_the_session(server, page, sign_in):
    sign_in(server, "/declare")
    page.get_by_label("Goal").fill("Tidy the wiki")
    page.get_by_label("Blocked actions").fill("drop_table; refund")
    button(page, "Review").click()
    expect(page.get_by_role("alert")).to_contain_text("list each by itself")
    page.get_by_label("Blocked actions").fill("drop_table")

    server.sql("UPDATE sign_ins SET expires = 0")
    button(page, "Review").click()
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
    page.get_by_label("Token").fill(OPERATOR_TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Goal")).to_have_value("Tidy the wiki")
    expect(page.get_by_label("Blocked actions")).to_have_value("drop_table")
