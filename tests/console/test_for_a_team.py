"""Two replicas on PostgreSQL, behind nginx with TLS and a path, with Slack and single sign-on."""

import re
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from support.checks import calling, check
from support.console import PHONE, add_token, button, card, checked
from support.deployment import firefox, identity_provider, lacking, tls_proxy
from support.postgres import Postgres, find_programs
from support.server import OPERATOR_TOKEN, Server, eventually, free_port, run_zt
from support.slack import Slack

CALL = "create_user", {"email": "dana@corp.example"}
SECRET = "made-up-client-secret"


@pytest.fixture(scope="module")
def team(tmp_path_factory, shared_provider):
    folder, proxy_port, identity_port = tmp_path_factory.mktemp("team"), free_port(), free_port()
    url, issuer = f"https://zt.localhost:{proxy_port}/guard", f"http://localhost:{identity_port}"
    oidc = {"issuer": issuer, "client_id": "zt", "client_secret_env": "OIDC_SECRET"}
    oidc |= {"scopes": ["email", "groups"], "roles": {"auditor": "audit", "operator": ["sre"]}}
    policy = {"server": {"public_url": url, "oidc": oidc}}
    policy["agents"] = {"noisy": {"intent_monitoring": {"notify_channel": "slack"}}}
    client = {"client_id": "zt", "client_secret": SECRET, "redirect_uris": [f"{url}/oidc/callback"]}
    with ExitStack() as stack:
        start = stack.enter_context
        start(identity_provider(folder, identity_port, client))
        cluster, slack = start(Postgres(find_programs() or lacking("PostgreSQL"))), start(Slack())
        env = {"ZT_DATABASE_URL": cluster.create(), "SLACK_WEBHOOK_URL": slack.url}
        env["OIDC_SECRET"] = SECRET
        one, two = (Server(folder / name, shared_provider.url, policy, env) for name in "12")
        start(one)
        two.home.mkdir()
        shutil.copy(one.home / "signing.key", two.home)
        start(tls_proxy(folder, proxy_port, [one, start(two)]))
        yield SimpleNamespace(
            url=url, one=one, two=two, slack=slack, folder=folder, oidc=oidc, env=env
        )


def sign_on(page, person):
    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_role("link", name=person).click()


def sign_in(page, token=OPERATOR_TOKEN):
    page.get_by_label("Token").fill(token)
    button(page, "Sign in").click()
    expect(page.get_by_role("navigation")).to_be_visible()


def decided(team, hold):
    return team.two.api.get(f"/api/holds/{hold['hold_id']}").json()


def test_slack_s_link_leads_through_sign_on_to_a_decision_in_the_person_s_name(team, page):
    def follow_from_slack(run):
        link = re.search(r"<(\S+)\|Open in zt>", team.slack.accepted(run.id).text)[1]
        message = {"content_type": "text/html", "body": f'<a href="{link}">Open in zt</a>'}
        page.route(f"{team.slack.origin}/chat", lambda route: route.fulfill(**message))
        page.goto(f"{team.slack.origin}/chat")
        page.get_by_text("Open in zt").click()

    page.set_viewport_size(PHONE)
    run, hold = checked(team.one, CALL, agent_id="noisy")
    follow_from_slack(run)
    sign_on(page, "dana")
    button(page, "Approve").click()
    expect(page.locator(".outcome")).to_contain_text("Approved by dana@corp.example (sso).")
    assert run.events("operator_approve")[0]["operator"] == "dana@corp.example (sso)"
    assert page.url == f"{team.url}/holds/{hold['hold_id']}"
    (session,) = [each for each in page.context.cookies() if each["name"].startswith("zt_")]
    assert (session["secure"], session["sameSite"]) == (True, "Strict")

    # The next link, from another site too, needs no sign-in.
    run, hold = checked(team.two, CALL, agent_id="noisy")
    follow_from_slack(run)
    button(page, "Refuse and continue").click()
    expect(card(page, hold)).to_contain_text("Refused by dana")
    turns = set((team.folder / "access.log").read_text().split())
    assert turns >= {f"127.0.0.1:{server.port}" for server in (team.one, team.two)}


def test_every_page_works_through_the_proxy_on_either_replica(team, page):
    for _ in range(5):
        run, _ = checked(team.one, CALL, agent_id="inviter", goal="Invite the new joiners")
        run.decide("approve")
    page.goto(f"{team.url}/overview")
    sign_in(page)
    expect(page.locator(".habit")).to_contain_text("Approved 5 times in 5")
    page.get_by_role("link", name="inviter").click()
    page.get_by_label("Search").fill("JOINERS")
    button(page, "Filter").click()
    expect(page.locator(".runs li")).to_have_count(5)
    page.get_by_role("link").filter(has_text=run.id).click()
    expect(page.get_by_text("Record verified")).to_be_visible()
    expect(page.get_by_role("link", name="public key")).to_have_attribute("href", "/guard/api/key")
    team.two.api.post(f"/api/runs/{run.id}/halt")
    expect(page.locator("#lead")).to_contain_text("was halted by operator")

    page.get_by_role("link", name="Declare").click()
    page.get_by_label("Goal").fill("Tidy the wiki")
    button(page, "Review").click()
    button(page, "Seal intent").click()
    expect(page.locator("#variables")).to_contain_text(f"OPENAI_BASE_URL={team.url}/v1")


