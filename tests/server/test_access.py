"""Every route, called with every credential. A new route fails here until it is given a rule."""

import pytest
from fastapi.routing import iter_route_contexts
from support.console import Visitor, add_token, held
from support.keys import add_key

from zt.server import gateway
from zt.server.app import operator_app

ROLES = "operator", "launcher", "auditor"
#: Besides these, each role is tried as a session of the console.
BEARERS = *ROLES, "own run", "other run", "standing key", "revoked", "unknown", "nobody"
CALLERS = *BEARERS, *(f"signed-in {role}" for role in (*ROLES, "revoked"))

ANYONE = set(CALLERS)
OPERATE = {"operator"}
LAUNCH = {"operator", "launcher"}
AUDIT = {"operator", "auditor"}
RUNS = {"own run", "other run", "standing key"}


def signed_in(roles):
    return {f"signed-in {role}" for role in roles}


RULES = {
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /openapi.json": ANYONE,
    "HEAD /openapi.json": ANYONE,
    "GET /api/key": ANYONE,
    "GET /metrics": AUDIT,
    "POST /api/intent": LAUNCH,
    "GET /api/runs": AUDIT,
    "GET /api/runs/{run_id}": AUDIT,
    "GET /api/runs/{run_id}/events": AUDIT,
    "GET /api/runs/{run_id}/export": AUDIT,
    "GET /api/runs/{run_id}/evidence": OPERATE,
    "POST /api/runs/{run_id}/end": LAUNCH | {"own run"},
    "POST /api/runs/{run_id}/halt": OPERATE,
    "GET /api/holds": OPERATE,
    "GET /api/holds/{hold_id}": OPERATE,
    "POST /api/holds/{hold_id}/approve": OPERATE,
    "POST /api/holds/{hold_id}/reject": OPERATE,
    "POST /api/holds/{hold_id}/refuse": OPERATE,
    "GET /api/grants": OPERATE,
    "POST /api/grants/{grant_id}/revoke": OPERATE,
    "POST /api/checkpoints": AUDIT,
    "GET /api/tokens": OPERATE,
    "POST /api/tokens": OPERATE,
    "POST /api/tokens/{name}/revoke": OPERATE,
    "POST /api/sign-in-links": AUDIT,
    # These two take their proof from the request itself: Slack's signature, or the form.
    "POST /slack/actions": set(),
    "POST /sign-in": set(),
    # Single sign-on, which this server does not have.
    "GET /oidc/start": ANYONE,
    "GET /oidc/callback": ANYONE,
    # The sign-in form, whatever the address.
    "GET /": ANYONE,
    "GET /sign-in": ANYONE,
    "GET /declare": ANYONE,
    "GET /grants": ANYONE,
    "GET /overview": ANYONE,
    "GET /holds/{hold_id}": ANYONE,
    "GET /runs": ANYONE,
    "GET /runs/{run_id}": ANYONE,
    "GET /runs/{run_id}/stops/{seq}": ANYONE,
    "GET /static/{name}": ANYONE,
    "GET /s/{path_id}/": signed_in(ROLES),
    "POST /s/{path_id}/sign-out": signed_in(ROLES),
    "GET /s/{path_id}/pulse": signed_in(OPERATE),
    "GET /s/{path_id}/holds/{hold_id}": signed_in(OPERATE),
    "GET /s/{path_id}/holds/{hold_id}/card": signed_in(OPERATE),
    "POST /s/{path_id}/holds/{hold_id}/{verb}": signed_in(OPERATE),
    "GET /s/{path_id}/overview": signed_in(AUDIT),
    "GET /s/{path_id}/runs/{run_id}/head": signed_in(AUDIT),
    "GET /s/{path_id}/grants": signed_in(OPERATE),
    "POST /s/{path_id}/grants/{grant_id}/revoke": signed_in(OPERATE),
    "GET /s/{path_id}/runs": signed_in(AUDIT),
    "GET /s/{path_id}/runs/{run_id}": signed_in(AUDIT),
    "GET /s/{path_id}/runs/{run_id}/export": signed_in(AUDIT),
    "GET /s/{path_id}/runs/{run_id}/stops/{seq}": signed_in(OPERATE),
    "POST /s/{path_id}/runs/{run_id}/halt": signed_in(OPERATE),
    "GET /s/{path_id}/declare": signed_in(LAUNCH),
    "POST /s/{path_id}/declare": signed_in(LAUNCH),
    "POST /v1/chat/completions": RUNS,
    "POST /v1/responses": RUNS,
    "POST /v1/responses/input_tokens": RUNS,
    "POST /v1/messages": RUNS,
    "POST /v1/messages/count_tokens": RUNS,
    "POST /v1/check": RUNS,
    "POST /v1/scan": RUNS,
    "POST /v1/embeddings": RUNS,
    "POST /v1/moderations": RUNS,
    "GET /v1/models": RUNS,
    "POST /v1/models/{model}:generateContent": RUNS,
    "POST /v1/models/{model}:countTokens": RUNS,
    "POST /v1/models/{model}:embedContent": RUNS,
    "POST /v1/models/{model}:batchEmbedContents": RUNS,
}


