import html

from support.chat import ask
from support.provider import Turn


def test_the_form_refuses_a_slip_and_keeps_what_was_typed(operator):
    answer = operator.post("/declare", goal="Help", blocked_actions="drop_table; refund")
    assert answer.status_code == 400
    assert "list each by itself" in answer.text
    assert ">drop_table; refund</textarea>" in answer.text


def test_the_form_seals_held_actions_and_limits(server, operator):
    typed = {"nonce": "reviewed", "held_actions": "refund, pay", "limits": '{"pay": {"calls": 2}}'}
    assert operator.post("/declare", goal="Help", run_id="limited", **typed).status_code == 201
    intent = server.api.get("/api/runs/limited").json()["intent"]
    assert (intent["held_actions"], intent["limits"]) == (["refund", "pay"], {"pay": {"calls": 2}})


def test_a_name_near_an_offered_tool_is_shown_after_the_first_step(server, provider, operator):
    run = server.declare(blocked_actions=["craete_user"])
    provider.script(Turn("Done."))
    ask(run)
    (slip,) = run.events("execution_start")[0]["slips"]
    assert slip.endswith("Did you mean `create_user`?")
    assert slip in server.zt("audit", run.id).stdout
    assert slip in server.log
    assert "matches no offered tool" in html.unescape(operator.get(f"/runs/{run.id}").text)
