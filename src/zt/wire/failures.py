"""zt's own errors in a form that every client reads."""

from zt.errors import ZtError
from zt.jsontext import Json

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


def error_body(error: ZtError) -> Json:
    """Anthropic's envelope around OpenAI's fields."""
    kind = _TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    fields = {"type": kind, "code": error.code, "message": str(error), "param": None}
    return {"type": "error", "error": fields}
