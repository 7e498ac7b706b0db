"""The JSON Schemas in an intent's `constraints`."""

from jsonschema import Draft202012Validator, SchemaError

from zt.jsontext import Json


def check_schema(tool: str, schema: Json) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(
            f"{tool}: not a JSON Schema at {error.json_path}: {error.message[:200]}"
        ) from None
