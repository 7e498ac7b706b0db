"""One POST to a secret URL. A failure is told in zt's own words, which cannot quote the URL."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp
from yarl import URL

from zt.errors import ZtError
from zt.proxies import proxy_for

TIMEOUT_S = 10
_LONGEST_WAIT_S = 3_600
#: The only answers that are repeated: any other could echo the request.
_SLACK_ERRORS = {
    *("action_prohibited", "channel_is_archived", "channel_not_found", "invalid_blocks"),
    *("invalid_payload", "invalid_token", "no_service", "no_team", "team_disabled"),
}


class Undelivered(ZtError):
    code = "undelivered"

    def __init__(self, reason: str, retry_after_s: float = 0) -> None:
        super().__init__(reason)
        #: How long the receiver asked to be left alone.
        self.retry_after_s = retry_after_s


async def post(url: URL, body: str, headers: Mapping[str, str] | None = None) -> None:
    """Raises Undelivered unless the answer is a 2xx."""
    try:
        async with aiohttp.request(
            "POST",
            url,
            data=body.encode(),
            headers={"content-type": "application/json", "user-agent": "zt", **(headers or {})},
            proxy=proxy_for(url),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
        ) as response:
            if not 200 <= response.status < 300:
                raise await _refusal(response)
    except TimeoutError:
        raise Undelivered(f"no answer in {TIMEOUT_S} s") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise Undelivered(f"could not be reached or hung up ({type(error).__name__})") from None


async def _refusal(response: aiohttp.ClientResponse) -> Undelivered:
    reason = f"answered HTTP {response.status}"
    if response.status < 400:
        return Undelivered(f"{reason}, and zt follows no redirect")
    said = (await response.content.read(64)).decode(errors="replace").strip()
    reason += f" ({said})" if said in _SLACK_ERRORS else ""
    return Undelivered(reason, _seconds(response.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float:
    """Seconds or a date (RFC 9110, 10.2.3)."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if retry_after[:1].isdigit():
            seconds = float(retry_after)
        else:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
    return min(max(seconds, 0), _LONGEST_WAIT_S)
