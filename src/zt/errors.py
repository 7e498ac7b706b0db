"""The errors that zt reports. A message says what failed and what to do, never what was read."""


class ZtError(Exception):
    """A failure that is shown as a message, with the HTTP status and code that go with it."""

    status = 500
    code = "internal_error"
    #: Whether sending the same request again can succeed.
    retryable = False


class BadInput(ZtError):
    status, code = 400, "invalid_request"


class Unsupported(BadInput):
    """A feature that would let model output reach the agent unchecked."""

    code = "unsupported"


class Unauthenticated(ZtError):
    status, code = 401, "invalid_api_key"


class Forbidden(ZtError):
    status, code = 403, "forbidden"


class RunClosed(Forbidden):
    """Names the run and not the rule, so that an agent cannot probe for the rules."""

    def __init__(self, run_id: str, state: str) -> None:
        super().__init__(f"Run {run_id} is closed ({state}). Declare a new intent to go on.")
        self.run_id = run_id
        self.code = f"run_{state}"


class NotFound(ZtError):
    status, code = 404, "not_found"


class Conflict(ZtError):
    status, code = 409, "conflict"


class TooLarge(ZtError):
    status, code = 413, "too_large"


class TooMany(ZtError):
    status, code, retryable = 429, "too_many_requests", True


class BrokenReply(ZtError):
    """The provider was down, was cut off, or sent what is no reply as a whole."""

    status, code, retryable = 502, "provider_failed", True


class Unavailable(ZtError):
    status, code, retryable = 503, "unavailable", True


class ProviderTimeout(BrokenReply):
    status, code = 504, "provider_timeout"
