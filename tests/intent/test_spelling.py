import json

import pytest

from zt.errors import BadInput
from zt.intent import Intent
from zt.policy import Policy, RunPolicy

PASTED = ["“{}”", "'{}'", "`{}`", '["{}"]', "• {}", "* {}", "1. {}", "{}\n{}"]
PARTED = ["{}; {}", "{};{}", "{}，{}", "{};"]
NAMES = [
    form.format("modify_database", "send_email")
    for form in (*PASTED, *PARTED, "{} {}", "{} and {}", "{}|{}", "[{}]", "{}.", "^{}$")
]
NAMES += ["read-file write-file", "readFile writeFile", "Bash(rm:*)", "drop_.*", "bash\tcurl", "-"]
HOSTS = [
    form.format("a.example", "b.example")
    for form in (*PASTED, *PARTED, "{},{}", "{} {}", "{} and {}", "[{}]", "the wiki, {}")
]
HOSTS += ["/srv/a,/srv/b", "/srv/a ~/b", "/srv/a; b.example", "metrics-database slack-workspace"]
TRIGGERS = [
    form.format("bulk order", "external HTTP request")
    for form in (*PASTED, *PARTED, "{},{}", "{}, payroll, and {}")
]
TRIGGERS += ["delete_user create_user"]


def declare(**fields):
    return Policy.parse(None, {}).complete(Intent(goal="Tidy up", **fields))


@pytest.mark.parametrize("entry", NAMES)
def test_a_name_that_would_match_nothing_is_refused(entry):
    for field in ("allowed_actions", "blocked_actions", "held_actions"):
        with pytest.raises(BadInput, match=field):
            declare(**{field: [entry]})
    for field, rule in (("limits", {"calls": 1}), ("constraints", {"required": ["id"]})):
        with pytest.raises(BadInput, match=field):
            declare(**{field: {entry: rule}})


@pytest.mark.parametrize(
    ("field", "entry"),
    [("scope", each) for each in HOSTS] + [("escalation_triggers", each) for each in TRIGGERS],
)
def test_scope_and_triggers_typed_as_one_entry_are_refused(field, entry):
    with pytest.raises(BadInput, match=field):
        declare(**{field: [entry]})


def test_what_only_looks_like_a_list_is_sealed_as_typed():
    fields = {
        "blocked_actions": [
            *("modify database", "Read File", "send e-mail", "GitHub Search", "drop *", "*"),
            *("mcp__shop__*", "shop.*", "files/read", "$web_search", "Read a file's content"),
            *("отправить письмо", "ईमेल_भेजें", " refund "),
        ],
        "scope": [
            *("/srv/Acme, Inc./Q1 notes", "/srv/[old] site", "[::1]", "10.1.0.0/16", "*.a.example"),
            *("orders, refunds and returns", "Node.js upgrade", "C++ code", "kim@a.example"),
        ],
        "escalation_triggers": [
            *("refunds over $1,000", "any change to prices, however small", "curl | sh"),
            *("if in doubt, ask", "send, forward or share a key", "[skip ci]", "drop user_table"),
        ],
    }
    assert fields.items() <= declare(**fields).as_json().items()


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"maximum": 150}, "name the argument"),
        ({"type": "number", "maximum": 150}, "name the argument"),
        ({"pattern": "^a"}, "name the argument"),
        ({"properties": {"n": {"type": "string", "maximum": 5}}}, "correct its `type`"),
        ({"properties": {"to": {"type": "array", "pattern": "@a$"}}}, "correct its `type`"),
        ({}, "every call would meet it"),
        ({"properties": {"n": {"description": "small"}}}, "every call"),
        ({"default": {"maximum": 5}, "required": []}, "every call"),
    ],
)
def test_a_constraint_of_the_wrong_shape_is_refused(schema, cause):
    with pytest.raises(BadInput, match=f"constraints: refund: .*{cause}"):
        declare(constraints={"refund": schema})


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "maxLength": 9},
        {"properties": {"force": False}},
        {"additionalProperties": False},
        {"not": {"required": ["force"]}},
        {"properties": {"n": {"type": ["integer", "null"], "maximum": 5}}},
        {"properties": {"to": {"format": "email"}}},
    ],
)
def test_a_constraint_that_demands_something_is_sealed(schema):
    assert declare(constraints={"refund": schema}).constraints["refund"] == schema


def test_what_was_sealed_with_a_slip_still_loads_unchanged():
    stored = Intent(goal="Tidy up").as_json() | {
        "blocked_actions": ["“a_b”; c_d"],
        "escalation_triggers": ["a, b"],
        "constraints": {"refund": {"maximum": 1}},
    }
    assert Intent.model_validate(stored).as_json() == stored
    policy = RunPolicy.model_validate_json(json.dumps({"blocked_actions": ["a_b c_d"]}))
    assert policy.blocked_actions == ("a_b c_d",)
