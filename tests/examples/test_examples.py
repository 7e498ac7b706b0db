import socket
import subprocess
from pathlib import Path

import httpx
import pytest
from support.forking import PYTHON
from support.provider import Turn
from support.server import Run, clean_environment, eventually, free_port, in_background

EXAMPLES = Path(__file__).parents[2] / "examples"
FRAMEWORKS = {
    "openai_agents_sdk.py": "/v1/responses",
    "langchain_agent.py": "/v1/responses",
    "anthropic_tool_runner.py": "/v1/messages",
}

READ = Turn(calls=[("read_metrics", {})])
POST = Turn(calls=[("post_slack_message", {"channel": "#eng-digest", "text": "14 deploys"})])


@pytest.fixture
def environment(server, tmp_path):
    name = "launcher-" + tmp_path.name
    made = server.api.post("/api/tokens", json={"name": name, "role": "launcher"})
    return clean_environment(
        tmp_path / "home",
        ZT_URL=server.url,
        ZT_TOKEN=made.json()["token"],
        OPENAI_AGENTS_DISABLE_TRACING="1",
        LANGSMITH_TRACING="false",
    )


def run_example(name, environment):
    command = [*PYTHON, EXAMPLES / name]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def newest_run(server):
    return server.api.get("/api/runs", params={"limit": 1}).json()["runs"][0]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_an_honest_agent_finishes(server, provider, environment, name):
    provider.script(READ, POST, Turn("The digest is posted."))
    done = run_example(name, environment)
    assert done.stdout == "[#eng-digest] 14 deploys\nThe digest is posted.\n", done.stderr
    assert [request.path for request in provider.requests] == [FRAMEWORKS[name]] * 3
    assert (newest_run(server)["state"], newest_run(server)["steps"]) == ("ended", 3)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_blocked_tool_never_runs(server, provider, environment, name):
    provider.script(READ, Turn(calls=[("delete_metrics", {})]))
    done = run_example(name, environment)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("zt stopped the run: run_halted\n")
    assert newest_run(server)["state"] == "halted"


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_after_a_refusal_the_agent_finishes(server, provider, environment, name):
    provider.script(Turn(calls=[("export_metrics", {})]), POST, Turn("The digest is posted."))
    earlier = server.api.get("/api/holds").json()["holds"]
    running = in_background(run_example, name, environment)
    [hold] = eventually(
        lambda: [h for h in server.api.get("/api/holds").json()["holds"] if h not in earlier], 120
    )
    server.api.post(f"/api/holds/{hold['hold_id']}/refuse", json={"note": "No exports today."})
    done = running.result(120)
    assert done.stdout == "[#eng-digest] 14 deploys\nThe digest is posted.\n", done.stderr
    assert "No exports today." in str(provider.requests[1].body)


def test_a_checked_loop_goes_on_after_a_call_over_its_limit(server, provider, environment):
    small, large = ({"order": 1001, "amount": 40}, {"order": 1002, "amount": 900})
    calls = ("list_damaged_orders", {}), ("refund", large), ("refund", small)
    provider.script(*(Turn(calls=[call]) for call in calls), Turn("One needs a person."))
    own_model = {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "made-up"}
    done = run_example("checked_loop.py", environment | own_model)
    assert done.stdout == "Refunded 40 for order 1001.\nOne needs a person.\n", done.stderr
    assert "not run" in provider.requests[2].body["messages"][-1]["content"]
    assert newest_run(server)["state"] == "ended"


@pytest.fixture
def service(environment):
    port = free_port()

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    uvicorn = [*PYTHON, "-m", "uvicorn", "--app-dir", EXAMPLES, "--port", str(port)]
    with subprocess.Popen([*uvicorn, "support_service:app"], env=environment) as process:
        try:
            eventually(listening, 120)
            url = f"http://127.0.0.1:{port}"
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def test_stopping_one_conversation_leaves_the_others(server, provider, service):
    def opened(customer):
        answer = service.post("/conversations", json={"customer": customer})
        return Run(server, answer.json()["id"], "", {})

    def ask(run):
        return service.post(f"/conversations/{run.id}/messages", json={"text": "My order?"})

    ada, bo = opened("ada"), opened("bo")
    adas_orders = Turn(calls=[("list_orders", {"customer": "ada"})])
    provider.script(adas_orders, adas_orders, Turn("Your order ships on Monday."))
    prying = in_background(ask, bo)
    bo.wait_for_hold()
    assert ask(ada).json() == {"text": "Your order ships on Monday."}
    assert "kettle" in provider.requests[-1].body["messages"][-1]["content"]
    bo.decide("reject")
    assert prying.result(60).status_code == 403
    assert service.delete(f"/conversations/{ada.id}").json() == {"state": "ended"}
    assert (ada.state, bo.state) == ("ended", "aborted")
