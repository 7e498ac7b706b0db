"""Google and compatible servers. The model, and whether to stream, are in the URL."""

import re
from collections.abc import Mapping
from functools import partial
from urllib.parse import quote

from zt.errors import Unsupported, ZtError
from zt.jsontext import Json
from zt.policy.file import Provider
from zt.wire.api import MODEL_NAME, Address, Family, Query
from zt.wire.gemini.spelling import camel_cased
from zt.wire.shapes import without

_KEY = "x-goog-api-key"
_VERSIONS = "/v1beta/", "/v1alpha/", "/v1/"
_MODELS = re.compile(rf"/v1\w*/models(?:/({MODEL_NAME})(?::(\w+))?)?", re.ASCII)
_STREAM = "streamGenerateContent"
_ACTIONS = "generateContent", _STREAM, "countTokens", "embedContent", "batchEmbedContents"
_STATUSES = {
    **{401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 409: "ABORTED"},
    **{429: "RESOURCE_EXHAUSTED", 502: "UNAVAILABLE", 503: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED"},
}


def error_body(error: ZtError) -> Json:
    usual = "INTERNAL" if error.status >= 500 else "INVALID_ARGUMENT"
    said = {"message": str(error), "status": _STATUSES.get(error.status, usual)}
    why = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": error.code,
        "domain": "zt",
    }
    return {"error": said | getattr(error, "fields", {"details": [why]}) | {"code": error.status}}


def _locate(path: str, query: Query, headers: Mapping[str, str]) -> Address | None:
    found = _MODELS.fullmatch(path) if path.startswith(_VERSIONS) else None
    model, action = found.groups() if found else (None, None)
    # Under /v1 the other families have models too, and a colon may be part of a name.
    is_ours = found and (_KEY in headers or action in _ACTIONS)
    if not (is_ours or path.startswith(_VERSIONS[:2])):
        return None
    if not action:
        paging = [pair for pair in query if pair[0].startswith("page")]
        return Address("/models" if found else "", path, paging)
    route = f"/models/{{model}}:{action.replace(_STREAM, 'generateContent')}"
    if action == "countTokens":
        return Address(route, path, (), _counted, partial(_to_count, str(model)))
    if action not in ("generateContent", _STREAM):
        return Address(route, path)
    stream = action == _STREAM

    def as_read(body: Json) -> Json:
        if stream and ("alt", "sse") not in query:
            raise Unsupported("zt streams only as server-sent events. Add ?alt=sse to the URL.")
        return {**camel_cased(body, "the request"), "model": model, "stream": stream}

    sse = [("alt", "sse")] if stream else []
    return Address(route, path, sse, as_read, lambda body: without(body, "model", "stream"))


def _counted(body: Json) -> Json:
    body = camel_cased(body, "the request")
    return camel_cased(body.get("generateContentRequest") or body, "generateContentRequest")


def _to_count(model: str, body: Json) -> Json:
    """Only this form of the request has room for the anchor."""
    return {"generateContentRequest": {**body, "model": f"models/{model}"}}


def _path(provider: Provider, path: str, model: object) -> str:
    if path.startswith(_VERSIONS):
        return path
    return "/v1beta" + path.format(model=quote(str(model).removeprefix("models/"), safe="@"))


GOOGLE = Family(
    name="gemini",
    url="https://generativelanguage.googleapis.com",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    key_variable="GEMINI_API_KEY",
    models="gemini",
    prefixes=_VERSIONS,
    locate=_locate,
    path=_path,
    key_headers={"gemini": _KEY},
    key_parameter="key",
    to_provider=("x-goog-api-client", "x-server-timeout"),
    to_agent=("server-timing",),
    relayed=("/models/{model}:embedContent", "/models/{model}:batchEmbedContents"),
    error_body=error_body,
)
