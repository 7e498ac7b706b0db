"""Signing in, and the checks on every request."""

import re
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from support.console import Visitor, add_token, held, new_link
from support.server import FORKED_ZT, OPERATOR_TOKEN, clean_environment, in_background

PUBLIC = {"server": {"public_url": "https://ZT.corp.example:443/guard/"}}


def test_the_cookie_is_closed_to_scripts_and_other_sites(operator):
    attributes = operator.answer.headers["set-cookie"].lower().split("; ")
    assert {"httponly", "samesite=strict", f"path={operator.base}"} <= set(attributes)
    assert OPERATOR_TOKEN not in operator.cookie


def test_only_a_person_s_live_token_signs_in(server):
    name, revoked = add_token(server, "operator")
    server.api.post(f"/api/tokens/{name}/revoke")
    for token in ("", "wrong", "é\0", revoked, server.declare().token):
        refused = Visitor(server, token).answer
        assert (refused.status_code, "set-cookie" in refused.headers) == (401, False)
    assert Visitor(server, f" {OPERATOR_TOKEN}\n").signed_in


def test_a_link_signs_in_one_of_those_who_race_for_it(server):
    link = new_link(server)
    racers = [in_background(Visitor, server, link=link) for _ in range(6)]
    assert sum(racer.result(60).signed_in for racer in racers) == 1


def test_a_link_has_the_role_of_the_token_that_made_it(server):
    _, token = add_token(server, "auditor")
    link = server.client(token).post("/api/sign-in-links").json()["url"]
    assert Visitor(server, link=link).get("/pulse").status_code == 403


def test_a_link_is_no_session_and_a_session_no_link_or_token(server, operator):
    name, _, secret = operator.cookie.partition("=")
    assert not Visitor(server, link=f"#{secret}").signed_in
    assert server.client(secret).get("/api/holds").status_code == 401
    cookie = {"cookie": f"{name}={urlsplit(new_link(server)).fragment}"}
    assert server.client().get(f"{operator.base}/runs", headers=cookie).status_code == 401


def test_links_and_sessions_expire_and_are_stored_as_hashes(server, operator):
    link = new_link(server)
    stored = str(server.sql("SELECT * FROM sign_ins"))
    assert urlsplit(link).fragment not in stored
    assert operator.cookie.partition("=")[2] not in stored
    server.sql("UPDATE sign_ins SET expires = expires - 16 * 60")
    assert not Visitor(server, link=link).signed_in
    assert operator.get("/runs").status_code == 200
    server.sql("UPDATE sign_ins SET expires = expires - 7 * 86400")
    assert operator.get("/runs").status_code == 401


def test_a_cookie_from_another_port_does_not_displace_the_session(operator):
    cookies = f"{operator.cookie}; zt_session=planted"
    assert operator.get("/runs", headers={"cookie": cookies}).status_code == 200


def test_signing_out_ends_the_session_for_a_copy_of_its_cookie_too(operator):
    operator.post("/sign-out")
    assert operator.get("/runs", headers={"cookie": operator.cookie}).status_code == 401


def test_a_session_works_on_a_replica_that_takes_its_token(start_server):
    first = start_server()
    visitor, home = Visitor(first), {"ZT_HOME": str(first.home)}
    for variables, status in ((home, 200), (home | {"ZT_TOKEN": f"{OPERATOR_TOKEN}-new"}, 401)):
        replica = start_server(env=variables)
        assert visitor.client.get(f"{replica.url}{visitor.base}/runs").status_code == status