def test_a_group_gives_its_role_until_the_settings_change(team, page, start_server):
    page.goto(team.url + "/")
    sign_on(page, "omar")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Runs", "Overview"])
    (cookie,) = [each for each in page.context.cookies() if each["name"].startswith("zt_")]
    ((left,),) = team.one.sql(
        "SELECT expires - extract(epoch FROM now()) FROM sign_ins WHERE name LIKE 'omar%'"
    )
    assert 11 * 3_600 < left <= 12 * 3_600

    place = cookie["path"].removeprefix("/guard") + "/runs"
    headers = {"cookie": f"{cookie['name']}={cookie['value']}"}
    stricter = {"server": {"oidc": team.oidc | {"roles": {"operator": "sre"}}}}
    changed = start_server(stricter, team.env | {"ZT_HOME": str(team.one.home)})
    assert team.two.client().get(place, headers=headers).status_code == 200
    assert changed.client().get(place, headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("person", "why"),
    [
        ("intern", "is in no group"),
        ("loner", "sent no groups"),
        ("claimant", "has not verified"),
        ("cancel", "did not sign you in"),
    ],
)
def test_sign_on_says_why_it_lets_someone_not_in(team, page, person, why):
    page.goto(team.url + "/")
    sign_on(page, person)
    expect(page.get_by_role("alert")).to_contain_text(why)
    assert not [each for each in page.context.cookies() if "zt_session" in each["name"]]


def test_the_provider_s_answer_signs_in_only_the_browser_that_asked_and_only_once(team, page):
    seen = []
    page.on("request", lambda request: "/oidc/callback" in request.url and seen.append(request))
    page.goto(team.url + "/")
    sign_on(page, "dana")
    expect(page.get_by_role("navigation")).to_be_visible()
    place, own = seen[0].url.removeprefix(team.url), seen[0].all_headers()["cookie"]
    host = {"host": httpx.URL(team.url).netloc.decode()}
    for cookie, why in (("a=b", "not begun"), ("zt_oidc=other.", "not begun"), (own, "invalid_gr")):
        answer = team.one.client().get(place, headers=host | {"cookie": cookie})
        assert why in answer.text
        assert "set-cookie" not in answer.headers


def test_sign_on_that_cannot_work_says_so(team, start_server, tmp_path):
    gone = {"server": {"oidc": team.oidc | {"issuer": f"http://127.0.0.1:{free_port()}"}}}
    server = start_server(gone, {"OIDC_SECRET": SECRET})
    answer = server.client().get("/oidc/start")
    assert (answer.status_code, "ConnectError" in answer.text) == (503, True)
    unset = run_zt("serve", "--port", 0, home=tmp_path / "home", cwd=server.folder)
    assert (unset.returncode, "OIDC_SECRET is not set" in unset.stderr) == (2, True)


def test_the_forms_work_without_javascript(team, browser):
    (run, hold), (other, lost) = checked(team.one, CALL), checked(team.one, CALL)
    with browser.new_page(java_script_enabled=False, ignore_https_errors=True) as page:
        page.goto(f"{team.url}/holds/{hold['hold_id']}")
        sign_on(page, "dana")
        page.get_by_label("Note").fill("Fine")
        page.get_by_text("Approve and remember").click()
        button(page, "For this run").click()
        expect(page.locator(".outcome")).to_contain_text("Approved by dana")
        assert decided(team, hold)["note"] == "Fine"
        page.get_by_role("link", name="Grants").click()
        button(page, "Revoke").click()
        expect(page.get_by_text("No grant is in force")).to_be_visible()
        assert run.events("grant_revoked")

        page.get_by_role("link", name="Inbox").click()
        card(page, lost).get_by_label("Note").fill("Not this one")
        other.decide("approve")
        button(card(page, lost), "Stop the run").click()
        expect(page.locator("main")).to_contain_text(re.compile("did not count.*Not this", re.S))
        button(page, "Stop the run now").click()
        expect(page.locator("#lead")).to_contain_text("was halted by dana")

        page.get_by_role("link", name="Declare").click()
        page.get_by_label("Goal").fill("Tidy the wiki")
        button(page, "Review").click()
        expect(button(page, "Seal intent")).to_be_visible()
        team.one.sql("UPDATE sign_ins SET expires = 0")
        button(page, "Seal intent").click()
        expect(page.locator("noscript .value")).to_have_text("Tidy the wiki")


def test_a_hold_is_decided_and_its_run_followed_in_firefox(team, tmp_path):
    name, token = add_token(team.one, "operator")
    with firefox(tmp_path) as window:

        def find(selector):
            return window.find_element("css selector", selector)

        def shows(words):
            script = "return document.readyState == 'complete' ? document.body.innerText : ''"
            eventually(lambda: words in (window.execute_script(script) or ""))

        window.navigate(team.url + "/")
        find("#token").send_keys(token)
        find("#by-token button").click()
        shows("Inbox")
        run, hold = checked(team.two, CALL)
        own = f'[data-hold="{hold["hold_id"]}"]'
        find(f"{own} .decision:not([inert]) textarea").send_keys("Not from this job")
        find(f"{own} .refuse").click()
        shows(f"Refused by {name}")
        assert decided(team, hold)["note"] == "Not from this job"
        find(f"{own} .outcome a").click()
        shows("Record verified")
        check(run, calling(("read_database", {"query": "SELECT 1"})))
        shows("Step 2 scored")
