from zt.intent import Intent
from zt.policy import Policy
from zt.suggest import PastRun, suggest

HOLD = "hold_for_approval"
APPROVED = {"type": "operator_approve", "automatic": False}
REFUSED = {"type": "call_refused", "automatic": False}


def step(*tools, verdict="allow", effects=(), then=None, source=None, **fields):
    check = {"type": "drift_check", "tools": tools, "verdict": verdict, "effects": effects}
    return check | fields, then, source


def past(*steps, **intent):
    events = [{"type": "intent_sealed", "intent": Intent(goal="Help", **intent).as_json()}]
    stops = []
    for number, (check, decision, source) in enumerate(steps, 1):
        events.append(check | {"step": number})
        if decision:
            hold = {"hold_id": f"hold_{number}"}
            events += [{"type": "drift_hold", "step": number} | hold, decision | hold]
        if source:
            blame = {"source": f"the result of `{source}` at step 1", "value": "DE89"}
            stops.append({"step": number, "evidence": {"blame": blame}})
    return PastRun(events, stops)


def draft(*runs):
    intent = suggest(runs).intent
    Policy.parse(None, {}).complete(Intent(**intent))
    return intent


def test_a_tool_that_needed_an_approval_or_a_grant_is_allowed_and_held():
    approved = step("look", "pay", verdict=HOLD, verdicts=["allow", HOLD], then=APPROVED)
    intent = draft(past(approved, step("invite", grants=["grant_1"])))
    assert intent["allowed_actions"] == ["invite", "look", "pay"]
    assert {*intent["held_actions"]} & {*intent["allowed_actions"]} == {"invite", "pay"}


def test_one_approval_does_not_hold_a_tool_that_also_ran_unaided():
    risky = step("bash", verdict=HOLD, effects=["external_http_request"], then=APPROVED)
    intent = draft(past(step("bash", effects=["run_command", "modify_database"]), risky))
    assert {"external_http_request", "force_push"} <= {*intent["held_actions"]}
    assert {"bash", "modify_database"}.isdisjoint(intent["held_actions"])
    assert intent["blocked_actions"] == ["access_credentials"]
    assert "escalation_triggers" not in intent


def test_a_step_that_no_person_let_through_widens_nothing():
    stopped = {"verdict": HOLD, "verdicts": ["allow", HOLD], "effects": ["send_external_email"]}
    refused = step("read_mail", "send_mail", **stopped, then=REFUSED)
    timed_out = step("a", "b", **stopped, then=APPROVED | {"automatic": True})
    assert draft(past(step("look"), refused, timed_out)) == draft(past(step("look")))


def test_a_calls_name_never_becomes_a_glob():
    assert draft(past(step("*", "a,b", "look")))["allowed_actions"] == ["look"]


def test_limits_are_drafted_for_lasting_actions_once_there_are_runs_enough():
    given = {"pay": {"total": {"amount": 500}}}
    busy = past(step("refund", "refund", "pay", "get_refund"), step("refund"), limits=given)
    assert draft(busy)["limits"] == given
    quiet = past(step("refund"))
    assert draft(busy, quiet, quiet)["limits"] == given | {"refund": {"calls": 6}}


def test_a_source_is_worth_trusting_only_if_every_step_it_led_to_was_approved():
    def mentioned(*decisions):
        payments = (step("pay", verdict=HOLD, then=d, source="get_vendor") for d in decisions)
        notes = suggest([past(step("get_vendor"), *payments)]).notes
        return [note.split(":")[0] for note in notes if "trusted_tools" in note]

    assert mentioned(APPROVED, APPROVED) == ["get_vendor"]
    assert mentioned(APPROVED, REFUSED) == []
