"""The generic webhook, in the Standard Webhooks format."""

import hmac
import secrets
import time
from base64 import b64encode
from dataclasses import asdict
from hashlib import sha256

from zt import jsontext
from zt.audit.events import timestamp
from zt.jsontext import Json
from zt.notify.endpoints import Endpoint
from zt.notify.notice import Notice
from zt.notify.posting import post

_TYPES = {"hold": "run.held", "halt": "run.halted"}


async def send(endpoint: Endpoint, notice: Notice) -> None:
    data = {
        "run_id": notice.run_id,
        "seq": notice.seq,
        "agent_id": notice.agent_id,
        "hold_id": notice.hold_id,
        "approve_at": notice.approve_at,
        "refuse_at": notice.refuse_at,
        "cannot_refuse": notice.cannot_refuse,
        **notice.figures,
        "calls": [
            {"name": call.name} if call.arguments is None else asdict(call) for call in notice.calls
        ],
        "more_calls": notice.more_calls,
        "link": notice.link,
    }
    # The same on every attempt and from every server, so that a receiver can drop a repeat.
    identity = sha256(f"{notice.run_id} {notice.seq} {notice.time}".encode()).hexdigest()[:32]
    await _post(endpoint, identity, _TYPES[notice.kind], notice.time, data)


async def send_test(endpoint: Endpoint) -> None:
    data = {"channel": endpoint.name}
    await _post(endpoint, secrets.token_hex(16), "channel.test", timestamp(time.time()), data)


async def _post(endpoint: Endpoint, identity: str, kind: str, when: str, data: Json) -> None:
    body = jsontext.dumps({"type": kind, "timestamp": when, "data": data})
    message_id, now = f"msg_{identity}", str(int(time.time()))
    headers = {"webhook-id": message_id, "webhook-timestamp": now}
    if endpoint.secret:
        signature = hmac.digest(endpoint.secret, f"{message_id}.{now}.{body}".encode(), sha256)
        headers["webhook-signature"] = f"v1,{b64encode(signature).decode()}"
    await post(endpoint.url, body, headers)
