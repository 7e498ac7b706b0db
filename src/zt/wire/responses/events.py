"""A finished output item as the events that the provider would send for it."""

from collections.abc import Iterator

from zt.jsontext import Json
from zt.wire.relay import unsent
from zt.wire.shapes import members, type_of

#: An event's type, less "response.", and its fields.
Events = Iterator[tuple[str, Json]]

#: For each item that has deltas, the field that they build and the stem of their type.
STREAMED = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
    "mcp_call": ("arguments", "mcp_call_arguments"),
    "code_interpreter_call": ("code", "code_interpreter_call_code"),
}
_WITH_STATUS_EVENTS = frozenset(
    {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"}
    | {"mcp_call", "mcp_list_tools"}
)
#: For each kind of item and part, the field that holds its text and the stem of its deltas' type.
_PARTS = {
    ("message", "output_text"): ("text", "output_text"),
    ("message", "refusal"): ("refusal", "refusal"),
    ("reasoning", "reasoning_text"): ("text", "reasoning_text"),
    ("reasoning", "summary_text"): ("text", "reasoning_summary_text"),
}


def begun_text(item: Json) -> Events:
    """The start of a message whose text is still to come."""
    yield _added(item)
    part = {"type": "output_text", "text": "", "annotations": []}
    yield "content_part.added", {"item_id": item.get("id"), "content_index": 0, "part": part}


def of_item(item: Json, sent_text: list[str], previews: list[Json]) -> Events:
    """`sent_text` has followed `begun_text` already, if there is any."""
    kind, at = type_of(item), {"item_id": item.get("id")}
    if not sent_text:
        yield _added(item)
    if kind in ("message", "reasoning"):
        for n, part in enumerate(members(item.get("summary"))):
            yield from _of_part(
                kind, "reasoning_summary_part", {**at, "summary_index": n}, part, []
            )
        for n, part in enumerate(members(item.get("content"))):
            sent = sent_text if n == 0 else []
            yield from _of_part(kind, "content_part", {**at, "content_index": n}, part, sent)
    if kind in STREAMED and isinstance(text := item.get(STREAMED[kind][0]), str):
        key, stem = STREAMED[kind]
        name = {"name": item.get("name")} if kind == "function_call" else {}
        yield f"{stem}.delta", {**at, "delta": text}
        yield f"{stem}.done", {**at, **name, key: text}
    if kind == "image_generation_call":
        yield from ((f"{kind}.partial_image", {**preview, **at}) for preview in previews)
    if kind in _WITH_STATUS_EVENTS and item.get("status") in (None, "completed"):
        yield f"{kind}.{'failed' if item.get('error') else 'completed'}", at
    yield "output_item.done", {"item": item}


def _added(item: Json) -> tuple[str, Json]:
    kind, begun = type_of(item), dict(item)
    if "status" in item:
        begun["status"] = "in_progress"
    if kind in STREAMED and isinstance(item.get(STREAMED[kind][0]), str):
        begun[STREAMED[kind][0]] = ""
    if kind == "message" or (kind == "reasoning" and item.get("content")):
        begun["content"] = []
    if kind == "reasoning":
        begun["summary"] = []
    return "output_item.added", {"item": begun}


def _of_part(kind: str, stem: str, at: Json, part: Json, sent: list[str]) -> Events:
    key, deltas = _PARTS.get((kind, type_of(part)), ("", ""))
    if not key or not isinstance(part.get(key), str):
        yield f"{stem}.added", {**at, "part": part}
    else:
        logprobs = {"logprobs": part.get("logprobs") or []} if deltas == "output_text" else {}
        if not sent:
            lists: Json = {name: [] for name in ("annotations", "logprobs") if name in part}
            yield f"{stem}.added", {**at, "part": {**part, key: "", **lists}}
        if rest := unsent(part[key], sent):
            yield f"{deltas}.delta", {**at, "delta": rest, **logprobs}
        for n, annotation in enumerate(members(part.get("annotations"))):
            note = {"annotation_index": n, "annotation": annotation}
            yield "output_text.annotation.added", {**at, **note}
        yield f"{deltas}.done", {**at, key: part[key], **logprobs}
    yield f"{stem}.done", {**at, "part": part}
