"""An intent's fields, put together from a preset, a file and flags."""

from zt.jsontext import Json


def merged(*layers: Json) -> Json:
    """Lists add up, and the last of anything else wins."""
    fields: Json = {}
    for layer in layers:
        for field, value in layer.items():
            if not isinstance(value, list) or fields.get(field) is None:
                fields[field] = value
            elif isinstance(fields[field], list):  # else the earlier bad value stays, to be named
                fields[field] = fields[field] + value
    return fields
