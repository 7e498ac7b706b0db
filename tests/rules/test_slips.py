import json

import pytest

from zt.intent import Intent
from zt.policy import RunPolicy
from zt.rules.slips import find_slips
from zt.transcript import Tool

TOOLS = [
    Tool("mcp__shop__refund", schema=json.dumps({"properties": {"amount": {}, "order": {}}})),
    *map(Tool, ["delete_user", "update_user", "Bash", "Write"]),
]


def slips(tools=TOOLS, **fields):
    return find_slips(Intent(goal="Help", **fields), RunPolicy(), tools)


@pytest.mark.parametrize(
    ("entry", "meant"),
    [
        ("modify_databse", "modify_database"),
        ("delete_users", "delete_user"),
        ("user_delete", "delete_user"),
        ("refnud", "mcp__shop__refund"),
        ("mcp__store__refund", "mcp__shop__refund"),
        ("bsah", "Bash"),
        ("updte_*", "update_user"),
    ],
)
def test_a_name_near_a_tool_or_an_effect_is_pointed_out(entry, meant):
    for fields in (
        {"blocked_actions": [entry]},
        {"held_actions": [entry]},
        {"limits": {entry: {"calls": 1}}},
    ):
        (slip,) = slips(**fields)
        assert f"`{entry}`" in slip
        assert slip.endswith(f"Did you mean `{meant}`?")


def test_names_that_match_or_are_far_from_every_tool_are_no_slips():
    blocked = ["Refund", "delete *", "delete_user", "delete_users", "create_user", "drop_*", "sh"]
    assert slips(blocked_actions=[*blocked, "credential access", "send_sms"]) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"blocked_actions": ["Bash Write"]},
        {"held_actions": ["anything that costs money"]},
        {"constraints": {"send_email": {"required": ["to"]}}},
        {"limits": {"reimburse": {"calls": 1}}},
    ],
)
def test_an_entry_that_can_do_nothing_is_pointed_out_once_the_tools_are_known(fields):
    assert "does nothing" in slips(**fields)[0]
    assert slips(tools=[], **fields) == []


def test_an_argument_that_the_tool_lacks_is_pointed_out():
    def found(tool, argument):
        schema = {"properties": {argument: {"maximum": 5}}}
        return slips(constraints={tool: schema}, limits={tool: {"total": {argument: 5}}})

    assert ["`Amount`" in slip for slip in found("refund", "Amount")] == [True, True]
    assert found("refund", "amount") == found("delete_user", "unstated") == []


def test_a_trigger_with_a_comma_is_said_to_be_one_phrase():
    (slip,) = slips(escalation_triggers=["a change of price, however small", "over $1,000"])
    assert "one phrase" in slip
