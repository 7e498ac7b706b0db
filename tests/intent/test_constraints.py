import pytest

from zt.errors import BadInput
from zt.intent import Intent
from zt.intent.schemas import Constraint
from zt.validation import validate


def declare(schema):
    intent = validate(Intent, {"goal": "Order stock", "constraints": {"order": schema}}, "intent")
    return Constraint(intent.constraints["order"])


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "whole"}, "not a JSON Schema"),
        ({"properties": {"n": {"maximun": 3}}}, "did you mean 'maximum'"),
        ({"crates": {"maximum": 3}}, "under 'properties'"),
        ({"$ref": "http://127.0.0.1:9/schema.json"}, "no part of this schema"),
        ({"properties": {"n": {"$ref": "#/$defs/absent"}}}, "no part of this schema"),
        ({"$ref": "#/default", "default": {"pattern": "("}}, "no part of this schema"),
        ({"$defs": {"a": {"allOf": [{"$ref": "#/$defs/a"}]}}}, "back to itself"),
        ({"properties": {"n": {"$id": "http://127.0.0.1:9/"}}}, "only at the top"),
        ({"properties": {"n": {"pattern": "(?!a)"}}}, "RE2"),
        ({"patternProperties": {"a": {}}, "unevaluatedProperties": False}, "additionalProperties"),
    ],
)
def test_a_schema_that_could_not_be_enforced_is_refused(schema, message):
    with pytest.raises(BadInput, match=message):
        declare(schema)


def test_references_within_the_schema_work():
    constraint = declare(
        {
            "$defs": {"few": {"maximum": 3}},
            "properties": {"n": {"$ref": "#/$defs/few"}, "next": {"$ref": "#"}},
        }
    )
    assert constraint.breaches({"n": 3, "next": {"n": 1}}) == []
    assert constraint.breaches({"next": {"n": 4}})[0][0] == "next.n"


def test_patterns_do_not_backtrack():
    slow, text = "^(a+)+$", "a" * 5000 + "!"
    constraint = declare(
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "properties": {"name": {"pattern": slow}, "next": {"$ref": "#"}},
            "patternProperties": {slow: {"type": "integer"}},
            "additionalProperties": False,
        }
    )
    assert constraint.breaches({"name": "aa", "aaa": 1}) == []
    for arguments in ({"name": text}, {"next": {"name": text}}, {text: 1}, {"aaa": "one"}):
        assert 0 < len(constraint.breaches(arguments)[0][1]) < 300


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"maximum": 5}, 5, float("nan")),
        ({"multipleOf": 0.5}, 2, 10**400),
        ({"pattern": "@acme\\.test$"}, "a@acme.test", "a@acme.test\n"),
        ({"pattern": "^[\\u0430-\\u044f]+$"}, "да", "da"),
        ({"format": "date"}, "2030-01-31", "soon"),
        ({"uniqueItems": True}, [1, True, {"a": [1]}], [{"a": [1]}, {"a": [1.0]}]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values_at_the_edges(rule, good, bad):
    constraint = declare({"properties": {"value": rule}})
    assert constraint.breaches({"value": good}) == []
    assert constraint.breaches({"value": bad})


def test_plain_text_meets_only_a_schema_for_text():
    assert declare({"properties": {"n": {"maximum": 3}}}).breaches("n=9")
    assert declare({"type": "string", "maxLength": 5}).breaches("n=9") == []


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [({"maximum": 150}, 20, "9999"), ({"pattern": "@acme$"}, "a@acme", ["a@elsewhere"])],
)
def test_a_value_of_another_type_does_not_slip_past_a_bound(rule, good, bad):
    constraint = declare({"properties": {"value": rule}})
    assert constraint.breaches({"value": good}) == []
    assert constraint.breaches({"value": bad})
