"""A click on a Slack button: who signed it, what it asks, and where the answer may go."""

import hmac
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import parse_qs

from yarl import URL

from zt import jsontext
from zt.errors import BadInput, Unauthenticated
from zt.notify.endpoints import Endpoint, web_url
from zt.notify.slack import ACTION, BUTTONS

_SKEW_S = 300
_SLACK_ORIGINS = {("https", "hooks.slack.com", 443), ("https", "hooks.slack-gov.com", 443)}


@dataclass(frozen=True, slots=True)
class Click:
    #: The channels whose secret signed it. One Slack app can serve several.
    signers: Mapping[str, Endpoint]
    user_id: str
    #: "approve", "refuse" or "reject".
    choice: str
    ticket: str
    #: None if it leads anywhere but to Slack or to a signer's own webhook.
    response_url: URL | None = field(repr=False)


def read_click(
    endpoints: Iterable[Endpoint], headers: Mapping[str, str], body: bytes, now: float
) -> Click | None:
    """None for a genuine request that is no click on zt's buttons."""
    signers = _signers(endpoints, headers, body, now)
    try:
        if not (form := parse_qs(body.decode()).get("payload")):
            return None
        payload = jsontext.loads(form[0])
        if payload["type"] != "block_actions":
            return None
        action = payload["actions"][0]
        if action["action_id"] not in [ACTION + choice for choice in BUTTONS]:
            return None
        user_id, ticket = str(payload["user"]["id"]), str(action["value"])
    except (ValueError, LookupError, TypeError):
        raise BadInput("payload: should be a Slack interaction, in JSON.") from None
    url = web_url(str(payload.get("response_url")))
    trusted = _SLACK_ORIGINS | {_origin(endpoint.url) for endpoint in signers.values()}
    url = url if url and _origin(url) in trusted else None
    return Click(signers, user_id, action["action_id"].removeprefix(ACTION), ticket, url)


def _signers(
    endpoints: Iterable[Endpoint], headers: Mapping[str, str], body: bytes, now: float
) -> dict[str, Endpoint]:
    sent = headers.get("x-slack-request-timestamp", "")
    given = headers.get("x-slack-signature", "").encode()
    signed = b"v0:%s:%s" % (sent.encode(), body)
    signers = {
        endpoint.name: endpoint
        for endpoint in endpoints
        if endpoint.has_buttons
        and hmac.compare_digest(
            given, b"v0=" + hmac.new(endpoint.secret, signed, sha256).hexdigest().encode()
        )
    }
    if not signers:
        raise Unauthenticated("This request is not signed with a Slack channel's secret.")
    if not (sent.isdecimal() and abs(now - float(sent)) <= _SKEW_S):
        raise Unauthenticated("This request was signed over five minutes from zt's clock.")
    return signers


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port
