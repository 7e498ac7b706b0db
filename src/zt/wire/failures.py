"""Errors in a form that every client reads."""

from zt import jsontext
from zt.errors import BrokenReply, ZtError
from zt.jsontext import Json

_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}
LONGEST_ERROR = 16_384


class ProviderError(BrokenReply):
    """The provider's HTTP error, for a stream that has begun. Agents act on its fields."""

    def __init__(self, status: int, body: bytes) -> None:
        self.fields = _fields(_parsed(body))
        super().__init__(self.fields.get("message") or f"The provider answered {status}.")
        self.status, self.retryable = status, status in (408, 409, 429) or status >= 500


def error_body(error: ZtError) -> Json:
    """Anthropic's envelope around OpenAI's fields."""
    kind = _TYPES.get(error.status, "api_error" if error.status >= 500 else _TYPES[400])
    fields = {"type": kind, "code": error.code, "message": str(error), "param": None}
    return {"type": "error", "error": fields | getattr(error, "fields", {})}


def error_status(body: bytes) -> int | None:
    """If a body that came with status 200 is only an error, the status that it should have had."""
    said = _parsed(body) if len(body) < LONGEST_ERROR and b'"error"' in body else {}
    if not (said.get("error") or said.get("object") == "error"):
        return None
    if any(map(said.get, ("choices", "content", "candidates"))) or isinstance(
        said.get("output"), list
    ):
        return None
    fields = _fields(said)
    if type(code := fields.get("code")) is int and 400 <= code < 600:
        return code
    return next((status for status, kind in _TYPES.items() if kind == fields.get("type")), 502)


def _parsed(body: bytes) -> Json:
    try:
        value = jsontext.loads(body)
    except ValueError:
        return {}
    # Google's compatible endpoint puts its error in a list.
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def _fields(said: Json) -> Json:
    error = said.get("error") or said.get("detail") or said
    return error if isinstance(error, dict) else {"message": str(error)}