def test_a_private_server_takes_only_its_own_link(start_server, provider, tmp_path):
    shared = start_server(PUBLIC)
    _, named = add_token(shared, "operator")
    visitor, link = Visitor(shared), new_link(shared)
    agent = "import os; print(os.environ['ANTHROPIC_BASE_URL'], flush=True); input()"
    with subprocess.Popen(
        [*FORKED_ZT, "run", "--goal", "Wait", "--", sys.executable, "-c", agent],
        env=clean_environment(shared.home, **shared.env),
        cwd=shared.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as run:
        private = run.stdout.readline().strip()
        for form in ({"token": OPERATOR_TOKEN}, {"token": named}, {"link": link.split("#")[1]}):
            assert visitor.client.post(f"{private}/sign-in", data=form).status_code == 401
        assert visitor.client.get(f"{private}{visitor.base}/runs").status_code == 401
        # It shares the policy, but the public address is the other server's.
        assert visitor.client.get(private, headers={"host": "zt.corp.example"}).status_code == 403
        run.communicate("\n", 60)
    assert Visitor(shared, link=link).signed_in


@pytest.mark.parametrize(
    ("wanted", "place"),
    [
        ("/holds/hold_1", "/holds/hold_1"),
        ("/runs/caf%C3%A9:1/stops/4", "/runs/caf%C3%A9:1/stops/4"),
        ("/runs?state=held", "/runs?state=held"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("https://elsewhere.example/runs", "/"),
        ("/../../api/key", "/"),
        ("/runs\r\nset-cookie: a=b", "/"),
    ],
)
def test_signing_in_leads_only_to_the_console_s_pages(server, wanted, place):
    answer = server.client().post("/sign-in", data={"token": OPERATOR_TOKEN, "next": wanted})
    assert re.fullmatch(r"/s/\w+" + re.escape(place), answer.headers["location"])


def test_a_form_from_elsewhere_changes_nothing(server, provider, operator):
    run, hold, _ = held(server, provider)
    forgeries = [
        {"csrf": ""},
        {"csrf": "é"},
        {"csrf": Visitor(server).csrf},
        {"headers": {"origin": "http://127.0.0.1:1"}},
        {"headers": {"origin": "null"}},
        {"headers": {"sec-fetch-site": "same-site"}},
    ]
    places = [
        f"/holds/{hold['hold_id']}/{decision}" for decision in ("approve", "refuse", "reject")
    ]
    for place in (*places, f"/runs/{run.id}/halt", "/declare", "/sign-out"):
        for forgery in forgeries:
            assert operator.post(place, goal="Go", **forgery).status_code == 403, (place, forgery)
    assert run.state == "held"
    elsewhere = {"origin": "https://elsewhere.example"}
    assert operator.client.post(
        "/sign-in", data={"token": OPERATOR_TOKEN}, headers=elsewhere
    ).is_error
    assert operator.post(places[0], {"origin": server.url}).status_code == 303
    assert run.state == "running"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:9001", "[::1]:9001", "[::1]", "192.0.2.7")),
        *((host, 403) for host in ("rebound.example", "127.0.0.1.rebound.example:9001", "")),
    ],
)
def test_a_host_name_that_a_stranger_could_own_is_refused(operator, host, status):
    headers = {"host": host, "cookie": operator.cookie}
    assert operator.get("/runs", headers=headers).status_code == status
    assert operator.client.get("/", headers=headers).status_code == status


def test_behind_a_proxy_everything_is_under_the_public_url(start_server):
    server = start_server(PUBLIC)
    printed = server.zt("console").stdout.strip()
    assert printed.startswith("https://zt.corp.example/guard/sign-in#")
    proxied = {"host": "zt.corp.example", "origin": "https://zt.corp.example"}
    answer = server.client().post("/sign-in", data={"link": printed.split("#")[1]}, headers=proxied)
    base, cookie = answer.headers["location"], answer.headers["set-cookie"]
    assert base.startswith("/guard/s/")
    assert "; Secure" in cookie
    headers = proxied | {"cookie": cookie.partition(";")[0]}
    inbox = server.client().get(base.removeprefix("/guard"), headers=headers)
    assert inbox.status_code == 200
    assert set(re.findall(r'(?:href|src|action)="(/[^/"]*)', inbox.text)) == {"/guard"}


def test_every_page_forbids_outside_and_inline_content(server, operator):
    answers: list[httpx.Response] = [
        operator.client.get("/"),
        operator.client.get("/s/unknown/runs"),
        *map(operator.get, ("/", "/runs", "/runs/unknown", "/runs?state=odd", "/declare")),
    ]
    assert [answer.status_code for answer in answers] == [200, 401, 200, 200, 404, 400, 200]
    for answer in answers:
        rules = dict(r.split(" ", 1) for r in answer.headers["content-security-policy"].split("; "))
        assert set(rules.values()) == {"'none'", "'self'"}
        assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
        assert answer.headers["cache-control"] == "no-store"
        assert answer.headers["content-type"].startswith("text/html")
