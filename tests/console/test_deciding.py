"""After a button is pressed, the page says what really happened."""

import re

from playwright.sync_api import expect
from support.checks import calling, check
from support.console import PHONE, add_token, button, card, checked, new_link

CALL = "create_user", {"name": "digest-bot"}


def test_a_decision_that_comes_second_did_not_count(server, page, sign_in):
    run, hold = checked(server, CALL)
    page.route("**/pulse", lambda route: route.abort())
    page.set_viewport_size(PHONE)
    sign_in(server, f"/holds/{hold['hold_id']}", add_token(server, "operator")[1])
    page.get_by_label("Note").fill("Not this one")
    run.decide("approve")
    button(page, "Stop the run").click()
    expect(page.locator(".outcome.late")).to_contain_text("Your decision did not count.")
    expect(page.locator(".outcome")).to_contain_text("Approved by operator.")
    expect(page.get_by_label("Note")).to_have_value("Not this one")
    button(page, "Stop the run now").click()
    expect(page.locator("#lead")).to_contain_text("was halted by console-operator")


def test_a_hold_says_what_became_of_its_step_and_its_run(server, page, sign_in):
    step, run = calling(CALL), server.declare()
    check(run, step)
    place = f"/holds/{run.wait_for_hold()['hold_id']}"
    sign_in(server, place)
    button(page, "Approve").click()
    expect(page.locator(".outcome")).to_contain_text("has not collected the step yet")
    check(run, step)
    expect(page.locator(".outcome")).to_contain_text("The step went to the agent.")
    server.api.post(f"/api/runs/{run.id}/halt")
    page.reload()
    expect(page.locator(".outcome")).to_contain_text("Later, the run was halted by operator.")

    for decided, words in ((True, "never collected the step"), (False, "No one decided")):
        run, hold = checked(server, CALL)
        if decided:
            run.decide("approve")
        run.post(f"/api/runs/{run.id}/end", {"exit": "error"})
        page.goto(f"{server.url}/holds/{hold['hold_id']}")
        expect(page.locator(".outcome")).to_contain_text(words)
        expect(page.locator(".outcome")).to_contain_text("ended with an error from its agent")


def test_a_note_stands_whole_beside_its_decision(server, page, sign_in):
    run, _ = checked(server, CALL)
    note = "We make no accounts from this job. " * 12 + "Ask the platform team."
    run.decide("reject", note=note)
    page.set_viewport_size(PHONE)
    sign_in(server, f"/runs/{run.id}")
    expect(page.locator("#lead")).to_contain_text("The run was stopped by operator")
    expect(page.locator(".operator_reject .note")).to_have_text(note)
    assert page.locator(".outcome").evaluate("box => box.scrollHeight <= box.clientHeight")
    assert "Ask the platform team." in " ".join(server.zt("why", run.id).stdout.split())


def test_a_decision_that_hangs_times_out_and_is_then_accounted_for(server, page, sign_in):
    run, hold = checked(server, CALL)
    page.add_init_script("const real = AbortSignal.timeout; AbortSignal.timeout = () => real(2000)")
    sign_in(server)
    hung = []
    page.route("**/approve", lambda route: hung.append(route))
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("has not arrived")
    assert run.state == "held"

    # This time it arrives, and only its answer is lost.
    page.route("**/refuse", lambda route: (route.fetch(max_redirects=0), route.abort()))
    button(page, "Refuse and continue").click()
    expect(card(page, hold).locator(".outcome.refused")).to_contain_text("Refused by operator.")
    expect(page.locator(".problem")).to_be_empty()


def test_a_revoked_operator_is_told_so(server, page, sign_in):
    run, hold = checked(server, CALL)
    name, token = add_token(server, "operator")
    sign_in(server, f"/holds/{hold['hold_id']}", token)
    server.api.post(f"/api/tokens/{name}/revoke")
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Not decided.*has been revoked"))
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("has been revoked")
    expect(page.get_by_label("Token")).to_be_visible()
    assert run.state == "held"


def test_a_second_tap_on_a_slow_link_does_not_burn_it(server, page):
    page.goto(new_link(server))
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    prevented = page.evaluate(
        """() => {
            const seen = [];
            addEventListener("submit", (event) => seen.push(event.defaultPrevented));
            for (const _ of [1, 2]) document.querySelector("#by-link button").click();
            return seen;
        }"""
    )
    expect(page.get_by_role("navigation")).to_be_visible()
    assert (prevented, len(sent)) == ([False, True], 1)
