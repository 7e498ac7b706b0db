import json

import pytest

from zt.errors import BadInput
from zt.intent import Intent
from zt.policy import Policy
from zt.validation import validate


def limited(limit):
    return validate(Intent, {"goal": "Refund", "run_id": "r", "limits": {"refund": limit}}, "it")


def test_empty_limits_and_held_actions_are_no_part_of_the_hash():
    intent = Intent(goal="Refund", held_actions=[], limits={})
    assert intent.as_json().keys().isdisjoint({"held_actions", "limits"})


def test_a_whole_number_is_stored_alike_however_it_was_written():
    one, other = limited({"total": {"amount": 500}}), limited({"total": {"amount": 500.0}})
    assert json.dumps(one.as_json()) == json.dumps(other.as_json())
    assert Intent.model_validate(one.as_json()).hash() == other.hash()
    assert limited({"calls": 0}).as_json()["limits"] == {"refund": {"calls": 0}}


@pytest.mark.parametrize(
    "limit",
    [3, {}, {"call": 3}, {"total": 500}, {"total": {}}]
    + [{"calls": calls} for calls in (-1, 1.5, True, "3")]
    + [{"total": {"amount": n}} for n in (-1, True, "500", None, float("nan"), float("inf"))],
)
def test_a_limit_that_could_not_be_enforced_is_refused(limit):
    with pytest.raises(BadInput, match=r"limits\.refund"):
        limited(limit)


def test_the_policy_adds_to_the_held_actions():
    shared, own = ({"intent_monitoring": {"held_actions": [name]}} for name in "ab")
    policy = Policy.parse({"policy": shared, "agents": {"default": own}}, {})
    assert policy.complete(Intent(goal="Go", held_actions=["c"])).held_actions == ("c", "a", "b")