def test_every_route_has_a_rule():
    routes = iter_route_contexts(operator_app(monitor=None).routes)
    served = {f"{method} {route.path}" for route in routes for method in route.methods}
    served |= {f"{method} /v1{path}" for method, path in gateway.ROUTES}
    assert served == set(RULES)


@pytest.fixture(scope="module")
def tokens(shared_server):
    return {role: add_token(shared_server, role)[1] for role in ROLES} | {
        "standing key": add_key(shared_server).token,
        "unknown": "zt_op_made-up",
        "nobody": None,
    }


@pytest.fixture(scope="module")
def new_sessions(shared_server, tokens):
    """The revoked token, and each role's session."""

    def sign_in():
        name, revoked = add_token(shared_server, "operator")
        everyone = {role: tokens[role] for role in ROLES} | {"revoked": revoked}
        sessions = {role: Visitor(shared_server, token) for role, token in everyone.items()}
        shared_server.api.post(f"/api/tokens/{name}/revoke")
        return revoked, sessions

    return sign_in


@pytest.fixture(scope="module")
def lasting_sessions(new_sessions):
    return new_sessions()


@pytest.mark.parametrize("route", RULES)
def test_a_route_admits_those_whom_its_rule_names(
    route, server, provider, tokens, new_sessions, lasting_sessions
):
    method, template = route.split()
    revoked, sessions = new_sessions() if "sign-out" in route else lasting_sessions
    if template.startswith("/v1/"):  # A held run's requests would wait.
        run, hold, waiting = server.declare(), {}, None
    else:
        run, hold, waiting = held(server, provider)
    bearers = tokens | {"revoked": revoked, "own run": run.token}
    bearers["other run"] = server.declare().token

    def call(caller):
        session = sessions.get(caller.removeprefix("signed-in ")) if caller not in BEARERS else None
        path_id = (session or sessions["operator"]).base.rpartition("/")[2]
        path = template.format_map(
            hold
            | {"path_id": path_id, "name": "console.css", "grant_id": "none", "model": "m"}
            | {"verb": "approve"}
        )
        if session:
            headers = {"cookie": session.cookie}
        else:
            headers = {"authorization": f"Bearer {bearers[caller]}"} if bearers[caller] else {}
        form = {"csrf": (session or sessions["operator"]).csrf}
        return client.request(method, path, headers=headers, data=form if "/s/" in path else None)

    before = run.events()
    with server.client() as client:
        for caller in ANYONE - RULES[route]:
            assert call(caller).status_code in (401, 403), caller
        assert run.events() == before
        for caller in sorted(RULES[route]):
            answer = call(caller)
            assert answer.status_code not in (401, 403), caller
            assert answer.status_code < (400 if method == "GET" and "oidc" not in route else 500), (
                caller
            )
            if RULES[route] == ANYONE:
                assert "digest-bot" not in answer.text
    if method != "POST":
        assert run.events() == before
    server.api.post(f"/api/runs/{run.id}/end")
    if waiting:
        # After a refusal zt asks the provider again, and would take the next test's reply.
        waiting.exception(30)


def test_the_apis_description_covers_the_refusal_that_bad_input_gets(server):
    described = server.api.get("/openapi.json").json()["paths"]["/api/intent"]["post"]["responses"]
    assert server.api.post("/api/intent", json={}).status_code == 400
    assert [status for status in described if status[0] == "4"] == ["4XX"]


def test_a_standing_key_cannot_sign_in(server, tokens):
    with server.client() as client:
        answer = client.post("/sign-in", data={"token": tokens["standing key"]})
    assert answer.status_code == 401
