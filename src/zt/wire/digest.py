"""Telling requests apart. No client sends an idempotency key."""

import hashlib
import json

from zt.jsontext import Json
from zt.wire.api import Api
from zt.wire.shapes import without

#: Claude Code changes these when it sends a request again without streaming.
_INCIDENTAL = "stream", "stream_options", "max_tokens", "max_completion_tokens", "max_output_tokens"


def request_digest(api: Api, body: Json) -> str:
    text = json.dumps([api.name, without(body, *_INCIDENTAL)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def end_user(body: Json) -> object:
    metadata = body.get("metadata")
    anthropic = metadata.get("user_id") if isinstance(metadata, dict) else None
    return body.get("safety_identifier") or body.get("user") or anthropic
